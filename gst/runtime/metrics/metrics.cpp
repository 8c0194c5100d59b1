// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/metrics/metrics.hpp"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/weak_ref.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/metrics/series.hpp"
#include "gst/runtime/metrics/server.hpp"

namespace jit {
namespace {

SeriesName series_name_of(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  SeriesName name{"", stage_name_of(element), factory != nullptr ? GST_OBJECT_NAME(factory) : ""};
  for (ObjectPtr<GstObject> bin(gst_element_get_parent(element)); bin;
       bin.reset(gst_object_get_parent(bin.get()))) {
    if (!name.pipeline.empty()) name.element = name.pipeline + "/" + name.element;
    name.pipeline = stage_name_of(GST_ELEMENT(bin.get()));
  }
  return name;
}

class Exporter {
 public:
  void add(GstElement* element, const std::string& address) {
    const SeriesName wanted = series_name_of(element);
    running();  // Frees the names of those that have stopped.
    {
      const std::scoped_lock lock(mutex_);
      entries_.remove_if([&](const Entry& each) { return each.identity == element; });
      SeriesName name = wanted;
      for (int number = 2; std::ranges::count(entries_, name, &Entry::name) > 0; ++number)
        name.element = wanted.element + "#" + std::to_string(number);
      entries_.emplace_back(element, std::move(name));
    }
    open(address);
  }

 private:
  struct Entry {
    Entry(GstElement* of, SeriesName as) : weak(of), identity(of), name(std::move(as)) {}

    WeakElement weak;
    const GstElement* identity;
    SeriesName name;
  };
  struct Running {
    ObjectPtr<GstElement> element;
    SeriesName name;
  };

  // A port that was in use is tried again whenever an element starts.
  void open(const std::string& address) {
    const std::scoped_lock lock(opening_);
    if (serving_) return;
    try {
      serve_metrics(address, [this] { return page(); });
      serving_ = true;
    } catch (const std::runtime_error& error) {
      if (!std::exchange(told_, true)) tell_of_no_metrics(error.what());
    }
  }

  // Also forgets the elements that have stopped.
  std::vector<Running> running() {
    std::vector<Running> all;
    std::vector<ObjectPtr<GstElement>> stopped;  // They go after the lock is released.
    const std::scoped_lock lock(mutex_);
    entries_.remove_if([&](const Entry& entry) {
      ObjectPtr<GstElement> element = entry.weak.lock();
      const bool runs = element && is_started(element.get());
      if (runs) all.push_back({std::move(element), entry.name});
      if (!runs) stopped.push_back(std::move(element));
      return !runs;
    });
    return all;
  }

  std::string page() {
    const auto all = std::make_shared<std::vector<Running>>(running());
    MetricsPage page;
    for (const auto& [element, name] : *all) {
      GstStructure* stats = nullptr;
      g_object_get(element.get(), "stats", &stats, nullptr);
      if (const StructurePtr owned{stats}) page.add(name, stats);
    }
    // The last reference to an element stops it, which waits for a stream that hangs.
    if (!all->empty()) call_later(all->front().element.get(), [all] { all->clear(); });
    return page.text();
  }

  std::mutex mutex_;
  std::list<Entry> entries_;

  std::mutex opening_;
  bool serving_ = false;
  bool told_ = false;
};

}  // namespace

void export_metrics(GstElement* element) {
  const char* address = g_getenv(kMetricsVariable);
  if (address == nullptr || *address == '\0') return;
  // The server's threads run until the process is gone, so this is never destroyed.
  static auto* const exporter = new Exporter;
  exporter->add(element, address);
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/eos_watch.hpp"

#include <mutex>
#include <optional>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit::net {
namespace {

class WatchElement {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstJitEosWatch";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(klass, "EOS watch", "Generic",
                                          "Tells a brokersink that its pipeline is to end",
                                          "The gst-jit contributors");
  }

  explicit WatchElement(GstElement* self) {
    GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE | GST_ELEMENT_FLAG_LOCKED_STATE);
    mark_unnamed(self);
  }

  static bool before_state_change(GstStateChange /*transition*/) { return true; }

  // A bin's send_event() fails if that of any source does, so all events are taken.
  std::optional<bool> send_event(EventPtr& event) {
    const std::scoped_lock lock(mutex_);
    if (heard_ && GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) heard_();
    return true;
  }

  void set_listener(std::function<void()> heard) {
    const std::scoped_lock lock(mutex_);
    heard_ = std::move(heard);
  }

 private:
  std::mutex mutex_;
  std::function<void()> heard_;
};

using WatchType = ElementType<WatchElement>;

}  // namespace

EosWatch::EosWatch(GstElement* sink, std::function<void()> heard)
    : element_(adopt(GST_ELEMENT(g_object_new(WatchType::get(), nullptr)))) {
  WatchType::impl(element_.get()).set_listener(std::move(heard));
  const ObjectPtr<GstElement> pipeline = top_level(sink);
  if (GST_IS_BIN(pipeline.get())) gst_bin_add(GST_BIN(pipeline.get()), element_.get());
}

EosWatch::~EosWatch() {
  WatchType::impl(element_.get()).set_listener({});
  if (const ObjectPtr<GstObject> pipeline{gst_object_get_parent(GST_OBJECT(element_.get()))})
    gst_bin_remove(GST_BIN(pipeline.get()), element_.get());
}

}  // namespace jit::net

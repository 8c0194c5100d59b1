// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/head_start.hpp"

#include <atomic>
#include <mutex>

#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit::net {
namespace {

// Two links date the same instant slightly differently.
constexpr Duration kHeadStartMargin = 20ms;
constexpr const char* kHeadStartKey = "jit-head-start";

// The muxer, or the pipeline if a jitfilter hides that.
ObjectPtr<GstElement> holder_of_head_start(GstPad* output) {
  for (const auto& pad : way_from(output)) {
    ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad.get()));
    if (element && is(Trait::kMuxer, element.get())) return element;
  }
  return top_level(ObjectPtr<GstElement>(gst_pad_get_parent_element(output)).get());
}

}  // namespace

struct HeadStart::Shared {
  std::atomic<Duration> length{};
};

HeadStart::HeadStart(GstPad* output) {
  const Destinations ends = destinations_of(output);
  if (ends.recorder != Destinations::Recorder::kInDomain || ends.display || ends.join) return;
  // It lasts for as long as one of its subscribers runs.
  using Link = std::weak_ptr<Shared>;
  const ObjectPtr<GstElement> holder = holder_of_head_start(output);
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto* link =
          static_cast<Link*>(g_object_get_data(G_OBJECT(holder.get()), kHeadStartKey)))
    shared_ = link->lock();
  if (shared_) return;
  shared_ = std::make_shared<Shared>();
  g_object_set_data_full(G_OBJECT(holder.get()), kHeadStartKey, new Link(shared_),
                         [](gpointer link) { delete static_cast<Link*>(link); });
}

void HeadStart::make_room_for(Duration running_time) {
  if (Duration none{}; shared_ && running_time < 0ns)
    shared_->length.compare_exchange_strong(none, kHeadStartMargin - running_time);
}

Duration HeadStart::get() const { return shared_ ? shared_->length.load() : 0ns; }

}  // namespace jit::net

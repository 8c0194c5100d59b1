// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/sink_queries.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <future>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"

namespace jit {
namespace {

// In mid-stream a longer wait for a consumer would cost the others frames: V4L2 has 4 buffers.
constexpr Duration kMidStreamPatience = 50ms;

// Whether all consumers can take that memory, and one of them does more than take anything. That it
// could be downloaded for them is no reason to prefer it to system memory.
bool is_memory_wished(const CapsPtr& memory, const BrokerMaps& maps, const Wishes& wishes) {
  const CapsPtr reachable = maps.catalog.memory_map(to_type(memory.get()).domain)
                                ? share(memory)
                                : maps.reachable(memory);
  const auto takes_it = [&](const WishPtr& wish) {
    return gst_caps_can_intersect(wish->caps.get(), reachable.get()) != FALSE;
  };
  const auto takes_any = [](const WishPtr& wish) { return gst_caps_is_any(wish->caps.get()); };
  return std::ranges::all_of(*wishes, takes_it) && !std::ranges::all_of(*wishes, takes_any);
}

}  // namespace

bool SinkQueries::answer(GstQuery* query) {
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_CAPS:
      answer_caps(query);
      return true;
    case GST_QUERY_ACCEPT_CAPS:
      gst_query_set_accept_caps_result(query, TRUE);
      return true;
    case GST_QUERY_ALLOCATION:
      answer_allocation(query);
      return true;
    case GST_QUERY_DRAIN:  // It would wait behind every consumer's frames.
      return true;
    default:
      return !GST_QUERY_IS_SERIALIZED(query) && forward(query);
  }
}

void SinkQueries::answer_caps(GstQuery* query) {
  GstCaps* filter = nullptr;
  gst_query_parse_caps(query, &filter);
  // Any link is possible, whatever is wished.
  CapsPtr caps(filter != nullptr ? gst_caps_ref(filter) : gst_caps_new_any());
  if (gst_pad_is_active(pad_)) {
    if (!broker_.started()) broker_.audience().await_answers();
    const Wishes wishes = broker_.wishes();
    const CapsPtr present(gst_pad_get_current_caps(pad_));
    caps = in_usable_memory(
        broker_.maps()->preferences(broker_.source(), filter, wishes, present.get()), wishes);
    if (filter != nullptr)
      caps.reset(gst_caps_intersect_full(caps.get(), filter, GST_CAPS_INTERSECT_FIRST));
    GST_CAT_DEBUG_OBJECT(broker_log(), pad_, "the source may send %" GST_PTR_FORMAT, caps.get());
  }
  gst_query_set_caps_result(query, caps.get());
}

// VA and NVIDIA decoders take their own memory if it is anywhere in the answer, and from 1.26
// v4l2src takes DMABuf if the answer is ANY. A source that has no other memory is left its own.
CapsPtr SinkQueries::in_usable_memory(CapsPtr answer, const Wishes& wishes) const {
  const CapsPtr all = gst_caps_is_any(answer.get()) ? broker_.source().offers() : share(answer);
  const MapPtr needed = broker_.maps()->memory_map_for(all, wishes);
  CapsPtr usable(gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(all.get()); ++i) {
    if (is_device_memory(all.get(), i)) {
      const CapsPtr memory(gst_caps_copy_nth(all.get(), i));
      gst_structure_remove_all_fields(gst_caps_get_structure(memory.get(), 0));
      const bool is_needed = needed && needed->adds(to_type(memory.get()).domain);
      if (!is_needed && !is_memory_wished(memory, *broker_.maps(), wishes)) continue;
    }
    gst_caps_append(usable.get(), gst_caps_copy_nth(all.get(), i));
  }
  const guint left = gst_caps_get_size(usable.get());
  return std::move(left == 0 || left == gst_caps_get_size(all.get()) ? answer : usable);
}

// For system memory the answer has no pool and no meta. The source then packs its frames once for
// all consumers, v4l2src copies when it runs low, and SourceControl::borrow() does so for other
// sources. A device's buffers cannot be copied, so the source must make enough.
void SinkQueries::answer_allocation(GstQuery* query) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  if (offer_frame_allocator(owner_, query) || !is_device_memory(caps) || !gst_caps_is_fixed(caps))
    return;
  const std::vector<BranchPtr> branches = broker_.audience().branches();
  if (const CapsPtr current{gst_pad_get_current_caps(pad_)}) {
    for (const BranchPtr& branch : branches) branch->queue_allocation_query(current.get());
  }
  // In mid-stream the consumers' earlier answers serve, since new ones wait behind their frames.
  if (!broker_.started()) broker_.audience().await_answers();
  std::vector<QueryPtr> answers;
  for (const BranchPtr& branch : branches) {
    QueryPtr answer = branch->allocation();
    // A conversion reads no meta, such as the one by which gltransformation leaves its work undone.
    if (!answer && branch->standing().wish) answer.reset(gst_query_new_allocation(caps, FALSE));
    if (answer) answers.push_back(std::move(answer));
  }
  merge_allocation(query, answers);
  GstVideoInfo info;
  if (gst_query_get_n_allocation_pools(query) == 0 && gst_video_info_from_caps(&info, caps))
    gst_query_add_allocation_pool(query, nullptr, static_cast<guint>(info.size), 0, 0);
  reserve_buffers(query, kBuffersInStage * static_cast<guint>(branches.size()));
  // Decoders that export DMABuf fail without it, and only it tells the layout of such memory.
  if (!gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr))
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  GST_CAT_DEBUG_OBJECT(broker_log(), pad_, "answering %" GST_PTR_FORMAT, query);
}

// Such as a decoder's query for a GL context. A spare thread takes a copy to the consumers, one
// query at a time, so that neither a consumer that hangs nor a cycle can gather threads.
bool SinkQueries::forward(GstQuery* query) {
  if (!gst_pad_is_active(pad_)) return gst_pad_query_default(pad_, GST_OBJECT(owner_), query);
  if (count_pads(owner_, GST_PAD_SRC) == 0 || forwarding_.exchange(true)) return false;
  const auto result = std::make_shared<std::promise<QueryPtr>>();
  std::future<QueryPtr> answered = result->get_future();
  call_later(owner_, [this, result, copy = std::make_shared<QueryPtr>(gst_query_copy(query))] {
    const bool known = gst_pad_query_default(pad_, GST_OBJECT(owner_), copy->get());
    forwarding_ = false;
    result->set_value(known ? std::move(*copy) : nullptr);
    broker_.audience().wake();
  });
  const auto is_in = [&] { return answered.wait_for(0s) == std::future_status::ready; };
  const Time limit = now() + (broker_.started() ? kMidStreamPatience : Audience::kPatience);
  broker_.audience().await(GST_QUERY_TYPE_NAME(query), [&] { return is_in() ? Time() : limit; });
  const QueryPtr answer = is_in() ? answered.get() : nullptr;
  const GstStructure* fields = answer ? gst_query_get_structure(answer.get()) : nullptr;
  for (gint i = 0; fields != nullptr && i < gst_structure_n_fields(fields); ++i) {
    const gchar* name = gst_structure_nth_field_name(fields, i);
    gst_structure_set_value(gst_query_writable_structure(query), name,
                            gst_structure_get_value(fields, name));
  }
  return answer != nullptr;
}

}  // namespace jit

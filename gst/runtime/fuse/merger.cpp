// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/merger.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/query_scope.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

// Of one input: two frames wait for their sets, and two sets are in the stage.
constexpr guint kBuffersInJoin = 2 + kBuffersInStage;

CapsPtr set_caps() { return CapsPtr(gst_caps_new_empty_simple("application/x-jit-set")); }

// Missing members count too, so that the caps do not change while an input is lost.
CapsPtr merged_caps(const Set& set, Merge merge) {
  const CapsPtr& caps = set.lead().caps;
  const bool alike =
      merge == Merge::kFirst || std::ranges::all_of(set.members, [&](const Member& member) {
        return (!member.buffer && !member.caps) || are_equal(member.caps.get(), caps.get());
      });
  return alike ? share(caps) : set_caps();
}

// The memory is shared, not copied.
BufferPtr payload_of(const Set& set, Merge merge) {
  const Member* chosen = &set.lead();
  if (merge == Merge::kLargest) {
    for (const Member& member : set.members) {
      if (member.buffer &&
          gst_buffer_get_size(member.buffer.get()) > gst_buffer_get_size(chosen->buffer.get()))
        chosen = &member;
    }
  }
  BufferPtr payload(gst_buffer_copy(chosen->buffer.get()));
  if (merge == Merge::kConcat) {
    for (const Member& member : set.members) {
      if (!member.buffer || &member == chosen) continue;
      gst_buffer_copy_into(payload.get(), member.buffer.get(), GST_BUFFER_COPY_MEMORY, 0, -1);
    }
  }
  return payload;
}

// A hardware decoder takes its own memory if that is anywhere in the answer. So any `offer` will do
// but one in a device's memory that downstream does not take, unless there is no other.
CapsPtr usable_caps(const GstCaps* offer, const GstCaps* wanted) {
  CapsPtr usable(gst_caps_new_empty());
  for (guint i = 0; offer != nullptr && i < gst_caps_get_size(offer); ++i) {
    CapsPtr each(gst_caps_copy_nth(offer, i));
    if (!is_device_memory(offer, i) || gst_caps_can_intersect(each.get(), wanted))
      gst_caps_append(usable.get(), each.release());
  }
  return gst_caps_is_empty(usable.get()) ? CapsPtr(gst_caps_new_any()) : std::move(usable);
}

}  // namespace

void Merger::set_mixer(GstElement* bin) {
  const auto replace = [this](std::shared_ptr<Mixer> mixer) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(mixer_, std::move(mixer));
  };
  replace(nullptr);  // The old bin has the name of the new one.
  if (bin != nullptr) replace(std::make_shared<Mixer>(owner_, bin, src_pad_));
}

std::shared_ptr<Mixer> Merger::mixer() const {
  const std::scoped_lock lock(mutex_);
  return mixer_;
}

CapsPtr Merger::wanted_caps() const {
  if (const auto wrapped = mixer()) return wrapped->input_caps();
  const QueryPtr query(gst_query_new_caps(nullptr));
  Visit visit(this, query.get());
  if (!visit.is_cycle() && !visit.is_repeat() && gst_pad_peer_query(src_pad_, query.get()))
    visit.remember(query.get());
  GstCaps* wanted = nullptr;
  if (GstQuery* answer = visit.earlier_answer()) gst_query_parse_caps_result(answer, &wanted);
  return CapsPtr(wanted == nullptr ? gst_caps_new_any() : gst_caps_ref(wanted));
}

void Merger::answer_caps(GstQuery* query, Merge merge, bool first) const {
  const CapsPtr wanted = wanted_caps();
  const bool sets_caps =
      mixer() ||
      (merge == Merge::kFirst ? first : !gst_caps_can_intersect(wanted.get(), set_caps().get()));
  GstCaps* offer = nullptr;
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) gst_query_parse_caps(query, &offer);
  answer_caps_query(query, sets_caps ? share(wanted) : usable_caps(offer, wanted.get()));
}

void Merger::answer_allocation(GstQuery* query, Merge merge) const {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  // System memory is packed for those who need that. But whoever reads a member that is not the
  // payload has no say in downstream's answer.
  bool reads_meta = mixer() || merge == Merge::kConcat || count_pads(owner_, GST_PAD_SINK) == 1;
  if (is_device_memory(caps)) {
    // An element that names this memory reads the meta, though it may not answer before its caps.
    const CapsPtr wanted = wanted_caps();
    reads_meta = (!gst_caps_is_any(wanted.get()) && gst_caps_can_intersect(wanted.get(), caps)) ||
                 (!mixer() && std::ranges::count(allocation_metas(src_pad_, caps),
                                                 GST_VIDEO_META_API_TYPE) > 0);
  }
  reserve_buffers(query, kBuffersInJoin);
  if (reads_meta) gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  GST_CAT_DEBUG_OBJECT(fuse_log(), owner_, "answered %" GST_PTR_FORMAT, query);
}

std::optional<GstFlowReturn> Merger::push(GstBuffer* carrier, Merge merge) {
  Set& set = cargo_of<Set>(carrier);
  BufferPtr output;
  if (const std::shared_ptr<Mixer> wrapped = mixer()) {
    if (!pack_members(set, nullptr)) return std::nullopt;
    Mixer::Inputs inputs;
    for (const Member& each : set.members)
      inputs.push_back({each.pad, share(each.buffer), share(each.caps)});
    Sample mixed;
    if (const GstFlowReturn flow = wrapped->mix(inputs, mixed); flow != GST_FLOW_OK) return flow;
    if (!announce(mixed.caps.get(), set)) return std::nullopt;
    output.reset(gst_buffer_make_writable(
        mixed_packer_.pack(std::move(mixed.buffer), mixed.caps, &consumer_).release()));
  } else {
    // No meta can describe the several pictures of `concat`.
    if (!announce(merged_caps(set, merge).get(), set) ||
        !pack_members(set, merge == Merge::kConcat ? nullptr : &consumer_))
      return std::nullopt;
    output = payload_of(set, merge);
  }
  attach_set(output.get(), carrier);
  return gst_pad_push(src_pad_, output.release());
}

// False if a member is damaged.
bool Merger::pack_members(Set& set, LayoutSupport* consumer) try {
  std::erase_if(packers_, [&set](const auto& each) {
    return std::ranges::count(set.members, each.first, &Member::pad) == 0;
  });
  for (Member& member : set.members) {
    if (member.buffer)
      member.buffer = packers_[member.pad].pack(share(member.buffer), member.caps, consumer);
  }
  return true;
} catch (const BadFrame& error) {
  if (!std::exchange(damage_posted_, true)) {
    GST_ELEMENT_WARNING(owner_, STREAM, FORMAT,
                        ("Sets with a damaged member are dropped: %s.", error.what()), (nullptr));
  }
  return false;
}

void Merger::push(EventPtr event) {
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_GAP) {
    announce_for_gap(cargo_of<Member>(event.get()));
    event.reset(gst_event_copy(event.get()));  // The cargo stays behind.
  }
  gst_pad_push_event(src_pad_, event.release());
}

// False if the set would fail the stream with the caps of a stand-in.
bool Merger::announce(GstCaps* caps, const Set& set) {
  if (caps != nullptr && !are_equal(caps, CapsPtr(gst_pad_get_current_caps(src_pad_)).get())) {
    const bool stands_in =
        !set.complete() || (!whole_lead_.empty() && set.lead().pad != whole_lead_);
    if (stands_in && !gst_pad_peer_query_accept_caps(src_pad_, caps)) {
      if (!std::exchange(refusal_posted_, true)) {
        GST_ELEMENT_WARNING(owner_, STREAM, FORMAT,
                            ("Sets are dropped while an input is missing, because the next element "
                             "does not take the format of %s.",
                             set.lead().pad.c_str()),
                            ("It has refused %" GST_PTR_FORMAT, caps));
      }
      return false;
    }
    GST_CAT_INFO_OBJECT(fuse_log(), owner_, "new caps %" GST_PTR_FORMAT, caps);
    control_.spoil();
    gst_pad_push_event(src_pad_, gst_event_new_caps(caps));
  }
  if (set.complete()) {
    refusal_posted_ = false;
    whole_lead_ = set.lead().pad;
  }
  announce(set.lead().segment);
  return true;
}

// Before the first set, the caps can only be a guess.
void Merger::announce_for_gap(const Member& absent) {
  if (absent.caps && !gst_pad_has_current_caps(src_pad_)) {
    const CapsPtr wanted(gst_pad_peer_query_caps(src_pad_, nullptr));
    const bool suits =
        gst_caps_is_empty(wanted.get()) || gst_caps_can_intersect(absent.caps.get(), wanted.get());
    const CapsPtr caps = suits ? share(absent.caps) : nearest_caps(absent.caps.get(), wanted.get());
    gst_pad_push_event(src_pad_, gst_event_new_caps(caps.get()));
  }
  announce(absent.segment);
}

void Merger::announce(const EventPtr& segment) {
  if (is_announced(src_pad_, segment.get())) return;
  control_.spoil();
  gst_pad_push_event(src_pad_, share(segment).release());
}

}  // namespace jit

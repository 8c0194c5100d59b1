// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/merger.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/graph/query_scope.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

CapsPtr set_caps() { return CapsPtr(gst_caps_new_empty_simple("application/x-jit-set")); }

// Missing members count too, so that the caps do not change while an input is lost.
CapsPtr caps_of(const Set& set, Merge merge) {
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

bool is_current(GstEvent* segment_event, GstPad* pad) {
  const EventPtr last(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  if (!last) return false;
  const GstSegment* current = nullptr;
  const GstSegment* next = nullptr;
  gst_event_parse_segment(last.get(), &current);
  gst_event_parse_segment(segment_event, &next);
  return gst_segment_is_equal(current, next) != FALSE;
}

}  // namespace

void Merger::set_mixer(std::shared_ptr<Mixer> mixer) {
  const std::scoped_lock lock(mutex_);
  mixer_.swap(mixer);
}

std::shared_ptr<Mixer> Merger::mixer() const {
  const std::scoped_lock lock(mutex_);
  return mixer_;
}

CapsPtr Merger::input_caps(GstPad* input) const {
  if (const auto wrapped = mixer()) return wrapped->input_caps();
  const Merge merge = fuse_.settings().merge;
  if (merge == Merge::kFirst && !fuse_.is_first(input)) return CapsPtr(gst_caps_new_any());

  const QueryPtr query(gst_query_new_caps(nullptr));
  Visit visit(this, query.get());
  if (!visit.is_cycle() && !visit.is_repeat() && gst_pad_peer_query(output_, query.get()))
    visit.remember(query.get());
  GstCaps* wanted = nullptr;
  if (GstQuery* answer = visit.earlier_answer()) gst_query_parse_caps_result(answer, &wanted);
  const bool any = wanted == nullptr ||
                   (merge != Merge::kFirst && gst_caps_can_intersect(wanted, set_caps().get()));
  return CapsPtr(any ? gst_caps_new_any() : gst_caps_ref(wanted));
}

GstFlowReturn Merger::push(BufferPtr carrier) {
  Set& set = unpack(carrier.get());
  const std::shared_ptr<Mixer> wrapped = mixer();
  const Merge merge = fuse_.settings().merge;
  Mixer::Result result;
  if (wrapped) {
    if (!pack_members(set, nullptr)) return discard(set);
    result = wrapped->mix(set);
    if (!result.buffer) return result.flow;
    if (!announce(result.caps.get(), set)) return discard(set);
  } else {
    // No meta can describe the several pictures of `concat`.
    if (!announce(caps_of(set, merge).get(), set) ||
        !pack_members(set, merge == Merge::kConcat ? nullptr : &consumer_))
      return discard(set);
    result.buffer = payload_of(set, merge);
  }
  label(result.buffer.get(), carrier.get());
  return gst_pad_push(output_, result.buffer.release());
}

GstFlowReturn Merger::discard(const Set& set) {
  fuse_.count_discarded(set);
  control_.spoil();
  return GST_FLOW_OK;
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
  gst_pad_push_event(output_, event.release());
}

// False if the set would fail the stream with the caps of a stand-in.
bool Merger::announce(GstCaps* caps, const Set& set) {
  if (caps != nullptr && !are_equal(caps, CapsPtr(gst_pad_get_current_caps(output_)).get())) {
    const bool stands_in =
        !set.complete() || (!whole_lead_.empty() && set.lead().pad != whole_lead_);
    if (stands_in && !gst_pad_peer_query_accept_caps(output_, caps)) {
      if (!std::exchange(refusal_posted_, true)) {
        GST_ELEMENT_WARNING(owner_, STREAM, FORMAT,
                            ("Sets are dropped while an input is missing, because the next element "
                             "does not take the format of %s.",
                             set.lead().pad.c_str()),
                            ("It has refused %" GST_PTR_FORMAT, caps));
      }
      return false;
    }
    control_.spoil();
    gst_pad_push_event(output_, gst_event_new_caps(caps));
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
  if (absent.caps && !gst_pad_has_current_caps(output_)) {
    const CapsPtr wished(gst_pad_peer_query_caps(output_, nullptr));
    const bool suits =
        gst_caps_is_empty(wished.get()) || gst_caps_can_intersect(absent.caps.get(), wished.get());
    const CapsPtr caps = suits ? share(absent.caps) : nearest_caps(absent.caps.get(), wished.get());
    gst_pad_push_event(output_, gst_event_new_caps(caps.get()));
  }
  announce(absent.segment);
}

void Merger::announce(const EventPtr& segment) {
  if (is_current(segment.get(), output_)) return;
  control_.spoil();
  gst_pad_push_event(output_, share(segment).release());
}

}  // namespace jit

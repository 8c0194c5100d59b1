// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/set.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/fuse/set_meta.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

bool is_present(const Member& member) { return member.buffer != nullptr; }

void copy_times(GstBuffer* to, const GstBuffer* from) {
  to->pts = from->pts;
  to->dts = from->dts;
  to->duration = from->duration;
}

SetMeta to_set_meta(const Set& set) {
  SetMeta meta{{}, set.skew()};
  for (const Member& member : set.members) {
    SetMeta::Input& input = meta.inputs.emplace_back();
    input.pad = member.pad;
    if (!is_present(member)) continue;
    input.buffer = share(member.buffer);
    input.caps = share(member.caps);
    gst_event_copy_segment(member.segment.get(), &input.segment);
    input.age = set.formed - member.captured;
  }
  return meta;
}

}  // namespace

const Member& Set::lead() const { return *std::ranges::find_if(members, is_present); }

std::size_t Set::present() const { return std::ranges::count_if(members, is_present); }

Duration Set::skew() const {
  // A file's running time cannot be compared with a camera's captures.
  const bool live = std::ranges::any_of(members, &Member::live);
  std::optional<std::pair<Time, Time>> span;
  for (const Member& member : members) {
    if (!member.moment || member.live != live) continue;
    const auto [earliest, latest] = span.value_or(std::pair(*member.moment, *member.moment));
    span = {std::min(earliest, *member.moment), std::max(latest, *member.moment)};
  }
  return span ? span->second - span->first : 0ns;
}

BufferPtr make_carrier(Set set, UnitId origin, std::uint64_t sequence, Duration period,
                       Duration to_go) {
  // A file's frames may have waited for long, and are none the staler.
  const bool live = std::ranges::any_of(set.members, &Member::live);
  Time captured = set.formed;
  Time instant = Time::max();
  Duration path{};
  GstClockTime queuing = GST_CLOCK_TIME_NONE;
  for (const Member& member : set.members) {
    if (!is_present(member) || member.live != live) continue;
    if (member.captured <= captured) {
      const GstJitFrameMeta* oldest = gst_jit_buffer_get_frame_meta(member.buffer.get());
      queuing = oldest != nullptr ? oldest->queuing_time : GST_CLOCK_TIME_NONE;
      captured = member.captured;
    }
    instant = std::min(instant, member.instant);
    path = std::max(path, member.path);
  }

  BufferPtr carrier(gst_buffer_new());
  copy_times(carrier.get(), set.lead().buffer.get());
  GstJitFrameMeta* meta =
      gst_jit_buffer_add_frame_meta(carrier.get(), origin, sequence, to_clock_time(captured));
  meta->waiting_time = to_clock_time(set.formed - captured - path);
  meta->working_time = to_clock_time(path);
  meta->update_time = to_clock_time(set.formed);
  meta->instant = to_clock_time(instant);
  meta->period = to_clock_time(period);
  meta->queuing_time = queuing;
  meta->expected_age = to_clock_time(path + to_go);
  load(carrier.get(), std::move(set));
  return carrier;
}

void attach_set(GstBuffer* output, GstBuffer* carrier) {
  copy_times(output, carrier);
  inherit_frame_meta(output, carrier);
  add_set_meta(output, to_set_meta(cargo_of<Set>(carrier)));
}

}  // namespace jit

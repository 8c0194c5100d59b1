// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/labels.hpp"

#include <algorithm>

#include "gst/runtime/clock.hpp"
#include "gst/runtime/fuse/set_meta.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

// The others describe the object, not the media.
constexpr std::uint32_t kMediaFlags = ~(static_cast<std::uint32_t>(GST_MINI_OBJECT_FLAG_LAST) - 1) &
                                      ~static_cast<std::uint32_t>(GST_BUFFER_FLAG_TAG_MEMORY);

// A join shares its members' memory.
std::optional<std::size_t> position_of(GstBuffer* part, GstBuffer* whole) {
  const guint count = gst_buffer_n_memory(part);
  std::size_t position = 0;
  for (guint first = 0; count > 0 && first + count <= gst_buffer_n_memory(whole); ++first) {
    guint same = 0;
    while (same < count &&
           gst_buffer_peek_memory(whole, first + same) == gst_buffer_peek_memory(part, same))
      ++same;
    if (same == count) return position;
    position += gst_buffer_peek_memory(whole, first)->size;
  }
  return std::nullopt;
}

Label describe(GstBuffer* buffer, int depth, std::size_t& room) {
  Label label{GST_BUFFER_FLAGS(buffer) & kMediaFlags,
              buffer->pts,
              buffer->dts,
              buffer->duration,
              buffer->offset,
              buffer->offset_end,
              {},
              {},
              {}};
  if (const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer)) label.meta = *meta;
  const SetMeta set = read_set_meta(buffer);
  if (depth == kDeepestSet || set.inputs.size() > room) return label;
  room -= set.inputs.size();
  label.skew = set.skew;
  for (const SetMeta::Input& input : set.inputs) {
    Member& member = label.members.emplace_back();
    member.pad = input.pad;
    member.present = input.buffer != nullptr;
    if (!member.present) continue;
    member.label = describe(input.buffer.get(), depth + 1, room);
    if (input.caps) member.format = Format{share(input.caps)};
    member.span = {input.segment};
    member.age = input.age;
    if (const auto position = position_of(input.buffer.get(), buffer)) {
      member.start = static_cast<std::uint32_t>(*position);
      member.size = static_cast<std::uint32_t>(gst_buffer_get_size(input.buffer.get()));
    }
  }
  return label;
}

void add_meta(const GstJitFrameMeta& theirs, GstBuffer* buffer, Duration ahead) {
  const Duration present = now().time_since_epoch();
  const auto reading = [&](GstClockTime time) {
    return to_clock_time(std::min(to_duration(time).value_or(0ns) - ahead, present));
  };
  const auto length = [](GstClockTime time) {
    return std::min<GstClockTime>(time, to_clock_time(kLongestDuration));
  };
  GstJitFrameMeta* meta = gst_jit_buffer_add_frame_meta(buffer, theirs.origin, theirs.sequence,
                                                        reading(theirs.capture_time));
  meta->update_time = reading(theirs.update_time);
  meta->instant = reading(theirs.instant);
  meta->waiting_time = length(theirs.waiting_time);
  meta->working_time = length(theirs.working_time);
  meta->period = length(theirs.period);
  meta->expected_age = length(theirs.expected_age);
  if (GST_CLOCK_TIME_IS_VALID(theirs.queuing_time))
    meta->queuing_time = length(theirs.queuing_time);
}

void label_buffer(const Label& label, GstBuffer* buffer, Duration ahead, bool has_data) {
  GST_BUFFER_FLAG_SET(buffer, label.flags & kMediaFlags);
  buffer->pts = label.pts;
  buffer->dts = label.dts;
  buffer->duration = label.duration;
  buffer->offset = label.offset;
  buffer->offset_end = label.offset_end;
  if (label.meta) add_meta(*label.meta, buffer, ahead);
  if (label.members.empty()) return;

  SetMeta set{{}, label.skew};
  for (const Member& member : label.members) {
    SetMeta::Input& input = set.inputs.emplace_back();
    input.pad = member.pad;
    if (!member.present) continue;
    const bool included = has_data && member.size > 0;
    Reader::require(
        !included || std::uint64_t{member.start} + member.size <= gst_buffer_get_size(buffer),
        "a set's member that lies outside it");
    input.buffer.reset(
        included ? gst_buffer_copy_region(buffer, GST_BUFFER_COPY_MEMORY, member.start, member.size)
                 : gst_buffer_new());
    label_buffer(member.label, input.buffer.get(), ahead, included);
    if (member.format) input.caps = share(member.format->caps);
    input.segment = member.span.segment;
    input.age = member.age;
  }
  add_set_meta(buffer, set);
}

}  // namespace

Label label_of(GstBuffer* buffer) {
  std::size_t room = kMostMembers;
  return describe(buffer, 0, room);
}

void apply_label(const Label& label, GstBuffer* buffer, Duration ahead) {
  label_buffer(label, buffer, ahead, true);
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/labels.hpp"

#include <algorithm>

#include "gst/base/clock.hpp"
#include "gst/runtime/fuse/set_meta.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/planes.hpp"

namespace jit::net {
namespace {

// The others describe the object, not the media.
constexpr std::uint32_t kMediaFlags = ~(static_cast<std::uint32_t>(GST_MINI_OBJECT_FLAG_LAST) - 1) &
                                      ~static_cast<std::uint32_t>(GST_BUFFER_FLAG_TAG_MEMORY);

// A join shares its members' memory.
bool lies_at(GstBuffer* part, GstBuffer* whole, guint first) {
  const guint count = part != nullptr ? gst_buffer_n_memory(part) : 0;
  if (count == 0 || first + count > gst_buffer_n_memory(whole)) return false;
  for (guint i = 0; i < count; ++i) {
    if (gst_buffer_peek_memory(whole, first + i) != gst_buffer_peek_memory(part, i)) return false;
  }
  return true;
}

bool is_in(GstBuffer* part, GstBuffer* whole) {
  for (guint first = 0; first < gst_buffer_n_memory(whole); ++first) {
    if (lies_at(part, whole, first)) return true;
  }
  return false;
}

// Makes a set's data of its members' `parcels`, and says in the label where each is. Memory that is
// no member's stays as it is.
BufferPtr join(GstBuffer* buffer, const SetMeta& set, const std::vector<Parcel>& parcels,
               Label& label) {
  BufferPtr data(gst_buffer_new());
  for (guint at = 0; at < gst_buffer_n_memory(buffer);) {
    std::optional<std::size_t> found;
    for (std::size_t i = 0; i < parcels.size(); ++i) {
      if (!lies_at(set.inputs[i].buffer.get(), buffer, at)) continue;
      label.members[i].start = static_cast<std::uint32_t>(gst_buffer_get_size(data.get()));
      label.members[i].size =
          static_cast<std::uint32_t>(gst_buffer_get_size(parcels[i].data.get()));
      found = i;
    }
    if (found) {
      gst_buffer_copy_into(data.get(), parcels[*found].data.get(), GST_BUFFER_COPY_MEMORY, 0, -1);
    } else {
      gst_buffer_append_memory(data.get(), gst_buffer_get_memory(buffer, at));
    }
    at += found ? gst_buffer_n_memory(set.inputs[*found].buffer.get()) : 1;
  }
  return data;
}

// The data is left null unless it `is_sent`.
Parcel describe(GstBuffer* buffer, bool is_sent, int depth, std::size_t& room) {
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
  label.metas = read_metas(buffer);
  SetMeta set = read_set_meta(buffer);
  if (depth == kDeepestSet || set.inputs.size() > room) set = {};
  room -= set.inputs.size();
  label.skew = set.skew;
  std::vector<Parcel> parcels(set.inputs.size());
  for (std::size_t i = 0; i < parcels.size(); ++i) {
    const SetMeta::Input& input = set.inputs[i];
    Member& member = label.members.emplace_back();
    member.pad = input.pad;
    member.present = input.buffer != nullptr;
    if (!member.present) continue;
    parcels[i] =
        describe(input.buffer.get(), is_sent && is_in(input.buffer.get(), buffer), depth + 1, room);
    member.label = std::move(parcels[i].label);
    if (input.caps && parcels[i].data) require_mappable(input.caps.get());
    if (input.caps) member.format = Format{share(input.caps)};
    member.span = {input.segment};
    member.age = input.age;
  }
  BufferPtr data;
  if (std::ranges::any_of(parcels, [](const Parcel& each) { return each.data != nullptr; })) {
    data = join(buffer, set, parcels, label);
  } else if (is_sent) {
    data = with_planes_packed(buffer);
  }
  return {std::move(label), std::move(data)};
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
  add_metas(buffer, label.metas);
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
    if (const auto planar = included && input.caps ? planar_audio(input.caps.get()) : std::nullopt)
      mark_planes(input.buffer.get(), *planar);
    input.segment = member.span.segment;
    input.age = member.age;
  }
  add_set_meta(buffer, set);
}

void for_each_label(Label& label, const std::function<void(Metas&)>& action) {
  action(label.metas);
  for (Member& member : label.members) for_each_label(member.label, action);
}

}  // namespace

bool shed_excess(Message& frame) {
  Label& label = std::get<Frame>(frame).label;
  bool shed = false;
  bool any = false;
  for_each_label(label, [&](Metas& metas) {
    shed |= metas.keep_to_limits();
    any |= !metas.empty();
  });
  if (!any || fits(frame)) return shed;
  // What is large is most likely a mask or a tensor.
  for_each_label(label, [](Metas& metas) {
    for (Finding& each : metas.results) {
      std::erase_if(each.params, [](const auto& param) {
        return encode_structure(param.get()).size() > kLargestHeader / kMaxFindings / 2;
      });
    }
  });
  if (!fits(frame)) for_each_label(label, [](Metas& metas) { metas = {}; });
  return true;
}

Parcel parcel_of(GstBuffer* buffer, bool with_data) {
  std::size_t room = kMostMembers;
  Parcel parcel = describe(buffer, with_data, 0, room);
  if (!with_data) parcel.data.reset(gst_buffer_new());
  return parcel;
}

void apply_label(const Label& label, GstBuffer* buffer, Duration ahead) {
  label_buffer(label, buffer, ahead, true);
}

}  // namespace jit::net

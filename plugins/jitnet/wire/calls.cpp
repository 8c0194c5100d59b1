// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/calls.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/labels.hpp"
#include "plugins/jitnet/wire/planes.hpp"

namespace jit::net {
namespace {

// An element that trusts its caps would read past the end of a smaller buffer.
bool fills_caps(const GstCaps* caps, std::size_t size) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  if (gst_structure_has_name(fields, "video/x-raw")) {
    const std::optional<GstVideoInfo> info = picture_info(caps);
    return info && size >= info->size;
  }
  if (gst_structure_has_name(fields, "audio/x-raw")) {
    const std::optional<GstAudioInfo> info = raw_audio(caps);
    return info && size % info->bpf == 0;
  }
  if (!gst_structure_has_name(fields, "video/x-bayer")) return true;
  gint width = 0;
  gint height = 0;
  const gchar* format = gst_structure_get_string(fields, "format");
  if (format == nullptr || !gst_structure_get_int(fields, "width", &width) ||
      !gst_structure_get_int(fields, "height", &height))
    return false;
  const std::size_t depth = std::string_view(format).ends_with('e') ? 2 : 1;
  return size >= depth * GST_ROUND_UP_4(width) * height;
}

// Nothing if the frame will do, or else what it is.
std::optional<std::string> flaw_of(const GstCaps* caps, const Label& label, std::size_t size) {
  if (size > kLargestFrame) return "a frame of over " + std::to_string(kLargestFrame) + " bytes";
  if (caps != nullptr) {
    // A rate costs nothing here, and some files state an absurd one.
    CapsPtr limited(gst_caps_copy(caps));
    gst_structure_remove_field(gst_caps_get_structure(limited.get(), 0), "framerate");
    if (untrusted::limit_wish(limited)) return "a frame whose caps are beyond a link's limits";
    if (!fills_caps(caps, size)) return "a frame that does not match its caps";
  }
  for (const Member& member : label.members) {
    const GstCaps* own = member.format && member.size > 0 ? member.format->caps.get() : nullptr;
    if (auto flaw = flaw_of(own, member.label, member.size)) return flaw;
  }
  return std::nullopt;
}

void move_readings(Label& label, Duration by) {
  if (auto& meta = label.meta) {
    for (GstClockTime* time : {&meta->capture_time, &meta->update_time, &meta->instant}) {
      if (const auto reading = to_duration(*time)) *time = to_clock_time(*reading + by);
    }
  }
  for (Member& member : label.members) move_readings(member.label, by);
}

void add_frame_records(Records& records, const Sample& sample, Duration ahead,
                       MemoryChannel* memory) {
  Parcel parcel = parcel_of(sample.buffer.get());
  if (const auto flaw =
          flaw_of(sample.caps.get(), parcel.label, gst_buffer_get_size(parcel.data.get())))
    throw NetError("A link does not carry " + *flaw + ".");
  move_readings(parcel.label, ahead);
  Message frame = Frame{std::nullopt, std::move(parcel.label)};
  shed_excess(frame);
  if (sample.caps) records.push_back({encode(Format{share(sample.caps)})});
  std::optional<Loan>& loan = std::get<Frame>(frame).loan;
  if (memory != nullptr) loan = memory->lend(parcel.data.get());
  records.push_back({encode(frame), loan ? nullptr : std::move(parcel.data)});
}

// Those that would fit in a Frame, which has more beside them than a Reply.
Results within_limits(Results results) {
  Message frame = Frame{};
  Results& kept = std::get<Frame>(frame).label.metas.results = std::move(results);
  shed_excess(frame);
  return std::move(kept);
}

}  // namespace

Records to_records(const service::Call& call, Duration ahead, MemoryChannel* memory) {
  Records records;
  add_frame_records(records, call.frame, ahead, memory);
  records.push_back({encode(Submit{call.id, call.caller, call.wants_frames})});
  return records;
}

Records to_records(service::Answer answer, MemoryChannel* memory) {
  const Duration held = non_negative(answer.held);
  Records records;
  try {
    answer.frames.resize(std::min(answer.frames.size(), service::kMaxReplyFrames));
    answer.messages.resize(std::min(answer.messages.size(), service::kMaxMessages));
    for (const Sample& frame : answer.frames) add_frame_records(records, frame, 0ns, memory);
    for (StructurePtr& fields : answer.messages) {
      if (!can_encode(fields.get())) continue;
      if (const Message notice = Notice{std::move(fields)}; fits(notice))
        records.push_back({encode(notice)});
    }
    records.push_back({encode(Reply{answer.call, held, answer.failure, answer.dropped,
                                    within_limits(std::move(answer.results))})});
    if (weight_of(records) > kMaxCallWeight) throw NetError("The answer is too large for a link.");
  } catch (const NetError& error) {
    records.clear();
    records.push_back({encode(Reply{answer.call, held, error.what()})});
  }
  return records;
}

void CallReader::add_frame(const Label& label, BufferPtr buffer, Duration ahead) {
  Reader::require(frames_.size() < service::kMaxReplyFrames, "too many frames for one call");
  if (const auto flaw = flaw_of(caps_.get(), label, gst_buffer_get_size(buffer.get())))
    throw Nonsense(*flaw);
  apply_label(label, buffer.get(), ahead);
  if (const auto planar = caps_ ? planar_audio(caps_.get()) : std::nullopt)
    mark_planes(buffer.get(), *planar);
  frames_.push_back({std::move(buffer), std::move(caps_)});
}

std::optional<Message> CallReader::take(std::string_view& bytes, std::size_t room, Duration ahead) {
  while (std::optional<Record> record = pieces_.take(bytes, room - std::min(weight_, room))) {
    weight_ += record->weight();
    Message message = decode(record->head);
    if (auto* format = std::get_if<Format>(&message)) {
      caps_ = std::move(format->caps);
    } else if (const auto* frame = std::get_if<Frame>(&message)) {
      Reader::require(!frame->loan || !frame->loan->dmabuf, "a frame in a device's memory");
      add_frame(frame->label, frame->loan ? borrow(memory_, *frame->loan) : std::move(record->data),
                ahead);
    } else if (auto* notice = std::get_if<Notice>(&message)) {
      Reader::require(notices_.size() < service::kMaxMessages, "too many messages for one call");
      notices_.push_back(std::move(notice->fields));
    } else if (!std::holds_alternative<Unknown>(message)) {
      return message;
    }
  }
  return std::nullopt;
}

std::optional<CallReader::WeighedCall> CallReader::take_call(std::string_view& bytes,
                                                             std::size_t room) {
  std::optional<Message> last = take(bytes, room, 0ns);
  if (!last) return std::nullopt;
  auto* submit = std::get_if<Submit>(&*last);
  Reader::require(submit != nullptr && frames_.size() == 1 && notices_.empty(),
                  "a call that is not one frame");
  Samples frames = std::exchange(frames_, {});
  return WeighedCall{
      {submit->call, std::move(submit->caller), std::move(frames[0]), submit->wants_frames},
      std::exchange(weight_, 0)};
}

std::optional<service::Answer> CallReader::take_answer(std::string_view& bytes, Duration ahead) {
  std::optional<Message> last = take(bytes, kMaxCallWeight, ahead);
  if (!last) return std::nullopt;
  auto* reply = std::get_if<Reply>(&*last);
  if (reply == nullptr) throw Nonsense("a message that is out of place");
  weight_ = 0;
  return service::Answer{.call = reply->call,
                         .held = reply->held,
                         .failure = std::move(reply->failure),
                         .dropped = reply->dropped,
                         .results = std::move(reply->results),
                         .frames = std::exchange(frames_, {}),
                         .messages = std::exchange(notices_, {})};
}

}  // namespace jit::net

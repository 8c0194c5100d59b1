// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Valid messages to start from, and what a fuzzer does with each input.

#include <string>
#include <string_view>
#include <vector>

#include "gst/names/address.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/wire/calls.hpp"
#include "plugins/jitnet/wire/labels.hpp"

namespace jit::test {

constexpr const char* kEveryType =
    "video/x-raw, width=[2,64,2], height=48, format={I420,RGB}, framerate=[1/2,30/1], ratio=4/3, "
    "gain=[0.5,2.5], level=1.5, on=true, u=(uint)7, big=(gint64)-9, huge=(guint64)9, "
    "mask=(bitmask)0x3, flags=(flagset)1:ff, header=<(buffer)00ff,(buffer)01>, grid=<<1,2>,<3,4>>; "
    "audio/x-raw, rate={8000,48000}, channels={[1,2],[6,8]}";

inline std::vector<std::string> wire_samples() {
  using namespace net;
  const auto caps = [](const char* text) { return CapsPtr(gst_caps_from_string(text)); };
  Span span;
  gst_segment_init(&span.segment, GST_FORMAT_TIME);
  Frame frame{Time(5s), {}};
  frame.label.meta.emplace();
  Member& member = frame.label.members.emplace_back();
  member = {"sink_0", true, {}, Format{caps("test/x-a, n=1")}, span, 1ms, 2, 3};
  member.label.members.emplace_back().pad = "sink_1";
  return {encode(Bye{true, "why"}),
          encode(Subscribe{"door", {caps(kEveryType), {}}}),
          encode(Request{caps("ANY"), {}}),
          encode(Attach{7}),
          encode(Ping{Time(1s), 2ms}),
          encode(Ack{}),
          encode(KeyframeRequest{}),
          encode(Accept{7}),
          encode(Pong{Time(1s), Time(2s)}),
          encode(Sync{1, 2, 3ms, 4ms, 5, Forecast{-6ms, 7, true}}),
          encode(Bottleneck{1, 2, 3ms, 4s, "detector"}),
          encode(Instant{1, 2, 3ms}),
          encode(Pacing{}),
          encode(Format{caps("image/jpeg, width=8")}),
          encode(span),
          encode(Message(std::move(frame))),
          encode(Gap{Time(1s), 2, 3, true}),
          encode(Still{}),
          encode(End{})};
}

/// Those of a link that passes memory.
inline std::vector<std::string> loan_samples() {
  using namespace net;
  const auto caps = [] { return CapsPtr(gst_caps_from_string("video/x-raw, format=NV12")); };
  const DmabufLayout layout{{{0, 64}, {4096, 64}}, 60, 40, {1, 2, 3, 4}};
  return {encode(Attach{7, 8}), encode(Request{caps(), {}, false, caps()}),
          encode(Format{caps(), true}), encode(Frame{Time(5s), {}, false, Loan{{{1, 2, 3}}}}),
          encode(Frame{Time(5s), {}, false, Loan{{{1, 2, 3}, {4, 5, 6}}, layout}})};
}

/// Those with metas and tags, which a reader of release 0.1.0 passes over.
inline std::vector<std::string> meta_samples() {
  using namespace net;
  using Kind = Finding::Kind;
  const GQuark label = g_quark_from_static_string("person");
  Frame frame{Time(5s), {}};
  Metas& metas = frame.label.metas;
  metas.results = {{Kind::kRegion, label, {1, 2, 3, 4}, 5, 6},
                   {.kind = Kind::kObject, .label = label, .relations = {{2, 4}, {3, 8}}},
                   {.kind = Kind::kClasses, .classes = {{label, 0.5}}},
                   {.kind = Kind::kTrack, .track = {1, 2, 3, true}}};
  const StructurePtr inner(gst_structure_new_empty("a"));
  metas.results[0].params.emplace_back(StructurePtr(gst_structure_new(
      "detection", "level", G_TYPE_FLOAT, 0.5, "inner", GST_TYPE_STRUCTURE, inner.get(), nullptr)));
  metas.timestamps.push_back({CapsPtr(gst_caps_from_string("timestamp/x-ntp")), 1, 2});
  metas.timecodes.push_back({30, 1, 0, 1, 2, 3, 4, 0, "2024-02-29T01:02:03Z"});
  Member& member = frame.label.members.emplace_back();
  member.pad = "sink_0";
  member.present = true;
  gst_segment_init(&member.span.segment, GST_FORMAT_TIME);
  member.label.metas.captions.push_back({GST_VIDEO_CAPTION_TYPE_CEA608_RAW, "ab"});
  StructurePtr tags(gst_structure_new_from_string(
      "tags, title=<Door>, bitrate=<(uint)7>, datetime=(string)<2024-02-29T01:02Z>, "
      "date=(string)<2024-02-29>"));
  return {encode(Message(std::move(frame))), encode(Tags{true, std::move(tags)}),
          encode(Descent{7, true, {2, 1, picture::Mapping::flip(true, true, false)}})};
}

/// For records that fit in one.
inline net::Piece as_piece(net::Records records) {
  net::PieceWriter writer;
  writer.add(std::move(records));
  return writer.next().value_or(net::Piece());
}

inline Sample blank_sample(const char* caps, std::size_t size) {
  BufferPtr buffer(gst_buffer_new_allocate(nullptr, size, nullptr));
  gst_buffer_memset(buffer.get(), 0, 0, size);
  return {std::move(buffer), CapsPtr(gst_caps_from_string(caps))};
}

/// Those between a service's clients and servers.
inline std::vector<std::string> service_samples() {
  using namespace net;
  const auto call = [](const char* caps) {
    return encode(
        as_piece(to_records(service::Call{7, "door", blank_sample(caps, 16), true}, 0ns)));
  };
  const Results results{{Finding::Kind::kRegion, g_quark_from_static_string("cat"), {1, 2, 3, 4}}};
  const auto notice = [] { return StructurePtr(gst_structure_new_from_string("seen, count=2")); };
  service::Answer answer{.call = 7, .held = 1ms, .results = results};
  answer.frames.push_back(blank_sample("video/x-bayer, format=bggr, width=4, height=2", 8));
  answer.messages.push_back(notice());
  return {encode(Subscribe{"people", {CapsPtr(gst_caps_new_any()), {}, true}}),
          encode(Terms{CapsPtr(gst_caps_from_string(kEveryType))}),
          encode(service::Booking{1, 2, 3, 4ms, true, true}),
          encode(Cancel{1}),
          encode(service::Timetable{1, 2ms, 3ms, 4ms, 5, true, {{6, 7ms}}}),
          encode(Submit{7, "door", true}),
          encode(Notice{notice()}),
          encode(Reply{7, 1ms, "why", true, results}),
          call("video/x-raw, format=I420, width=2, height=2, framerate=30/1, colorimetry=bt709"),
          call("audio/x-raw, format=S16LE, rate=8000, channels=2, layout=non-interleaved, "
               "channel-mask=(bitmask)3"),
          encode(as_piece(to_records(std::move(answer))))};
}

/// As a server or else as a client.
inline void digest_piece(std::string_view bytes) {
  constexpr std::size_t kRoom = 1 << 20;
  try {
    std::string_view rest = bytes;
    net::CallReader().take_call(rest, kRoom);
  } catch (const net::NetError&) {
    net::CallReader().take_answer(bytes, 1s);
  }
}

/// Does with a peer's bytes what either end does. False if they are refused. Whatever is accepted
/// must keep its meaning when it is written again.
inline bool digest(std::string_view bytes) {
  using namespace net;
  Message message;
  try {
    message = decode(bytes);
    if (const auto* frame = std::get_if<Frame>(&message))
      apply_label(frame->label, BufferPtr(gst_buffer_new_allocate(nullptr, 16, nullptr)).get(), 1s);
    if (const auto* asked = std::get_if<Subscribe>(&message)) {
      const CapsPtr other(gst_caps_from_string(kEveryType));
      CapsPtr wish = share(asked->request.wish);
      if (untrusted::limit_wish(wish)) return false;
      gst_caps_is_equal(CapsPtr(gst_caps_intersect(wish.get(), other.get())).get(), wish.get());
      gst_caps_is_strictly_equal(other.get(), wish.get());
      to_patterns(wish.get());
    }
    if (const auto* piece = std::get_if<Piece>(&message)) digest_piece(piece->bytes);
    if (const auto* tags = std::get_if<Tags>(&message)) to_tag_event(tags->fields.get(), true);
    if (const auto* span = std::get_if<Span>(&message))
      EventPtr(gst_event_new_segment(&span->segment));
  } catch (const NetError&) {
    return false;
  }
  const std::string again = encode(message);
  if (encode(decode(again)) != again) g_error("a message has changed on the wire");
  return true;
}

}  // namespace jit::test

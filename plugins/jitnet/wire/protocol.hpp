// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The messages of a link. docs/protocol.md has their bytes.

#include <gst/gst.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/control/gate_terms.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/service/terms.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/attach/picture_path.hpp"
#include "plugins/jitnet/wire/loan.hpp"
#include "plugins/jitnet/wire/metas.hpp"

namespace jit::net {

constexpr std::size_t kLargestHeader = 256 << 10;
constexpr std::size_t kLargestFrame = 256 << 20;
/// Room for what comes with caps or a frame, such as a name or CURVE's tag.
constexpr std::size_t kEnvelope = 1024;
constexpr std::size_t kLargestPiece = 64 << 10;
constexpr std::size_t kMostMembers = 256;
constexpr int kDeepestSet = 8;
/// 146 years. With a base time of 0, a running time is a wall clock's reading, or NTP's since 1900.
constexpr Duration kMaxRunningTime{G_MAXINT64 / 2};
/// A subscriber asks this often, and either side gives up after that much silence. Both are real
/// time.
constexpr Duration kPingInterval = 250ms;
constexpr Duration kLongestSilence = 5s;

/// From either side. No version will change it.
struct Bye {
  bool final = false;  ///< It is no use to ask again.
  std::string reason;  ///< Empty if nothing is wrong.
};

// From the subscriber.
struct Request {
  CapsPtr wish;
  GateSettings settings;
  bool calls = false;        ///< It is a service's client, which has no wish and no gate.
  CapsPtr dmabuf_wish = {};  ///< What it takes in DMABuf too. Null for nothing.
};
struct Subscribe {
  std::string name;
  Request request;
};
/// The only message that it sends on the data connection.
struct Attach {
  std::uint64_t token = 0;
  std::uint64_t ticket = 0;  ///< That of its RoomQuery, if it takes frames in shared memory.
};
struct Ping {
  Time asked;
  Duration round_trip{};
};
/// For each message on the data connection. A service's server sends it for each Piece.
struct Ack {
  bool typical = true;  ///< It has not had to wait for the subscriber.
};
struct KeyframeRequest {};

// From the publisher, on the control connection.
struct Accept {
  std::uint64_t token = 0;
};
struct Pong {
  Time asked;
  Time answered;
};
/// Once, to a subscriber that records and cannot keep up.
struct FramesMissing {};

// From the publisher, on the data connection, as is Pacing.
struct Format {
  CapsPtr caps;
  bool is_dmabuf = false;  ///< Caps have no features on the wire.
};
struct Span {
  GstSegment segment{};
};

struct Member;
/// All of a buffer but its data. Clock readings are the publisher's.
struct Label {
  std::uint32_t flags = 0;
  GstClockTime pts = GST_CLOCK_TIME_NONE;
  GstClockTime dts = GST_CLOCK_TIME_NONE;
  GstClockTime duration = GST_CLOCK_TIME_NONE;
  std::uint64_t offset = GST_BUFFER_OFFSET_NONE;
  std::uint64_t offset_end = GST_BUFFER_OFFSET_NONE;
  std::optional<GstJitFrameMeta> meta;
  Duration skew{};
  std::vector<Member> members;  ///< Empty unless it is a set.
  Metas metas = {};
};
struct Member {
  std::string pad;
  bool present = false;
  Label label;
  std::optional<Format> format;
  Span span;
  Duration age{};
  std::uint32_t start = 0;  ///< Of its data in the set's.
  std::uint32_t size = 0;   ///< Zero if that is not in there.
};

/// Its data is the message's second part, unless it is on loan.
struct Frame {
  std::optional<Time> epoch;  ///< When the running time was zero. Nothing unless it is live.
  Label label;
  bool follows_pause = false;  ///< The publisher of a file has been paused since the last frame.
  std::optional<Loan> loan = {};
};
struct Gap {
  std::optional<Time> epoch;
  GstClockTime timestamp = 0;
  GstClockTime duration = GST_CLOCK_TIME_NONE;
  bool missing = false;
};
struct Still {
  bool begins = false;
};
struct End {};
/// The frames that follow were captured before the subscriber has joined.
struct Past {};
struct Tags {
  bool global = false;
  StructurePtr fields;  ///< Each is a tag, with an array of its values.
};

// Between a service's client, which subscribes, and its server. So are Booking and Timetable.
/// The server's first message.
struct Terms {
  CapsPtr wish;
};
struct Cancel {
  service::CallId call = 0;
};
/// The next bytes of a series of records. Those hold Format, Frame and the three below.
struct Piece {
  std::string bytes;
};
/// Ends a call, after its frame.
struct Submit {
  service::CallId call = 0;
  std::string caller;
  bool wants_frames = false;
};
/// An element message.
struct Notice {
  StructurePtr fields;
};
/// Ends an answer, after its frames and notices.
struct Reply {
  service::CallId call = 0;
  Duration held{};
  std::string failure = {};
  bool dropped = false;
  Results results = {};
};

/// One that a later release may add, and that can be ignored.
struct Unknown {};

/// A message's kind is its place here, so add only at the end.
using Message =
    std::variant<Unknown, Bye, Subscribe, Request, Attach, Ping, Ack, KeyframeRequest, Accept, Pong,
                 Sync, Bottleneck, Instant, Pacing, Format, Span, Frame, Gap, Still, End,
                 FramesMissing, Tags, Past, Descent, Terms, service::Booking, Cancel,
                 service::Timetable, Piece, Submit, Notice, Reply>;

/// Throws NetError if it is beyond a limit.
std::string encode(const Message& message);
bool fits(const Message& message);
/// Throws NetError.
Message decode(std::string_view bytes);

/// For std::visit.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace jit::net

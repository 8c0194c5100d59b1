// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The fields of each message, and the checks on them.

#include <algorithm>
#include <cmath>
#include <utility>

#include "gst/base/text.hpp"
#include "gst/jit/gstjitevent.h"
#include "gst/runtime/service/ends.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net::fields {

// Sums of a few of these cannot overflow. It is 36 years.
constexpr std::int64_t kLatestReading = std::int64_t{1} << 60;
constexpr double kHighestRate = 1e6;
// Of a picture's shape or scale. Products of a few of these cannot overflow.
constexpr double kMaxRatio = 1e20;
// 256 workers with the largest batches.
constexpr std::uint32_t kMaxRoom = 256 * service::kMaxBatch;
// Those of GStreamer 1.22.
constexpr std::uint32_t kSegmentFlags = 0x3ff;

template <class Value, class Plain>
concept Is = std::same_as<std::remove_const_t<Value>, Plain>;

// Text that is safe to show on a terminal, and within the limit.
inline std::string as_line(const std::string& text) {
  return truncated(printable(text), GST_JIT_MAX_NAME_LENGTH);
}

inline bool has_metas(const Label& label) {
  return !label.metas.empty() || std::ranges::any_of(label.members, has_metas, &Member::label);
}

/// Lists the fields of each type, for a Writer or a Reader.
template <class Io>
class Fields {
 public:
  explicit Fields(Io& io) : io_(io) {}

  void operator()(auto&... values) { (take(values), ...); }

 private:
  static constexpr bool kReads = std::is_same_v<Io, Reader>;

  template <class Value>
    requires std::is_arithmetic_v<Value>
  void take(Value& value) {
    io_.take(value);
  }

  /// What has been written, or read in its place.
  template <class Value>
  Value exchanged(Value value) {
    io_.take(value);
    return value;
  }

  template <class Enum>
  void take_choice(Enum& value, std::remove_const_t<Enum> last) {
    const auto number = exchanged(static_cast<std::uint8_t>(value));
    Io::require(number <= static_cast<std::uint8_t>(last), "an unknown choice");
    if constexpr (kReads) value = static_cast<Enum>(number);
  }

  void take(Is<Duration> auto& value) {
    const auto count = exchanged<std::int64_t>(bounded(value, 1).count());
    Io::require(count >= -kLongestDuration.count() && count <= kLongestDuration.count(),
                "a duration of over an hour");
    if constexpr (kReads) value = Duration(count);
  }

  void take_lengths(Is<Duration> auto&... values) {
    (*this)(values...);
    Io::require(((values >= 0ns) && ...), "a negative duration");
  }

  void take(Is<Time> auto& value, std::int64_t limit = kLatestReading) {
    const auto count = exchanged<std::int64_t>(value.time_since_epoch().count());
    Io::require(count > -limit && count < limit, "a bad clock reading");
    if constexpr (kReads) value = Time(Duration(count));
  }

  void take(Is<std::string> auto& text) {
    if constexpr (kReads) {
      text = as_line(io_.template get<std::string>());
    } else {
      io_.take(std::string_view(as_line(text)));
    }
  }

  void take(Is<CapsPtr> auto& caps) {
    if constexpr (kReads) {
      caps = decode_caps(io_.template get<std::string_view>());
    } else {
      io_.take(std::string_view(encode_caps(caps.get())));
    }
  }

  void take_optional(auto& value, auto... limit) {
    const bool present = exchanged(value.has_value());
    if constexpr (kReads) {
      if (present) value.emplace();
    }
    if (value) take(*value, limit...);
  }

  /// The last fields of a message are left out if they have their defaults.
  bool goes_on(bool has_more) {
    if constexpr (kReads) {
      return !io_.at_end();
    } else {
      return has_more;
    }
  }

  void take_weight(auto& weight) {
    take(weight);
    Io::require(weight >= kLeastWeight && weight <= kMostWeight, "a bad weight");
  }

  void take(Is<Unknown> auto& /*message*/) {}
  void take(Is<KeyframeRequest> auto& /*message*/) {}
  void take(Is<End> auto& /*message*/) {}
  void take(Is<FramesMissing> auto& /*message*/) {}
  void take(Is<Past> auto& /*message*/) {}
  void take(Is<Bye> auto& bye) { (*this)(bye.final, bye.reason); }
  void take(Is<Accept> auto& accept) { take(accept.token); }
  void take(Is<Ack> auto& ack) { take(ack.typical); }
  void take(Is<Pong> auto& pong) { (*this)(pong.asked, pong.answered); }
  void take(Is<Still> auto& still) { take(still.begins); }

  void take(Is<Attach> auto& attach) {
    take(attach.token);
    if (goes_on(attach.ticket != 0)) take(attach.ticket);
  }

  void take(Is<Ping> auto& ping) {
    take(ping.asked);
    take_lengths(ping.round_trip);
  }

  void take(Is<Request> auto& request) {
    auto& settings = request.settings;
    take(request.wish);
    take_choice(settings.policy, Policy::kOff);
    take_choice(settings.tune, Tune::kThroughput);
    take_choice(settings.skip, SkipSetting::kNever);
    take(settings.max_rate);
    Io::require(settings.max_rate >= 0 && settings.max_rate <= kHighestRate, "a bad rate");
    take_weight(settings.weight);
    const bool takes_dmabuf = request.dmabuf_wish != nullptr;
    if (goes_on(settings.records || request.calls || takes_dmabuf)) take(settings.records);
    if (goes_on(request.calls || takes_dmabuf)) take(request.calls);
    if (goes_on(takes_dmabuf)) take(request.dmabuf_wish);
  }

  void take(Is<Subscribe> auto& subscribe) {
    io_.take(subscribe.name);
    Io::require(is_valid_name(subscribe.name), "a bad stream name");
    take(subscribe.request);
  }

  void take(Is<Forecast> auto& forecast) {
    (*this)(forecast.wanted_in, forecast.received, forecast.aligned);
  }

  void take(Is<Sync> auto& sync) {
    (*this)(sync.origin, sync.sequence);
    take_lengths(sync.bottleneck_time, sync.delay);
    take(sync.frames);
    take_optional(sync.forecast);
  }

  void take(Is<Bottleneck> auto& claim) {
    (*this)(claim.owner, claim.sequence);
    take_lengths(claim.time, claim.lifetime);
    take(claim.name);
  }

  void take(Is<Instant> auto& instant) {
    (*this)(instant.origin, instant.sequence);
    take_lengths(instant.age);
  }

  void take(Is<Pacing> auto& pacing) {
    take_choice(pacing.policy, Policy::kOff);
    take(pacing.skips);
    take_weight(pacing.weight);
    if (goes_on(!pacing.selects)) take(pacing.selects);
  }

  void take(Is<Format> auto& format) {
    take(format.caps);
    Io::require(gst_caps_is_fixed(format.caps.get()), "caps that are not fixed");
    // A member's has other fields behind it.
    if (depth_ == 0 && goes_on(format.is_dmabuf)) take(format.is_dmabuf);
  }

  void take(Is<Span> auto& span) {
    auto& segment = span.segment;
    auto flags = static_cast<std::uint32_t>(segment.flags);
    take_choice(segment.format, GST_FORMAT_PERCENT);
    (*this)(flags, segment.rate, segment.applied_rate, segment.base, segment.offset, segment.start,
            segment.stop, segment.time, segment.position, segment.duration);
    if constexpr (kReads) segment.flags = static_cast<GstSegmentFlags>(flags & kSegmentFlags);
    constexpr std::uint64_t kLatest = G_MAXINT64 / 2;
    const auto is_rate = [](double rate) {
      return std::abs(rate) >= 1 / kHighestRate && std::abs(rate) <= kHighestRate;
    };
    Io::require(segment.format != GST_FORMAT_UNDEFINED && is_rate(segment.rate) &&
                    is_rate(segment.applied_rate) && segment.start <= segment.stop &&
                    std::max({segment.base, segment.offset, segment.start}) <= kLatest &&
                    (segment.rate > 0 || segment.stop <= kLatest),
                "a bad segment");
  }

  void take(Is<GstJitFrameMeta> auto& meta) {
    (*this)(meta.origin, meta.sequence, meta.capture_time, meta.waiting_time, meta.working_time,
            meta.update_time, meta.instant, meta.period, meta.expected_age, meta.queuing_time);
  }

  void take(Is<Member> auto& member) {
    (*this)(member.pad, member.present);
    Io::require(member.pad.starts_with("sink_"), "a set's member with a bad name");
    if constexpr (kReads) intern_name(member.pad);
    if (!member.present) return;
    take(member.label);
    take_optional(member.format);
    take(member.span);
    take_lengths(member.age);
    (*this)(member.start, member.size);
  }

  void take(Is<Label> auto& label) {
    (*this)(label.flags, label.pts, label.dts, label.duration, label.offset, label.offset_end);
    take_optional(label.meta);
    auto count = static_cast<std::uint16_t>(label.members.size());
    take(count);
    if (count == 0) return;
    members_ += count;
    Io::require(members_ <= kMostMembers && depth_ < kDeepestSet, "a set that is too large");
    take_lengths(label.skew);
    if constexpr (kReads) label.members.resize(count);
    ++depth_;
    for (auto& member : label.members) take(member);
    --depth_;
  }

  void take(Is<StructurePtr> auto& structure) {
    if constexpr (kReads) {
      structure = decode_structure(io_.template get<std::string_view>());
    } else {
      io_.take(std::string_view(encode_structure(structure.get())));
    }
  }

  void take(Is<std::shared_ptr<const GstStructure>> auto& param) {
    if constexpr (kReads) {
      param = decode_structure(io_.template get<std::string_view>());
    } else {
      io_.take(std::string_view(encode_structure(param.get())));
    }
  }

  // A count is not trusted with memory until its items have come.
  void take_list(auto& items, std::size_t max,
                 const char* excess = "more metas than a frame may have") {
    const auto count = exchanged(static_cast<std::uint16_t>(items.size()));
    Io::require(count <= max, excess);
    for (std::size_t i = 0; i < count; ++i) {
      if constexpr (kReads) items.emplace_back();
      take(items[i]);
    }
  }

  void take_label(auto& label) {
    std::string text = label != 0 ? g_quark_to_string(label) : "";
    take(text);
    if constexpr (kReads) label = text.empty() ? 0 : untrusted::intern_label(text);
  }

  void take_confidence(auto& confidence) {
    const double value = exchanged(std::isfinite(confidence) ? confidence : 0);
    Io::require(std::abs(value) <= G_MAXFLOAT, "a number that is too large");
    if constexpr (kReads) confidence = value;
  }

  void take(Is<Finding::Class> auto& each) {
    take_label(each.label);
    take_confidence(each.confidence);
  }

  void take(Is<Finding::Relation> auto& relation) { (*this)(relation.to, relation.types); }

  void take(Is<Finding> auto& finding) {
    take_choice(finding.kind, Finding::Kind::kTrack);
    if (finding.has_box()) {
      take_label(finding.label);
      (*this)(finding.box.x, finding.box.y, finding.box.width, finding.box.height);
    }
    auto& track = finding.track;
    switch (finding.kind) {
      case Finding::Kind::kRegion:
        (*this)(finding.id, finding.parent_id);
        return take_list(finding.params, kMaxParams);
      case Finding::Kind::kObject:
        take_confidence(finding.location_confidence);
        break;
      case Finding::Kind::kClasses:
        take_list(finding.classes, kMaxFindings);
        break;
      case Finding::Kind::kTrack:
        (*this)(track.id, track.first_seen, track.last_seen, track.lost);
        break;
    }
    take_list(finding.relations, kMaxFindings);
  }

  void take(Is<Metas::Timestamp> auto& each) { (*this)(each.reference, each.time, each.duration); }

  void take(Is<Metas::Timecode> auto& code) {
    (*this)(code.rate_numerator, code.rate_denominator, code.flags, code.hours, code.minutes,
            code.seconds, code.frames, code.field, code.daily_jam);
    Io::require(code.rate_denominator > 0, "a bad timecode");
  }

  void take(Is<Metas::Caption> auto& caption) {
    take_choice(caption.type, GST_VIDEO_CAPTION_TYPE_CEA708_CDP);
    io_.take(caption.data);
    Io::require(caption.type != GST_VIDEO_CAPTION_TYPE_UNKNOWN && !caption.data.empty(),
                "a bad caption");
  }

  void take_results(Is<Results> auto& results) {
    take_list(results, kMaxFindings);
    for (const Finding& finding : results) {
      const auto is_known = [&](const auto& each) { return each.to < results.size(); };
      Io::require(std::ranges::all_of(finding.relations, is_known), "a relation to nothing");
    }
  }

  // They follow all else in a frame, where a reader that knows none of them does not look.
  void take_metas(Is<Label> auto& label) {
    auto& metas = label.metas;
    take_results(metas.results);
    take_list(metas.timestamps, kMaxMetasOfKind);
    take_list(metas.timecodes, kMaxMetasOfKind);
    take_list(metas.captions, kMaxMetasOfKind);
    for (auto& member : label.members) {
      if (member.present) take_metas(member.label);
    }
  }

  void take(Is<Descent> auto& descent) {
    auto& [shape, fitted_shape, mapping] = descent.framing;
    (*this)(descent.source, descent.is_fed, shape, fitted_shape, mapping.transposes,
            mapping.x.scale, mapping.x.offset, mapping.y.scale, mapping.y.offset);
    for (const double ratio :
         {shape, fitted_shape, std::abs(mapping.x.scale), std::abs(mapping.y.scale),
          1 + std::abs(mapping.x.offset), 1 + std::abs(mapping.y.offset)})
      Io::require(ratio >= 1 / kMaxRatio && ratio <= kMaxRatio, "a bad shape or crop");
  }

  void take(Is<Tags> auto& tags) { (*this)(tags.global, tags.fields); }

  void take(Is<Frame> auto& frame) {
    take_optional(frame.epoch, kMaxRunningTime.count());
    take(frame.label);
    const bool with_metas = has_metas(frame.label);
    if (goes_on(frame.follows_pause || with_metas || frame.loan)) take(frame.follows_pause);
    if (goes_on(with_metas || frame.loan)) take_metas(frame.label);
    if (goes_on(frame.loan.has_value())) take_optional(frame.loan);
  }

  void take(Is<DmabufLayout::Plane> auto& plane) { (*this)(plane.offset, plane.stride); }

  void take(Is<DmabufLayout> auto& layout) {
    take_list(layout.planes, GST_VIDEO_MAX_PLANES, "too many planes");
    (*this)(layout.width, layout.height);
    for (auto& number : layout.crop) take(number);
  }

  void take(Is<Loan::Part> auto& part) {
    (*this)(part.slot, part.offset, part.size);
    Io::require(part.slot < kMemorySlots && part.size <= kLargestFrame, "a bad slot or size");
  }

  void take(Is<Loan> auto& loan) {
    take_list(loan.parts, GST_VIDEO_MAX_PLANES, "too many planes");
    take_optional(loan.dmabuf);
    Io::require(loan.parts.size() == 1 || (loan.dmabuf && !loan.parts.empty()),
                "a frame in the wrong number of memories");
  }

  void take(Is<Gap> auto& gap) {
    take_optional(gap.epoch, kMaxRunningTime.count());
    (*this)(gap.timestamp, gap.duration, gap.missing);
    Io::require(GST_CLOCK_TIME_IS_VALID(gap.timestamp), "a gap with no time");
  }

  void take(Is<Terms> auto& terms) { take(terms.wish); }
  void take(Is<Cancel> auto& cancel) { take(cancel.call); }
  void take(Is<Submit> auto& submit) { (*this)(submit.call, submit.caller, submit.wants_frames); }
  void take(Is<Notice> auto& notice) { take(notice.fields); }
  void take(Is<service::Timetable::Turn> auto& turn) { (*this)(turn.call, turn.start_in); }

  void take(Is<service::Booking> auto& booking) {
    (*this)(booking.call, booking.caller);
    take_weight(booking.weight);
    take_lengths(booking.ready_in);
    (*this)(booking.firm, booking.paced);
  }

  void take(Is<service::Timetable> auto& table) {
    (*this)(table.bookings, table.free_in);
    take_lengths(table.each, table.cost);
    const std::uint32_t room = exchanged(std::min(table.room, kMaxRoom));
    Io::require(room >= 1 && room <= kMaxRoom, "a bad number of frames at once");
    if constexpr (kReads) table.room = room;
    take(table.shared);
    take_list(table.turns, service::kMaxCallsOfClient, "more turns than a client may have");
  }

  void take(Is<Piece> auto& piece) {
    io_.take(piece.bytes);
    Io::require(piece.bytes.size() <= kLargestPiece, "a piece that is too large");
  }

  void take(Is<Reply> auto& reply) {
    take(reply.call);
    take_lengths(reply.held);
    (*this)(reply.failure, reply.dropped);
    take_results(reply.results);
  }

  Io& io_;
  int depth_ = 0;
  std::size_t members_ = 0;
};

}  // namespace jit::net::fields

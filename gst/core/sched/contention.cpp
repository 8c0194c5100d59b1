// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/contention.hpp"

#include <algorithm>
#include <cstdint>

namespace jit {
namespace {

// Turns leave this share of the workers' time free, which drains any queue that has formed.
constexpr double kSpareShare = 0.01;
// Collisions leave gaps too. While streams contend and the workers are busy for under 95% of the
// time, the shortfall adds up as `lost`, and turns come sooner by haste = min(lost / 2 s, 0.15).
constexpr double kMinUse = 0.95;
constexpr double kMakeUpSeconds = 2;
constexpr double kMaxHaste = 0.15;
// Keeps a contending stream's weight above zero.
constexpr double kMinPressure = 1e-6;

}  // namespace

void Contention::join(Stream& stream, double weight, Time now) {
  stream.ready_ = now;
  contend(stream, weight, now);
}

void Contention::contend(Stream& stream, double weight, Time now) {
  leave(stream, now);
  stream.weight_ = weight * stream.pressure_;
  stream.joined_ = time_;
  weight_ += stream.weight_;
  ++streams_;
}

Turn Contention::start(Stream& stream, double weight, Duration work, std::size_t workers, Time now,
                       bool fetched) {
  leave(stream, now);
  const Duration interval = now - stream.started_.value_or(now);
  const double own = interval > 0ns ? stream.own_ / to_seconds(interval) : weight;
  const double others = std::max(
      interval > 0ns ? (integral_ - stream.integral_) / to_seconds(interval) - own : weight_, 0.0);
  const double part = static_cast<double>(workers) * weight / (weight + others);
  // A stream that uses little of a large part must not take more from the others than it uses.
  stream.pressure_ = std::clamp((own + others) / (weight + others), kMinPressure, 1.0);
  // A stream whose frame came after its turn was due contends for that much less of the period.
  const Duration head_start =
      non_negative(std::min(stream.ready_ - stream.turn_, now - stream.ready_));
  const double done = to_seconds(work) / static_cast<double>(workers);
  lost_ = std::clamp(lost_ - done, -done, kMaxHaste * kMakeUpSeconds);
  const double haste = std::max(lost_, 0.0) / kMakeUpSeconds;
  const Duration period = bounded(work, 1 / (part * (1 - kSpareShare + haste)));
  // Streams of different periods collide now and then, and a short wait must not cost them rate.
  // A wait that recurs, or is long, moves the stream's turns away from the collision.
  const Duration late = fetched ? 0ns : std::max(now - stream.turn_, -period);
  stream.forgiven_ = std::min(late - std::clamp(stream.forgiven_, 0ns, non_negative(late)),
                              work / static_cast<std::int64_t>(workers));
  stream.turn_ = now - stream.forgiven_ + period;
  stream.started_ = now;
  stream.integral_ = integral_;
  stream.own_ = 0;

  contend(stream, weight, now);
  stream.leaves_ = leaving_.emplace(head_start > 0ns ? now + non_negative(period - head_start)
                                                     : std::max(stream.turn_, now + period),
                                    &stream);
  return {stream.turn_, period};
}

void Contention::leave(Stream& stream, Time now) {
  advance(now);
  if (stream.weight_ > 0) drop(stream);
}

void Contention::advance(Time now) {
  const auto move_to = [this](Time time) {
    const double passed = to_seconds(non_negative(time - time_));
    integral_ += weight_ * passed;
    if (streams_ > 0) lost_ += kMinUse * passed;
    time_ = std::max(time_, time);
  };
  while (!leaving_.empty() && leaving_.begin()->first <= now) {
    move_to(leaving_.begin()->first);
    drop(*leaving_.begin()->second);
  }
  move_to(now);
}

void Contention::drop(Stream& stream) {
  if (stream.leaves_) leaving_.erase(*stream.leaves_);
  stream.leaves_.reset();
  stream.own_ += stream.weight_ * to_seconds(time_ - stream.joined_);
  // Rounding errors must not outlive the streams that caused them.
  weight_ = --streams_ > 0 ? weight_ - stream.weight_ : 0;
  stream.weight_ = 0;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/coded/decode_plan.hpp"

#include <algorithm>
#include <utility>

namespace jit {
namespace {

// Keyframes within this share of a rate meet it. 30 frames at 29.97 a second make 0.999 GOPs.
constexpr double kRateTolerance = 0.05;
// Scene cuts shorten some GOPs, so the longest of this many counts.
constexpr std::size_t kRememberedGops = 4;
// A gate may take a frame that comes this long, or 2 periods, before its consumer is free.
constexpr Duration kLeastLead = 100ms;
// Timestamps that go back further than B-frames explain have been restarted.
constexpr Duration kLongestOvertaking = 1s;
// No picture is shown after one that is decoded this many frames later.
constexpr DecodePlan::Number kLongestHold = 32;
// A decoder that has seen no second recovery point in this time is taken to have recovered.
constexpr Duration kLongestRecovery = 10s;

Time wanted_since(const PictureNeed& need) {
  return need.wanted - std::max(kLeastLead, 2 * need.period);
}

}  // namespace

DecodePlan::Number DecodePlan::add(const CodedFrame& frame) {
  if (frame.is_key()) {
    if (last_key_ && last_key_->at && frame.at > last_key_->at)
      gops_.push_back(frame.at.value_or(0ns) - *last_key_->at);
    if (gops_.size() > kRememberedGops) gops_.pop_front();
    drained_at_.reset();
    last_key_ = frame;
    newest_ = frame.at.value_or(0ns);
    needed_in_gop_ = false;
  }
  newest_ = std::max(newest_, frame.at.value_or(newest_));
  // A later picture has been drained from the decoder before this frame came.
  const bool overtaken = frame.at && drained_at_ && *frame.at < *drained_at_ &&
                         *drained_at_ - *frame.at < kLongestOvertaking;
  frames_.push_back({frame, frame.clipped || overtaken});
  bytes_ += frame.bytes;
  while (frames_.size() > kMostFrames || (bytes_ > kMostBytes && frames_.size() > 1))
    drop_before(first_ + 1);
  return end() - 1;
}

std::optional<Duration> DecodePlan::keyframe_period(Needs needs) const {
  if (gops_.empty() || !last_key_ || !last_key_->at) return std::nullopt;
  const Duration longest = std::max(std::ranges::max(gops_), newest_ - *last_key_->at);
  const auto is_met = [&](const PictureNeed& need) {
    return need.rate > 0 && to_seconds(longest) * need.rate <= 1 + kRateTolerance;
  };
  return std::ranges::all_of(needs, is_met) ? std::optional(gops_.back()) : std::nullopt;
}

bool DecodePlan::takes_each_keyframe(Duration keyframe_period, double rate) {
  return to_seconds(keyframe_period) * rate >= 1 - kRateTolerance;
}

bool DecodePlan::is_wanted(Number number, const Demand& demand) const {
  const Frame& frame = at(number);
  const std::optional<Duration>& gop = demand.keyframe_period;
  if (frame.done || (gop && frame.at && !frame.is_key())) return false;
  return std::ranges::any_of(demand.needs, [&](const PictureNeed& need) {
    if (number < need.first) return false;
    if (need.patience && !is_fed(number)) {
      const Time newest = (gop && last_key_ ? *last_key_ : frames_.back()).arrived;
      if (newest - frame.arrived > *need.patience) return false;
    }
    if (!frame.at) return true;
    if (need.rate <= 0) return frame.arrived >= wanted_since(need);
    return (gop && takes_each_keyframe(*gop, need.rate)) ||
           need.cadence.is_due(*frame.at, gop.value_or(need.period), need.rate);
  });
}

// Frames that no decoder can get to do not count.
std::optional<DecodePlan::Number> DecodePlan::first_wanted(const Demand& demand) const {
  bool reachable = next_ && *next_ >= first_;
  for (Number number = first_; number < end() && !demand.needs.empty(); ++number) {
    reachable = reachable || at(number).entry != EntryPoint::kNone;
    if (reachable && is_wanted(number, demand)) return number;
  }
  return std::nullopt;
}

// The last frame up to that one from which its picture comes out right. Failing that, any at which
// a decoder can start, unless it can just go on.
std::optional<DecodePlan::Number> DecodePlan::start_for(Number number) const {
  std::optional<Number> recovery;
  std::optional<Number> last_resort;
  for (Number each = number + 1; each-- > first_;) {
    const EntryPoint entry = at(each).entry;
    if (entry >= EntryPoint::kOpenGop || (entry == EntryPoint::kRecovery && recovery)) return each;
    if (entry == EntryPoint::kRecovery) recovery = each;
    if (entry == EntryPoint::kLastResort && !last_resort) last_resort = each;
  }
  if (next_ && *next_ >= first_) return std::nullopt;
  return recovery ? recovery : last_resort;
}

std::optional<DecodePlan::Number> DecodePlan::start_for(Number wanted, const Demand& demand) const {
  if (demand.keyframe_period && at(wanted).is_key()) return wanted;
  const std::optional<Number> start = start_for(wanted);
  if (!start || *start == first_ || at(*start).entry != EntryPoint::kOpenGop) return start;
  // The keyframe comes before the pictures that lead it, so one of those may be wanted yet.
  const std::optional<Duration> key = at(*start).at;
  const auto wants_earlier = [&](const PictureNeed& need) {
    return key && need.rate > 0 && need.cadence.next_tick(need.rate) < *key - need.period / 2;
  };
  if (std::ranges::none_of(demand.needs, wants_earlier)) return start;
  return next_ && *next_ >= first_ ? start_for(*start - 1) : start_for(*start - 1).value_or(*start);
}

// Whether a picture will be wanted before the next keyframe comes.
bool DecodePlan::foresees_want(const Demand& demand) const {
  if (demand.keyframe_period) return false;
  const bool fills_up = frames_.size() > kMostFrames / 2 || bytes_ > kMostBytes / 2;
  const std::optional<Duration> key = last_key_ ? last_key_->at : std::nullopt;
  const bool regular = key && !gops_.empty() && newest_ - *key < gops_.back();
  return std::ranges::any_of(demand.needs, [&](const PictureNeed& need) {
    if (fills_up) return true;
    if (!need.patience) return false;
    if (!regular) return needed_in_gop_;
    if (last_key_->entry == EntryPoint::kRecovery) return true;  // The next GOP needs this one.
    const Duration due = need.rate > 0 ? need.cadence.next_tick(need.rate) + need.period / 2
                                       : newest_ + (wanted_since(need) - frames_.back().arrived);
    return due < *key + gops_.back();
  });
}

// The first frame whose picture is still in the decoder.
std::optional<DecodePlan::Number> DecodePlan::first_held() const {
  for (Number number = first_; number < end() && is_fed(number); ++number) {
    if (!at(number).done) return number;
  }
  return std::nullopt;
}

DecodePlan::Step DecodePlan::next(Needs needs, bool pauses) {
  if (draining_) lose_decoder(false);
  if (frames_.empty()) return rest(pauses);
  const Demand demand{needs, keyframe_period(needs)};
  const std::optional<Number> wanted = first_wanted(demand);
  const std::optional<Number> start = wanted ? start_for(*wanted, demand) : start_for(end() - 1);
  // The decoder goes on unless it can skip to a later keyframe.
  const bool goes_on = next_ && *next_ >= start.value_or(first_);
  if (!goes_on && next_ && start) {
    if (first_held() || at(*start).entry != EntryPoint::kClosedGop) return drain();
    next_.reset();
  }
  drop_before(goes_on ? std::min(start.value_or(first_), first_held().value_or(end()))
                      : start.value_or(end()));
  if (!start && !goes_on) return rest(true);
  if (!wanted && (pauses || !foresees_want(demand))) return rest(pauses);

  if (wanted && !at(*wanted).is_key()) needed_in_gop_ = true;
  if (!goes_on) return begin();
  if (wanted && is_fed(*wanted) && demand.keyframe_period) {
    // The second time, the decoder has got over the gap in the frames' numbers.
    if (std::exchange(repeats_start_, false) && next_ == *wanted + 1)
      return {Step::Action::kDecode, *wanted};
    // Other frames would push the keyframe's picture out too, but later and with more work.
    return drain();
  }
  const Step step = feed(demand);
  return step.action == Step::Action::kWait ? rest(pauses) : step;
}

DecodePlan::Step DecodePlan::begin() {
  Frame& frame = frames_.front();
  const bool recovers = frame.entry == EntryPoint::kRecovery && frame.at;
  start_ = recovers ? std::nullopt : std::optional<CodedFrame>(frame);
  right_from_ = recovers ? std::optional(*frame.at + kLongestRecovery) : std::nullopt;
  repeats_start_ = recovers;
  frame.done |= !frame.at || (recovers && !frame.intra);
  next_ = first_ + 1;
  return {Step::Action::kStart, first_};
}

DecodePlan::Step DecodePlan::feed(const Demand& demand) {
  repeats_start_ = repeats_start_ && next_ == end();
  for (Number number = next_.value_or(end()); number < end(); ++number) {
    Frame& frame = frames_[number - first_];
    if (frame.is_key()) start_.reset();
    if (right_from_ && frame.at) {
      if (frame.entry >= EntryPoint::kRecovery) right_from_ = std::min(*right_from_, *frame.at);
      frame.done |= *frame.at < *right_from_;
      if (*frame.at > *right_from_ + kLongestOvertaking) right_from_.reset();
    }
    const bool skips =
        (start_ && frame.leads(*start_)) || (frame.disposable && !is_wanted(number, demand));
    next_ = number + 1;
    // Nothing tells when the picture of a frame without a time is overdue.
    frame.done |= skips || !frame.at;
    if (!skips) return {Step::Action::kDecode, number};
  }
  return {};
}

DecodePlan::Step DecodePlan::drain() {
  draining_ = true;
  return {Step::Action::kDrain};
}

DecodePlan::Step DecodePlan::rest(bool drains) {
  behind_ = false;
  return drains && next_ ? drain() : Step{};
}

bool DecodePlan::take(Number frame, Needs needs) {
  if (frame < first_ || frame >= end()) return !frames_.empty() && !frames_.back().at;
  const std::optional<Duration> shown = at(frame).at;
  if (!shown) return true;
  const Demand demand{needs, keyframe_period(needs)};
  const bool caught_up = next_ == end();
  // One that has been made anyway is of use unless a fresher one is about to follow.
  const bool spare = !demand.keyframe_period && !at(frame).done && (caught_up || behind_);
  const bool takes = spare || is_wanted(frame, demand);
  frames_[frame - first_].done = true;
  // A damaged frame may never come out.
  for (Number number = first_; number + kLongestHold < frame; ++number)
    frames_[number - first_].done = true;
  if (!takes) return false;
  if (draining_) drained_at_ = shown;
  behind_ = !caught_up;
  return true;
}

void DecodePlan::lose_decoder(bool retry) {
  for (Number number = first_; !retry && number < end() && is_fed(number); ++number) {
    frames_[number - first_].done = true;
    // After a drain the same GOP may be decoded again. After a failure it would only fail again.
    if (!draining_) frames_[number - first_].entry = EntryPoint::kNone;
  }
  next_.reset();
  draining_ = behind_ = false;
}

void DecodePlan::drop_before(Number number) {
  for (; first_ < number; ++first_) {
    bytes_ -= frames_.front().bytes;
    frames_.pop_front();
  }
}

}  // namespace jit

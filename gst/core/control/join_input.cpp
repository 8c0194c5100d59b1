// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/join_input.hpp"

#include <algorithm>

namespace jit {
namespace {

// A frame is held up if it is late by max(100 ms, 2 camera periods). Twice that shows a stall.
constexpr Duration kMinHoldUp = 100ms;
constexpr Duration kStallMemory = 60s;
// Frames that stay late for longer than this are no burst: their source has a new latency.
constexpr Duration kMaxCatchUp = 1s;

}  // namespace

void JoinInput::observe(Time now, const Arrival& arrival) {
  forecaster.count_arrival();
  if (!is_outdated(now, arrival)) learn(now, arrival);
  last_arrival_ = now;
  awaited_since.reset();
  ended = lost = stalled = false;
}

void JoinInput::learn(Time now, const Arrival& arrival) {
  outdated_since_.reset();
  // One gap is an outage. Two in a row are the input's pace.
  const bool outage = (lost || stalled) && !came_back_;
  came_back_ = lost || stalled;
  if (last_.instant && arrival.instant && !outage) {
    interval_.add(bounded(*arrival.instant - *last_.instant, 1));
  }
  if (const std::optional<Provenance>& from = arrival.provenance) {
    path_.add(bounded(from->path, 1));
    per_admitted_.observe(from->sequence, forecaster.received());
  } else if (arrival.instant && arrival.feed != Feed::kLossless) {
    path_.add(bounded(now - *arrival.instant, 1));
  }
  last_ = arrival;
}

// A stall shows in either of two ways. A gate that lets in the first frame of a burst lets in an
// old one. A gate that lets in only the newest does so long after the join began to wait for it.
bool JoinInput::is_outdated(Time now, const Arrival& arrival) {
  const bool skippable =
      (arrival.feed == Feed::kPaced || arrival.feed == Feed::kFree) && !arrival.continuous;
  if (!skippable || !arrival.instant || !arrival.entry || !last_.instant || !last_.entry)
    return false;
  const Duration hold_up = std::max(kMinHoldUp, 2 * source_period());
  const Duration older = arrival.entry->delivered - last_.entry->delivered;
  Time due = *last_.instant + last_.entry->delivered + interval();
  if (!stalled) due = std::max(due, awaited_since.value_or(now));
  const Duration later =
      interval_.known() ? *arrival.instant + arrival.entry->delivered - due : 0ns;
  if (std::max(older, later) > 2 * hold_up) stalls_until_ = now + kStallMemory;

  // The last frame before a stall grows old in its gate's slot.
  if (!stalls(now) || arrival.entry->started - last_.entry->started <= hold_up) return false;
  outdated_since_ = outdated_since_.value_or(now);
  return now - *outdated_since_ < kMaxCatchUp;
}

void JoinInput::store(Time arrived, const Arrival& arrival) {
  waiting_.push_back({arrived, arrival.instant, arrival.bytes, outdated_since_.has_value()});
  bytes_ += arrival.bytes;
}

void JoinInput::pop() {
  bytes_ -= waiting_.front().bytes;
  waiting_.pop_front();
}

void JoinInput::flush() {
  waiting_.clear();
  bytes_ = 0;
  last_.instant.reset();
  gap_until.reset();
  awaited_since.reset();
  ended = stalled = false;
}

Time JoinInput::overdue() const {
  return last_arrival() + interval() + std::max(source_period(), interval() / 2);
}

Duration JoinInput::source_period() const {
  // The intervals behind a gate show its pace, not its camera's.
  if (live() && last_.provenance && last_.provenance->period > 0ns) return last_.provenance->period;
  return interval_.known() ? interval_.mean() : last_.duration;
}

std::optional<Duration> JoinInput::to_go() const {
  return last_.provenance ? std::optional(last_.provenance->longest_path - path()) : std::nullopt;
}

Duration JoinInput::least_period() const {
  if (!live()) return 0ns;
  if (last_.provenance) return bounded(last_.provenance->period, 1 / per_admitted_.value());
  return last_.feed == Feed::kFree ? source_period() : 0ns;
}

}  // namespace jit

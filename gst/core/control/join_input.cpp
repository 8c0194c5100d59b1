// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/join_input.hpp"

#include <algorithm>

namespace jit {

void JoinInput::observe(Time now, const Arrival& arrival) {
  forecaster.count_arrival();
  // One gap is an outage. Two in a row are the input's pace.
  const bool outage = lost && !came_back_;
  came_back_ = lost;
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
  last_arrival_ = now;
  ended = lost = false;
}

void JoinInput::store(Time arrived, const Arrival& arrival) {
  waiting_.push_back({arrived, arrival.instant, arrival.bytes});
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
  ended = false;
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

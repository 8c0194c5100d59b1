// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/overlap.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace jit {
namespace {

// More frames in flight give more rate, which is worth this much staleness.
constexpr double kHigherLevelSlack = 1.01;
// A trial ends once its two levels differ by this many standard errors, within these counts of
// results for each.
constexpr double kClearErrors = 2;
constexpr double kMinResults = 4;
constexpr double kMaxResults = 64;
// Until then, the level that leads is in force for this many times as many results.
constexpr double kLeaderShare = 3;
// Trials are so rare that they add this share of staleness, within these counts of results. Each
// that fails doubles the counts, up to this factor.
constexpr double kTrialShare = 0.003;
constexpr double kMinResultsApart = 100;
constexpr double kMaxResultsApart = 400;
constexpr double kMaxPatience = 16;
// If the staleness has moved by this factor, the work has changed, and so may have the best level.
constexpr double kChanged = 1.25;
// With 2.1 stages busy on average, a limit of 2 would change too little to measure.
constexpr double kMinLevelStep = 0.25;
// From one frame in flight to two is by far the largest step, so there is a limit between them.
constexpr double kStaggered = 1.5;
constexpr int kAgesAveraged = 8;

}  // namespace

void Overlap::Score::add(Time now, Time captured) {
  const Time before = std::exchange(last_capture, captured);
  const std::optional<Time> last = std::exchange(last_result, now);
  if (!last) return;
  const double gap = to_seconds(now - *last);
  const double staleness = to_seconds(*last - before) + gap / 2;
  const double kept = ++count > kMaxResults ? 1 - 1 / kMaxResults : 1;
  span = kept * span + gap;
  area = kept * area + gap * staleness;
  squares = kept * squares + gap * staleness * staleness;
}

double Overlap::Score::variance() const {
  if (span <= 0 || count < 2) return 0;
  // The spread of few results is itself uncertain.
  const double doubt = std::pow(1 + kMinResults / count, 2);
  return doubt * std::max(squares / span - mean() * mean(), 0.0) /
         (std::min(count, kMaxResults) - 1);
}

Overlap::Score Overlap::Level::score() const {
  return scores.empty() ? Score{} : std::ranges::max(scores | std::views::values, {}, &Score::mean);
}

void Overlap::suspect(Time now, double busy, std::size_t processors) {
  if (limited() || rival_) return;
  if (!measuring()) since_ = now;
  const double below = std::max(std::floor(busy - kMinLevelStep), 1.0);
  level_.limit = top_ = std::min(below, static_cast<double>(processors)) + 1;
  processors_ = processors;
}

void Overlap::relax() {
  if (!limited() && !rival_) *this = {};
}

bool Overlap::vacate(Time now, StageId stage) {
  const bool was_full = full();
  if (was_full) room_since_ = std::min(now, opens().value_or(now));
  busy_.erase(stage);
  return was_full;
}

void Overlap::forget(StageId stage) {
  level_.scores.erase(stage);
  ages_.erase(stage);
}

bool Overlap::full() const {
  return limited() && busy_.size() >= static_cast<std::size_t>(level_.limit);
}

void Overlap::set_work(Duration work, Duration slowest, StageId slowest_stage) {
  work_ = work;
  slowest_ = slowest_stage;
  // Half of the time by which two frames in flight would overlap.
  lead_ = std::min(work - slowest, work / 2) / 2;
}

std::optional<Duration> Overlap::work_after(StageId stage) const {
  const auto age = ages_.find(stage);
  if (age == ages_.end()) return std::nullopt;
  return std::ranges::max(ages_ | std::views::values) - age->second;
}

// How early a frame goes in while the bottleneck still works is for its forecast to say.
bool Overlap::may_stagger() const { return processors_ > 1 && work_after(slowest_) > lead_; }

std::optional<Time> Overlap::opens() const {
  if (!full()) return room_since_;
  if (level_.limit != kStaggered || busy_.size() > 1) return std::nullopt;
  const auto [stage, until] = *busy_.begin();
  const std::optional<Duration> later = work_after(stage);
  if (!later || *later >= lead_) return std::nullopt;
  return until + *later - lead_;
}

std::optional<Window> Overlap::window() const {
  if (!limited()) return std::nullopt;
  return Window{level_.limit == kStaggered ? work_ - lead_ : scale(work_, 1 / level_.limit),
                opens()};
}

void Overlap::result(Time now, StageId stage, Time captured) {
  if (!measuring() || captured < since_) return;
  Duration& age = ages_.try_emplace(stage, now - captured).first->second;
  age += (now - captured - age) / kAgesAveraged;
  level_.scores[stage].add(now, captured);
  const Score score = level_.score();
  if (score.last_result != now || score.count < kMinResults || score.mean() <= 0) return;
  rival_ ? judge(now, score, *rival_) : consider_trial(now, score);
}

// The way down skips kStaggered, since a large step shows a gain in far fewer results.
double Overlap::neighbour() const {
  if (goes_down_) return std::ceil(level_.limit) - 1;
  return level_.limit == 1 && may_stagger() ? kStaggered : std::floor(level_.limit) + 1;
}

void Overlap::consider_trial(Time now, const Score& score) {
  if (settled_at_ > 0 && std::abs(std::log(score.mean() / settled_at_)) > std::log(kChanged)) {
    // The score is of two kinds of work, so it starts anew.
    level_.scores.clear();
    settled_at_ = rest_ = 0;
    patience_ = 1;
  } else if (score.count >= rest_) {
    goes_down_ = !limited() || (goes_down_ && level_.limit > 1);
    change_to(now, rival_.emplace(Level{neighbour()}));
  }
}

void Overlap::judge(Time now, const Score& score, Level& rival) {
  const Score other = rival.score();
  const bool is_lower = level_.limit < rival.limit;
  const double gain = is_lower ? other.mean() - kHigherLevelSlack * score.mean()
                               : score.mean() - kHigherLevelSlack * other.mean();
  if (std::abs(gain) < kClearErrors * std::sqrt(score.variance() + other.variance()) &&
      std::min(score.count, other.count) < kMaxResults) {
    const bool leads = (gain > 0) == is_lower;
    if (score.count > (leads ? kLeaderShare : 1) * other.count) change_to(now, rival);
    return;
  }

  const bool lower_wins = gain > 0;
  settled_at_ = (lower_wins == is_lower ? score : other).mean();
  if (lower_wins != is_lower) change_to(now, rival);
  const bool skipped = may_stagger() && level_.limit == 1 && rival.limit > kStaggered;
  rival_.reset();
  const bool moved = lower_wins == goes_down_;
  if (skipped || (moved && limited() && level_.limit > 1)) {
    if (skipped) goes_down_ = false;
    rest_ = 0;
    return;
  }
  // A clear loser is found out in kMinResults, and spoils as many again that are in flight.
  const double loss = 2 * kMinResults * std::abs(std::log(score.mean() / other.mean()));
  patience_ = moved ? 1 : std::min(2 * patience_, kMaxPatience);
  rest_ = level_.score().count + std::clamp(loss / kTrialShare, kMinResultsApart * patience_,
                                            kMaxResultsApart * patience_);
  goes_down_ = !goes_down_;
}

void Overlap::change_to(Time now, Level& other) {
  std::swap(level_, other);
  since_ = now;
  for (Score& score : level_.scores | std::views::values) score.last_result.reset();
}

}  // namespace jit

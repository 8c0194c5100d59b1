// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/attach_control.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace jit {
namespace {

constexpr std::size_t kValuesKept = 32;
constexpr std::size_t kValuesForOutlier = 4;
// Until a detector's second result. Its first includes the loading of its model.
constexpr Duration kFirstDelay = 500ms;
// Each new delay makes the pipeline's sinks skip or pause. So delay = 1.04 × need + 4 ms, which is
// kept until the need has passed it, or fallen below 0.8 of it.
constexpr double kDelayMargin = 1.04;
constexpr Duration kDelaySlack = 4ms;
constexpr double kDelayFall = 0.8;
// A file that can go no further waits this long for a result. The detector may be one that gives
// none for a frame in which it finds nothing.
constexpr Duration kFilePatience = 5s;
// A result is a frame's own if it is nearer than this share of the video's period.
constexpr double kOwnShare = 0.45;

}  // namespace

void AttachControl::Series::add(Duration value) {
  values_.push_back(std::clamp(value, 0ns, kMaxDelay));
  sorted_.insert(std::ranges::upper_bound(sorted_, values_.back()), values_.back());
  if (values_.size() <= kValuesKept) return;
  sorted_.erase(std::ranges::lower_bound(sorted_, values_.front()));
  values_.pop_front();
}

std::optional<Duration> AttachControl::Series::median() const {
  return sorted_.empty() ? std::nullopt : std::optional(sorted_[sorted_.size() / 2]);
}

std::optional<Duration> AttachControl::Series::peak() const {
  if (sorted_.empty()) return std::nullopt;
  return sorted_[sorted_.size() - (sorted_.size() < kValuesForOutlier ? 1 : 2)];
}

void AttachControl::configure(const AttachSettings& settings) {
  settings_ = settings;
  choose_delay();
}

void AttachControl::add_input(unsigned input) {
  inputs_[input] = {};
  choose_delay();
}

void AttachControl::remove_input(unsigned input) {
  inputs_.erase(input);
  choose_delay();
}

void AttachControl::set_ended(unsigned input, bool ended) {
  const auto found = inputs_.find(input);
  if (found != inputs_.end() && std::exchange(found->second.ended, ended) != ended) choose_delay();
}

void AttachControl::flush(bool restart) {
  for (Input& input : inputs_ | std::views::values) {
    if (restart) input = {};
    input.tracks = {};
    input.heard.reset();
  }
  newest_.reset();
  video_ended_ = false;
  if (!restart) return;
  ids_ = {};
  periods_ = {};
  choose_delay();
}

void AttachControl::frame_arrived(const Frame& frame, Time captured, bool live) {
  if (newest_ && frame.stamp > newest_->stamp) periods_.add(frame.stamp - newest_->stamp);
  if (!newest_) started_ = frame.arrived;
  newest_ = frame;
  age_on_arrival_ = frame.arrived - captured;
  live_ = live;
  video_ended_ = false;
}

void AttachControl::add_result(Time now, unsigned input, Duration stamp,
                               const std::vector<picture::Sighting>& sightings,
                               picture::Tracks::Details details) {
  const auto found = inputs_.find(input);
  if (found == inputs_.end()) return;
  Input& own = found->second;
  const std::optional<Duration> before = own.tracks.newest();
  own.tracks.add(stamp, sightings, std::move(details));
  own.heard = now;
  ++own.count;
  if (!newest_) return;

  const Duration lag = now - newest_->arrived + std::min(newest_->stamp - stamp, kMaxDelay * 2);
  own.recent.add({now, non_negative(lag + age_on_arrival_)});
  const Duration last_lag = std::exchange(own.lag, lag);
  if (!before || *before >= stamp) return;
  // The gap is at least as long as the last result has taken. A start or a stall counts only once.
  const Duration excess = last_lag > 2 * lag ? last_lag - non_negative(lag) : 0ns;
  const Duration gap = non_negative(stamp - *before - excess);
  own.lags.add(lag);
  own.gaps.add(gap);
  own.spans.add(lag + gap);
  choose_delay();
}

void AttachControl::choose_delay() {
  if (video_ended_) return;
  Duration need{};
  for (const Input& input : inputs_ | std::views::values) {
    if (input.ended || settings_.mode == AttachMode::kLatest) continue;
    // With several inputs, a matched frame waits until each has gone past it.
    const bool own_result = settings_.mode == AttachMode::kMatched && inputs_.size() == 1;
    need = std::max(need, (own_result ? input.lags : input.spans).peak().value_or(kFirstDelay));
  }
  const Duration covering =
      need > 0ns ? std::min(scale(need, kDelayMargin) + kDelaySlack, kMaxDelay) : 0ns;
  if (need > delay_ || covering < scale(delay_, kDelayFall)) delay_ = covering;
}

Duration AttachControl::tolerance() const {
  return scale(periods_.median().value_or(0ns), kOwnShare);
}

bool AttachControl::is_seen(Duration stamp) const {
  return std::ranges::any_of(inputs_ | std::views::values, [&](const Input& input) {
    return input.tracks.near(stamp, tolerance()).has_value();
  });
}

bool AttachControl::awaits(const Input& input, Duration stamp) const {
  return !input.ended && input.tracks.newest().value_or(Duration::min()) < stamp - tolerance();
}

AttachControl::Verdict AttachControl::judge(Time now, const Frame& frame, bool full) const {
  using Fate = Verdict::Fate;
  if (settings_.mode == AttachMode::kLatest) return {};
  std::optional<Time> heard;  // The last sign of life from an input that it waits for.
  for (const Input& input : inputs_ | std::views::values) {
    if (awaits(input, frame.stamp))
      heard = std::max(heard.value_or(started_), input.heard.value_or(started_));
  }
  const bool leaves = settings_.mode == AttachMode::kDelayed || is_seen(frame.stamp);
  const Verdict done{leaves ? Fate::kLeaves : Fate::kSkipped};
  const auto until = [&](Time due) { return now >= due ? done : Verdict{Fate::kWaits, due}; };
  if (!live_) {
    if (!heard) return done;
    return full ? until(*heard + kFilePatience) : Verdict{Fate::kWaits};
  }
  // Delayed frames all wait alike, so that the video stays smooth.
  if (full || (!heard && settings_.mode == AttachMode::kMatched)) return done;
  return until(frame.arrived + (leaves || video_ended_ ? delay_ : kMaxDelay));
}

std::vector<picture::Tracks::View> AttachControl::results_for(Duration stamp) {
  std::vector<picture::Tracks::View> views;
  for (Input& input : inputs_ | std::views::values) {
    picture::Tracks::Rule rule{settings_.predict || settings_.mode == AttachMode::kDelayed,
                               settings_.predict};
    if (settings_.max_age > 0ns) rule.max_age = settings_.max_age;
    if (live_ || settings_.mode == AttachMode::kLatest)
      rule.usual_age = input.spans.median().value_or(kMaxDelay / 2);
    const std::optional<Duration> own = input.tracks.near(stamp, tolerance());
    if (!own && settings_.mode == AttachMode::kMatched) continue;
    if (auto view = input.tracks.at(own.value_or(stamp), rule, ids_))
      views.push_back(std::move(*view));
  }
  return views;
}

Duration AttachControl::result_gap() const {
  std::optional<Duration> least;
  for (const Input& input : inputs_ | std::views::values) {
    if (const std::optional<Duration> gap = input.gaps.median())
      least = std::min(least.value_or(*gap), *gap);
  }
  return least.value_or(0ns);
}

AttachControl::Summary AttachControl::summary(Time now) const {
  Summary all;
  for (const Input& input : inputs_ | std::views::values) {
    all.results += input.count;
    const Recent::Summary own = input.recent.summary(now);
    if (own.staleness.mean >= all.stalest.staleness.mean) all.stalest = own;
  }
  return all;
}

}  // namespace jit

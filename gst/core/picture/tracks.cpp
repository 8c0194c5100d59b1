// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/picture/tracks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

namespace jit::picture {
namespace {

// An object is found within this many of its own sizes of where it is expected, and this many more
// for each second. A walker covers two or three of their widths a second.
constexpr double kReach = 1.5;
constexpr double kReachPerSecond = 3;
// Its width and its height change by at most this factor.
constexpr double kMaxGrowth = 2.5;
// A velocity is averaged over about this long. Over less, it would be mostly the detector's jitter.
constexpr Duration kVelocitySpan = 150ms;
// For the first result, which has no gap before it.
constexpr Duration kAssumedGap = 1s;
constexpr Duration kMinMaxAge = 300ms;
// A box in a crowd is one of this many that are the most like it.
constexpr std::size_t kMaxCandidates = 8;
// Of results that are ahead of the video.
constexpr std::size_t kMaxResults = 1024;
// A point counts as a box of this size.
constexpr double kMinSize = 0.005;

Box between(const Box& from, const Box& to, double share) {
  return {std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share),
          std::lerp(from.width, to.width, share), std::lerp(from.height, to.height, share)};
}

// How far the centre has moved.
Box shift(const Box& from, const Box& to) {
  return {to.x - from.x + (to.width - from.width) / 2,
          to.y - from.y + (to.height - from.height) / 2};
}

}  // namespace

int Ids::issue(int wished) {
  // Half of the range is left for counting.
  if (wished > last_ && wished < std::numeric_limits<int>::max() / 2) return last_ = wished;
  return last_ = last_ % std::numeric_limits<int>::max() + 1;
}

// The size stays, since its change is mostly jitter.
Box Tracks::Seen::predicted(Duration at) const {
  const double ahead = to_seconds(at - time);
  const Box speed = velocity.value_or(Box{});
  return {box.x + speed.x * ahead, box.y + speed.y * ahead, box.width, box.height};
}

std::optional<double> Tracks::Seen::distance(const Seen& later) const {
  if (kind != later.kind || later.time - time > 2 * kMaxGap) return std::nullopt;
  const auto size = [](double side) { return std::max(side, kMinSize); };
  const auto sizes_from = [&](const Box& expected) {
    const Box moved = shift(expected, later.box);
    const double across = moved.x / size(box.width);
    const double down = moved.y / size(box.height);
    return std::sqrt(across * across + down * down);
  };
  const double away = sizes_from(predicted(later.time));
  // An object may also have stopped or turned.
  if (std::min(away, sizes_from(box)) > kReach + kReachPerSecond * to_seconds(later.time - time))
    return std::nullopt;
  const double growth = std::max(std::abs(std::log(size(later.box.width) / size(box.width))),
                                 std::abs(std::log(size(later.box.height) / size(box.height))));
  return growth <= std::log(kMaxGrowth) ? std::optional(away + growth) : std::nullopt;
}

void Tracks::Seen::follow(const Seen& earlier) {
  identity = earlier.identity;
  const double elapsed = to_seconds(time - earlier.time);
  const Box moved = shift(earlier.box, box);
  const Box speed{moved.x / elapsed, moved.y / elapsed};
  velocity = between(earlier.velocity.value_or(speed), speed,
                     std::min(elapsed / to_seconds(kVelocitySpan), 1.0));
}

// The most alike pairs are taken first. An object that one result has missed keeps its id.
void Tracks::match(Result& last, Result& next) {
  const std::vector<Seen> missed = std::exchange(missed_, {});
  const std::size_t present = last.seen.size();
  const auto earlier = [&](std::size_t at) -> const Seen& {
    return at < present ? last.seen[at] : missed[at - present];
  };
  std::vector<std::tuple<double, std::size_t, std::size_t>> pairs;
  for (std::size_t to = 0; to < next.seen.size(); ++to) {
    decltype(pairs) own;
    for (std::size_t from = 0; from < present + missed.size(); ++from) {
      if (const std::optional<double> distance = earlier(from).distance(next.seen[to]))
        own.emplace_back(*distance, from, to);
    }
    const auto end =
        own.begin() + static_cast<std::ptrdiff_t>(std::min(own.size(), kMaxCandidates));
    std::ranges::nth_element(own, end);
    pairs.insert(pairs.end(), own.begin(), end);
  }
  std::ranges::sort(pairs);

  std::vector<bool> taken(present + missed.size());
  for (const auto& [distance, from, to] : pairs) {
    Seen& later = next.seen[to];
    if (taken[from] || later.velocity) continue;
    taken[from] = true;
    later.follow(earlier(from));
    if (from >= present) continue;
    later.before = last.seen[from].box;
    last.seen[from].after = later.box;
  }
  for (std::size_t from = 0; from < present; ++from) {
    if (taken[from]) continue;
    last.seen[from].after.reset();
    missed_.push_back(last.seen[from]);
  }
}

void Tracks::add(Duration time, const std::vector<Sighting>& sightings, Details details) {
  for (; !results_.empty() && results_.back().time >= time; results_.pop_back()) missed_.clear();
  Result next{time, std::nullopt, {}, std::move(details)};
  for (const Sighting& each : sightings)
    next.seen.push_back({each.kind, each.box, time, std::make_shared<Identity>(Identity{each.id})});
  if (!results_.empty()) {
    next.gap = time - results_.back().time;
    match(results_.back(), next);
  }
  results_.push_back(std::move(next));
  if (results_.size() > kMaxResults) results_.pop_front();
}

std::optional<Tracks::View> Tracks::at(Duration time, const Rule& rule, Ids& ids) {
  while (results_.size() > 1 && results_[1].time <= time) results_.pop_front();
  if (results_.empty() || results_.front().time > time) return std::nullopt;
  const Result& last = results_.front();
  const Duration gap = results_.size() > 1 ? results_[1].time - last.time : Duration::max();
  const bool interpolates = rule.interpolates && gap <= kMaxGap;
  const double share = to_seconds(time - last.time) / to_seconds(gap);
  const Result& nearest = interpolates && 2 * (time - last.time) > gap ? results_[1] : last;

  const Duration usual = rule.usual_age.value_or(std::min(last.gap.value_or(kAssumedGap), kMaxGap));
  const Duration automatic = interpolates ? kMaxGap : std::max(2 * usual, kMinMaxAge);
  if (abs(time - nearest.time) > rule.max_age.value_or(automatic)) return std::nullopt;

  View view{nearest.details, {}};
  for (const Seen& each : nearest.seen) {
    Box box = rule.predicts ? each.predicted(time) : each.box;
    if (interpolates && &nearest == &last && each.after)
      box = between(each.box, *each.after, share);
    if (&nearest != &last && each.before) box = between(*each.before, each.box, share);
    Identity& identity = *each.identity;
    if (!identity.id) identity.id = ids.issue(identity.wished);
    view.boxes.push_back({box, *identity.id});
  }
  return view;
}

std::optional<Duration> Tracks::newest() const {
  return results_.empty() ? std::nullopt : std::optional(results_.back().time);
}

std::optional<Duration> Tracks::near(Duration time, Duration tolerance) const {
  const auto found = std::ranges::lower_bound(results_, time - tolerance, {}, &Result::time);
  if (found == results_.end() || found->time > time + tolerance) return std::nullopt;
  return found->time;
}

}  // namespace jit::picture

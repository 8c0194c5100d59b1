// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/join.hpp"

#include <algorithm>
#include <ranges>

namespace jit {
namespace {

// A frame is the nearest to an instant within half a period. The excess keeps cameras that are just
// half a period apart from changing partners with their jitter.
constexpr double kAlignShare = 0.53;
constexpr Duration kMinAlignTolerance = 1ms;
// An input is lost when it has missed this many sets, or twice the longest path. The floor rides
// out a stage that has just become slow.
constexpr int kMissedSets = 3;
constexpr Duration kLeastTimeout = 1s;
// For the first frame of an input whose gate has admitted it, over a path of unknown length.
constexpr Duration kFirstFrameTimeout = 30s;

constexpr Duration kSuspiciousWait = 5s;
// As long as a gate buffers a live stream that must not be skipped.
constexpr Duration kLongestBacklog = 2s;
// As much as a stock queue holds.
constexpr std::size_t kEnoughBytes = std::size_t{10} << 20U;

bool is_empty(const JoinInput& input) { return input.waiting().empty(); }

bool waits_for_room(const JoinInput& input) {
  return input.last().feed == Feed::kLossless || input.last().feed == Feed::kBlocking;
}

bool has_live_frame(const JoinInput& input) { return input.live() && !is_empty(input); }

bool is_in_stall(const JoinInput& input, Time now) {
  return input.stalls(now) && is_empty(input) && now >= input.overdue();
}

// Zero if it has none.
UnitId gate_of(const JoinInput& input) {
  return input.last().provenance.value_or(Provenance{}).origin;
}

bool shares_gate(const JoinInputs& inputs, const JoinInput& input) {
  return std::ranges::count(inputs | std::views::values, gate_of(input), gate_of) > 1;
}

void recheck_by(Time time, Join::Step& step) {
  step.recheck = std::min(step.recheck.value_or(time), time);
}

std::optional<Time> head_instant(const JoinInput& input) {
  return is_empty(input) ? std::nullopt : input.waiting().front().instant;
}

}  // namespace

Duration supply_period(const JoinInputs& inputs, const Outlet& outlet) {
  Duration period = outlet.bottleneck_time;
  for (const JoinInput& input : inputs | std::views::values) {
    if (input.expected()) period = std::max(period, input.least_period());
  }
  return period;
}

Join::Step Join::step(Time now, const Outlet& outlet) {
  Step step;
  discard_held_up(now, step);
  discard_stale(now, outlet, step);
  while (settings.align == Align::kTimestamp && discard_unmatched(step)) {
  }
  const auto all = inputs | std::views::values;
  if (std::ranges::all_of(all, is_empty)) return step;

  const std::optional<Time> horizon = next_set_ends();
  bool missing = false;
  for (const auto& [id, input] : inputs) {
    if (input.expected() && is_empty(input) &&
        (input.live() || !horizon || input.gap_until <= horizon))
      missing |= !passes_over(id, now, outlet, step);
  }
  if (missing && !time_out(now, outlet, step)) return step;
  if (const Time paced = last_set_ + pace_of_lost(); now < paced) {
    step.recheck = paced;
  } else if (can_leave(now, outlet)) {
    last_set_ = now;
    step.set = take_set();
  } else if (outlet.prospect.first_free > now) {
    step.recheck = outlet.prospect.first_free;
  }
  return step;
}

bool Join::has_room(const JoinInput& input, const Outlet& outlet) {
  if (!waits_for_room(input)) return true;
  if (input.full()) return false;
  if (input.last().feed == Feed::kLossless) return true;
  // One slot, and room for the frames that are on the longer path meanwhile.
  const Duration period = outlet.bottleneck_time;
  const bool must_lead = (input.passive || input.matched) && period > 0ns;
  const Duration lead = input.lead + (input.matched ? period / 2 : 0ns);
  const auto ahead = must_lead ? static_cast<std::size_t>(lead / period) : 0;
  return input.waiting().size() <= ahead;
}

bool Join::has_enough(const JoinInput& input) const {
  return !input.live() && input.bytes() >= kEnoughBytes &&
         std::ranges::none_of(inputs | std::views::values, [](const JoinInput& other) {
           return !other.live() && !other.ended && is_empty(other);
         });
}

bool Join::ended() const {
  const auto all = inputs | std::views::values;
  // A camera that is lost may come back, unless it has never been there.
  return std::ranges::any_of(all, &JoinInput::ended) &&
         std::ranges::all_of(all, [](const JoinInput& input) {
           return is_empty(input) && (input.ended || (input.lost && !input.seen()));
         });
}

void Join::forgive() {
  waiting_since_.reset();
  for (JoinInput& input : inputs | std::views::values) input.awaited_since.reset();
}

bool Join::any_live() const {
  return std::ranges::any_of(inputs | std::views::values, [](const JoinInput& input) {
    return input.live() && (!input.ended || !is_empty(input));
  });
}

// Files that are joined with cameras keep their pace while all of those are lost.
Duration Join::pace_of_lost() const {
  Duration pace{};
  for (const JoinInput& input : inputs | std::views::values) {
    if (input.live() && input.expected()) return 0ns;
    if (input.live() && input.lost) pace = std::max(pace, input.source_period());
  }
  return pace;
}

Duration Join::tolerance(const JoinInput& input) const {
  if (settings.tolerance > 0ns) return settings.tolerance;
  // Gates that cannot agree on instants admit frames that are up to half their own pace apart.
  const bool disagree = input.last().feed == Feed::kBlocking && !shares_gate(inputs, input);
  const Duration period =
      disagree ? std::max(input.interval(), input.source_period()) : input.source_period();
  return std::max(scale(period, kAlignShare), kMinAlignTolerance);
}

Duration Join::timeout(const Outlet& outlet) const {
  if (settings.timeout > 0ns) return settings.timeout;
  Duration timeout = std::max(kLeastTimeout, kMissedSets * supply_period(inputs, outlet));
  for (const JoinInput& input : inputs | std::views::values) {
    if (!input.expected()) continue;
    timeout =
        std::max(timeout, input.announced && !input.seen() ? kFirstFrameTimeout : 2 * input.path());
  }
  // An earlier join falls silent for its own time-out when it loses an input.
  const auto joined = [](const JoinInput& input) { return input.last().joined; };
  return std::ranges::any_of(inputs | std::views::values, joined) ? 2 * timeout : timeout;
}

// Where nothing paces the inputs, a set is formed only when it can start, so that it is fresh and
// the inputs' slots are the stage's only ones.
bool Join::can_leave(Time now, const Outlet& outlet) const {
  const bool only_when_free =
      std::ranges::any_of(inputs | std::views::values, [](const auto& input) {
        return !is_empty(input) &&
               (input.last().feed == Feed::kBlocking || input.last().feed == Feed::kFree);
      });
  const std::optional<Time>& free = outlet.prospect.first_free;
  return outlet.has_room && (!only_when_free || (free && *free <= now));
}

// The first frames of a burst, and the last before a stall, would meet ones captured long after.
void Join::discard_held_up(Time now, Step& step) {
  Time last_arrival;
  for (const JoinInput& input : inputs | std::views::values) {
    if (has_live_frame(input)) last_arrival = std::max(last_arrival, input.last_arrival());
  }
  for (auto& [id, input] : inputs) {
    if (!input.stalls(now) || waits_for_room(input)) continue;
    const bool left_behind = last_arrival > input.overdue() + input.lead;
    for (; !is_empty(input) && (left_behind || input.waiting().front().outdated); input.pop())
      step.discards.push_back(id);
  }
}

void Join::discard_stale(Time now, const Outlet& outlet, Step& step) {
  const Duration period = supply_period(inputs, outlet);
  const bool stage_busy = !can_leave(now, outlet);
  // Frames that all the others have passed are of no use while the stage is busy.
  std::optional<Time> reached;
  for (const JoinInput& input : inputs | std::views::values) {
    if (!input.expected() || !input.live() || is_in_stall(input, now)) continue;
    const Time newest =
        is_empty(input) ? Time::min() : input.waiting().back().instant.value_or(now);
    reached = std::min(reached.value_or(newest), newest);
  }

  for (auto& [id, input] : inputs) {
    if (waits_for_room(input)) continue;
    const auto stale = [&, &input = input] {
      if (input.full()) return true;
      if (input.last().continuous) return now - input.waiting().front().arrived > kLongestBacklog;
      if (settings.align == Align::kTimestamp) {
        const std::optional<Time> next = input.waiting()[1].instant;
        return stage_busy && (!next || !reached || *next - tolerance(input) <= *reached);
      }
      // Frames that were asked to come early have their sets to wait for.
      const bool asked = input.last().feed == Feed::kPaced && !input.passive;
      return !asked || now - input.waiting().front().arrived > input.lead + period;
    };
    for (; input.waiting().size() > 1 && stale(); input.pop()) step.discards.push_back(id);
  }
}

// Discards live frames that are too old for the newest at the head of any input.
bool Join::discard_unmatched(Step& step) {
  std::optional<Time> newest;
  for (const JoinInput& input : inputs | std::views::values) {
    if (input.live()) newest = std::max(newest, head_instant(input));
  }
  const std::size_t before = step.discards.size();
  for (auto& [id, input] : inputs) {
    const std::optional<Time> head = head_instant(input);
    if (!input.live() || !head || !newest) continue;
    const std::optional<Time> next =
        input.waiting().size() > 1 ? input.waiting()[1].instant : std::nullopt;
    const bool bettered = next && abs(*next - *newest) < *newest - *head;
    if (bettered || *newest - *head > tolerance(input)) {
      input.pop();
      step.discards.push_back(id);
    }
  }
  return step.discards.size() > before;
}

// True if the set is to leave without that empty input, since its camera seems to be in a stall.
bool Join::passes_over(unsigned id, Time now, const Outlet& outlet, Step& step) {
  JoinInput& input = inputs.at(id);
  const auto all = inputs | std::views::values;
  const auto same_camera = [gate = gate_of(input)](const JoinInput& other) {
    return gate != 0 && gate_of(other) == gate && !is_empty(other);
  };
  // A file loses nothing by waiting, and a camera that has reached another input has not stalled.
  if (outlet.paused || std::ranges::none_of(all, has_live_frame) ||
      std::ranges::any_of(all, same_camera))
    return false;
  const Time wanted = outlet.prospect.wanted;
  input.awaited_since = wanted > now ? wanted : std::min(input.awaited_since.value_or(now), now);
  if (!input.stalls(now) || settings.timeout > 0ns || settings.partial == Partial::kDrop)
    return false;

  // A gate that skips frames answers up to a period after the others. If every set left before
  // that, it would be asked for the next set each time, and never rejoin.
  const Duration period = input.source_period();
  const Duration grace = std::clamp(input.interval() - period, 0ns, period);
  if (const Time limit = std::max(input.overdue(), *input.awaited_since + grace); now < limit) {
    recheck_by(limit, step);
    return false;
  }
  input.stalled = true;
  input.lost = now >= input.overdue() + timeout(outlet);
  if (input.lost) step.lost.push_back(id);
  return true;
}

// True if the set is to leave without those that are missing.
bool Join::time_out(Time now, const Outlet& outlet, Step& step) {
  if (outlet.paused) return false;
  if (!any_live() && settings.timeout == 0ns) {
    if (std::ranges::none_of(inputs | std::views::values, &JoinInput::full)) return false;
    waiting_since_ = waiting_since_.value_or(now);
    step.stuck = now >= *waiting_since_ + kSuspiciousWait;
    if (!step.stuck) step.recheck = *waiting_since_ + kSuspiciousWait;
    return false;
  }
  // No input is late before the stage wants the set.
  const Time wanted = outlet.prospect.wanted;
  waiting_since_ = std::max(waiting_since_.value_or(now), std::min(wanted, now));
  const Duration limit = timeout(outlet);
  if (now < *waiting_since_ + limit) {
    recheck_by(*waiting_since_ + limit, step);
    return false;
  }
  for (auto& [id, input] : inputs) {
    if (!input.expected() || !is_empty(input) ||
        (input.seen() && now - input.last_arrival() < limit)) {
      continue;
    }
    input.lost = true;
    step.lost.push_back(id);
  }
  return true;
}

// The latest instant that matches the earliest frame of a file that waits.
std::optional<Time> Join::next_set_ends() const {
  std::optional<Time> earliest;
  Duration reach{};
  for (const JoinInput& input : inputs | std::views::values) {
    const std::optional<Time> head = head_instant(input);
    if (head && !input.live() && (!earliest || *head < *earliest)) {
      earliest = head;
      reach = tolerance(input);
    }
  }
  return earliest ? std::optional(*earliest + reach) : std::nullopt;
}

Join::Set Join::take_set() {
  forgive();
  // Live inputs have been matched by now. Of files, the earliest frames go first, even alone.
  const std::optional<Time> horizon =
      settings.align == Align::kTimestamp ? next_set_ends() : std::nullopt;
  Set set;
  for (auto& [id, input] : inputs) {
    if (is_empty(input) || (horizon && !input.live() && head_instant(input) > horizon)) continue;
    set.members.push_back(id);
    input.pop();
  }
  set.complete = set.members.size() == inputs.size();
  return set;
}

}  // namespace jit

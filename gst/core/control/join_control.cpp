// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/join_control.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace jit {
namespace {

// Inputs that wait for one another would each add their jitter to the other's, and lose rate. So
// the others are expected a little sooner than their period says.
constexpr double kExpectedShare = 0.98;
// An input that has not been heard from yet keeps the others at one frame in flight for this long.
constexpr Duration kUnknownPath = 1s;

std::optional<Provenance> provenance(const JoinInput& input) {
  return input.expected() ? input.last().provenance : std::nullopt;
}

std::int64_t count(const JoinInput& input) { return std::ssize(input.waiting()); }

// The two latest of some inputs' times, so that each can ask for the latest of the others.
class Latest {
 public:
  void add(unsigned id, Time time) {
    second_ = std::max(second_, std::min(first_, std::optional(time)));
    if (time > first_) {
      first_ = time;
      first_id_ = id;
    }
  }
  [[nodiscard]] std::optional<Time> without(unsigned id) const {
    return id == first_id_ ? second_ : first_;
  }

 private:
  std::optional<Time> first_;
  std::optional<Time> second_;
  unsigned first_id_ = 0;
};

// When each input will have, or had, its frame for the next set.
Latest readiness(const Join& join, Time now, Duration supply) {
  Latest ready;
  for (const auto& [id, input] : join.inputs) {
    if (!input.expected() || input.passive) continue;
    if (!input.seen()) {
      ready.add(id, now + kUnknownPath);
    } else {
      // Frames of one instant reach the join apart by their leads.
      const Duration lead = join.settings.align == Align::kTimestamp ? input.lead : 0ns;
      ready.add(id, input.last_arrival() + lead + supply * (1 - count(input)));
    }
  }
  return ready;
}

}  // namespace

std::optional<Duration> least_to_go(const Join& join) {
  std::optional<Duration> least;
  for (const JoinInput& input : join.inputs | std::views::values) {
    const std::optional<Duration> to_go = input.to_go();
    if (input.expected() && to_go) least = std::min(least.value_or(*to_go), *to_go);
  }
  return least;
}

void assign_leads(Join& join) {
  std::map<UnitId, const JoinInput*> longest_of_gate;
  Duration longest_path{};
  const std::optional<Duration> least = least_to_go(join);
  for (const JoinInput& input : join.inputs | std::views::values) {
    if (input.expected()) longest_path = std::max(longest_path, input.path());
    if (const std::optional<Provenance> from = provenance(input)) {
      const JoinInput*& longest = longest_of_gate[from->origin];
      if (longest == nullptr || input.path() > longest->path()) longest = &input;
    }
  }

  for (JoinInput& input : join.inputs | std::views::values) {
    const std::optional<Provenance> from = provenance(input);
    const JoinInput* longest = from ? longest_of_gate[from->origin] : &input;
    input.passive = longest != &input;
    input.matched = !input.passive && join.settings.align == Align::kTimestamp;
    if (input.passive) {
      input.lead = longest->path() - input.path();
    } else if (join.settings.align == Align::kTimestamp) {
      input.lead = non_negative(longest_path - input.path());
    } else {
      input.lead = from && least ? input.to_go().value_or(*least) - *least : 0ns;
    }
  }
}

Syncs forecasts(Join& join, Time now, const Outlet& outlet, std::optional<unsigned> arrived) {
  const Prospect& stage = outlet.prospect;
  const Duration supply = scale(supply_period(join.inputs, outlet), kExpectedShare);

  const Latest ready = readiness(join, now, supply);

  Syncs syncs;
  const bool aligned = stage.aligned || aligns_gates(join);
  for (auto& [id, input] : join.inputs) {
    if (!input.last().forecasts) continue;
    const auto waiting = static_cast<std::uint32_t>(count(input));
    Wish wish{now, 0ns, stage.delay, stage.frames + waiting, aligned};
    if (!input.passive) {
      wish.wanted = stage.wanted + stage.period * waiting;
      wish.period = stage.period;
      if (const std::optional<Time> others = ready.without(id)) {
        wish.period = std::max(wish.period, supply);
        const Time next_set = waiting > 0 ? std::max(*others, now) : *others;
        wish.wanted = std::max(wish.wanted, next_set + wish.period * waiting);
      }
      wish.wanted -= input.lead;
    }
    using Occasion = Forecaster::Occasion;
    const Occasion occasion = id == arrived ? Occasion::kArrival : Occasion::kHearsay;
    if (const auto sync = input.forecaster.forecast(now, wish, occasion))
      syncs.emplace_back(id, *sync);
  }
  return syncs;
}

std::optional<Sync> report_congestion(JoinInput& input, const Outlet& outlet) {
  const Prospect& stage = outlet.prospect;
  // A frame that comes while a quick stage still works on the last set is a whole set ahead of the
  // others. It finds its slot empty, yet stays in it for most of the bottleneck's time.
  const bool ahead = !input.passive && !input.matched && stage.frames > 0 &&
                     2 * stage.cost < outlet.bottleneck_time;
  if (!ahead && Join::has_room(input, outlet)) return std::nullopt;
  // Frames that wait for the longer path are on their way, as if that path's work were theirs.
  const Duration delay = stage.cost + (input.passive || input.matched ? input.lead : 0ns);
  return input.forecaster.congestion(std::max(outlet.bottleneck_time, stage.cost), delay,
                                     stage.frames + static_cast<std::uint32_t>(count(input)));
}

Syncs relay_congestion(Join& join, const Sync& congestion) {
  Syncs syncs;
  for (auto& [id, input] : join.inputs) {
    if (input.passive) continue;
    if (const auto sync = input.forecaster.relay(congestion, 0ns, count(input))) {
      syncs.emplace_back(id, *sync);
    }
  }
  return syncs;
}

bool aligns_gates(const Join& join) {
  return join.settings.align == Align::kTimestamp &&
         std::ranges::count_if(join.inputs | std::views::values, [](const JoinInput& input) {
           return input.last().feed == Feed::kPaced && !input.passive && !input.ended;
         }) > 1;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/overload.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace jit {
namespace {

// Reports are averaged over about this many.
constexpr int kMemory = 4;
// A stage that has not reported for this many frames is no longer fed, and a gate that is silent
// for this long past its stream's work has lost its camera.
constexpr std::uint64_t kMostSilentFrames = 256;
constexpr Duration kLongestSilence = 2s;
// A stream that sleeps keeps its seat, so it may do that for only this share of its work.
constexpr double kMostSleepShare = 0.1;
// A stream begins to take turns when it wants this many times its share, and stops below its share.
constexpr double kLeastExcess = 1.1;

// Turns are judged on this much work, once the frames from before them are done.
constexpr Duration kSettling = 1s;
constexpr Duration kTrialWork = 3s;
// Seated threads that are slowed by this share have rivals, such as another program. The system
// serves each thread alike, so with fewer threads the streams would get less.
constexpr double kMostQueuingShare = 0.4;
// Work that grows by this factor when it has a processor to itself is a busy wait for a device.
constexpr double kMostGrowth = 1.25;
// Each trial that fails doubles the time until the next.
constexpr Duration kShortestRest = 10s;
constexpr Duration kLongestRest = 320s;

}  // namespace

void Overload::describe(Time now, UnitId gate, const Supply& supply) {
  Stream& stream = streams_[gate];
  stream.supply = supply;
  stream.heard = now;
}

void Overload::note_frame(Time now, UnitId gate) {
  if (const auto found = streams_.find(gate); found != streams_.end()) found->second.heard = now;
}

void Overload::report(Time now, UnitId gate, StageId id, const Usage& usage) {
  const auto found = streams_.find(gate);
  if (found == streams_.end()) return;
  Stream& stream = found->second;
  const auto [entry, is_new] = stream.stages.try_emplace(id);
  Stage& stage = entry->second;
  const auto per_frame = [&](Duration total) {
    return non_negative(total) / static_cast<std::int64_t>(usage.frames);
  };
  const auto average = [&, memory = is_new ? 1 : kMemory](Duration& mean, Duration total) {
    mean += (per_frame(total) - mean) / memory;
  };
  average(stage.computing, std::min(usage.computing, usage.working));
  // Now and then a thread sleeps on a lock whose holder waits for a processor. So sleep that is no
  // longer than such waits counts only as far as it recurs.
  const Duration slept = usage.working - usage.computing - usage.queuing;
  average(stage.sleep_past_queuing, slept - usage.queuing);
  const Duration recurring = std::min(stage.last_sleep, per_frame(slept));
  stage.last_sleep = per_frame(slept);
  stage.sleeping = std::max(stage.sleep_past_queuing, recurring);
  stage.admitted = stream.supply.admitted;
  if (stream.turn == 0ns) {
    stage.computing_when_free = stage.computing;
  } else if (usage.since >= trial_.begins) {
    judge(now, stage, usage);
  }
  if (now >= next_review_) review(now);
}

void Overload::forget(UnitId gate, StageId stage) {
  if (const auto found = streams_.find(gate); found != streams_.end())
    found->second.stages.erase(stage);
}

void Overload::leave(UnitId gate) {
  streams_.erase(gate);
  if (streams_.empty()) *this = {};
}

Duration Overload::turn(UnitId gate) const {
  const auto found = streams_.find(gate);
  return found != streams_.end() ? found->second.turn : 0ns;
}

void Overload::judge(Time now, const Stage& stage, const Usage& usage) {
  trial_.computing += usage.computing;
  // The wait for a processor before a frame begins is not part of its work.
  trial_.queuing += std::min(usage.queuing, non_negative(usage.working - usage.computing));
  trial_.expected += stage.computing_when_free
                         ? bounded(*stage.computing_when_free, static_cast<double>(usage.frames))
                         : usage.computing;
  if (trial_.computing < kTrialWork) return;
  const Trial trial = std::exchange(trial_, {trial_.begins, false});
  if (trial.queuing <= scale(trial.computing, kMostQueuingShare) &&
      (!trial.first || trial.computing <= scale(trial.expected, kMostGrowth))) {
    rest_ = 0ns;
    return;
  }
  rest_ = std::clamp(2 * rest_, kShortestRest, kLongestRest);
  rests_until_ = now + rest_;
  next_review_ = now;
}

std::optional<Overload::Need> Overload::need_of(Time now, UnitId gate, Stream& stream) {
  std::erase_if(stream.stages, [&](const auto& each) {
    return stream.supply.admitted > each.second.admitted + kMostSilentFrames;
  });
  Need need{gate, stream.supply.weight};
  Duration sleeping{};
  Duration period = stream.supply.period;
  for (const auto& [id, stage] : stream.stages) {
    need.frame += stage.computing;
    sleeping += stage.sleeping;
    period = std::max(period, stage.computing + stage.sleeping);
  }
  if (need.frame == 0ns || now - stream.heard > kLongestSilence + std::max(period, stream.turn))
    return std::nullopt;
  need.processors = to_seconds(need.frame) / to_seconds(period);
  need.computes = stream.supply.can_wait && sleeping <= scale(need.frame, kMostSleepShare);
  return need;
}

// The streams that need the least get all of it, and the others share the rest by weight.
std::map<UnitId, Duration> Overload::find_turns(Time now) {
  std::vector<Need> needs;
  double weights = 0;
  for (auto& [gate, stream] : streams_) {
    const std::optional<Need> need = need_of(now, gate, stream);
    if (!need) continue;
    needs.push_back(*need);
    weights += need->weight;
  }
  std::ranges::sort(needs, {}, [](const Need& need) { return need.processors / need.weight; });

  std::map<UnitId, Duration> turns;
  auto left = static_cast<double>(processors_);
  Duration longest{};
  for (const Need& need : needs) {
    const double share = std::min(need.processors, left * need.weight / weights);
    left -= share;
    weights -= need.weight;
    if (!need.computes || need.processors <= share * (turn(need.gate) > 0ns ? 1 : kLeastExcess))
      continue;
    turns[need.gate] = bounded(need.frame, 1 / share);
    longest = std::max(longest, need.frame);
  }
  // No frame is interrupted, so a stream of short ones would lose its share in waiting for a seat.
  std::erase_if(turns, [&](const auto& each) {
    return each.second * static_cast<std::int64_t>(processors_) < longest;
  });
  if (turns.size() < 2) turns.clear();
  return turns;
}

void Overload::review(Time now) {
  next_review_ = now + kReportInterval;
  std::map<UnitId, Duration> turns;
  if (now >= rests_until_) turns = find_turns(now);
  crowded_ = !turns.empty();
  for (auto& [gate, stream] : streams_) {
    const Duration turn = turns[gate];
    if (stream.turn == 0ns && turn > 0ns)
      trial_ = {std::max(trial_.begins, now + std::max(kSettling, turn))};
    stream.turn = turn;
  }
}

}  // namespace jit

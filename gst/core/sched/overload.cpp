// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/overload.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace jit {
namespace {

constexpr int kReportsAveraged = 4;
// A stage that has not reported for this many frames is no longer fed, and a gate that is silent
// for this long past its stream's work has lost its camera.
constexpr std::uint64_t kMaxSilentFrames = 256;
constexpr Duration kMaxSilence = 2s;
// A stream that sleeps keeps its place, so it may do that for only this share of its work.
constexpr double kMaxSleepShare = 0.1;
// A stream begins to take turns when it wants this many times its share, and stops below its share.
constexpr double kMinExcess = 1.1;

// A stream's stages may compete once they want more than this many processors together.
constexpr double kMinRunnable = 1.02;
// The slowest of them is taken for the bottleneck if their times are within this factor.
constexpr double kPaceRatio = 1.5;

// Turns are judged on this much work, once the frames from before them are done.
constexpr Duration kSettling = 1s;
constexpr Duration kTrialWork = 3s;
// Threads with a place that are slowed by this share have rivals, such as another program. Linux
// serves each thread alike, so with fewer threads the streams would get less.
constexpr double kMaxQueuingShare = 0.4;
// Work that grows by this factor when it has a processor to itself is a busy wait for a device.
constexpr double kMaxGrowth = 1.25;
// Each trial that fails doubles the time until the next.
constexpr Duration kMinRest = 10s;
constexpr Duration kMaxRest = 320s;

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
  const auto average = [&, memory = is_new ? 1 : kReportsAveraged](Duration& mean, Duration total) {
    mean += (per_frame(total) - mean) / memory;
  };
  average(stage.working, usage.working);
  average(stage.computing, std::min(usage.computing, usage.working));
  average(stage.queuing, std::min(usage.queuing, usage.working - usage.computing));
  // Now and then a thread sleeps on a lock whose holder waits for a processor. So sleep that is no
  // longer than such waits counts only as far as it recurs.
  const Duration slept = usage.working - usage.computing - usage.queuing;
  average(stage.sleep_past_queuing, slept - usage.queuing);
  const Duration recurring = std::min(stage.last_sleep, per_frame(slept));
  stage.last_sleep = per_frame(slept);
  stage.sleeping = std::max(stage.sleep_past_queuing, recurring);
  stage.admitted = stream.supply.admitted;
  if (!shares_.contains(gate)) {
    stage.computing_when_free = stage.computing;
  } else if (usage.since >= trial_.begins) {
    judge(now, stage, usage);
  }
  if (now >= next_review_) review(now);
}

void Overload::forget(UnitId gate, StageId stage) {
  if (const auto found = streams_.find(gate); found != streams_.end()) {
    found->second.stages.erase(stage);
    found->second.overlap.forget(stage);
  }
}

void Overload::leave(UnitId gate) {
  streams_.erase(gate);
  shares_.erase(gate);
  if (streams_.empty()) *this = {};
}

std::optional<Overload::Share> Overload::share(UnitId gate) const {
  const auto found = shares_.find(gate);
  return found != shares_.end() ? std::optional(found->second) : std::nullopt;
}

Overlap* Overload::overlap(UnitId gate) {
  const auto found = streams_.find(gate);
  return found != streams_.end() && found->second.overlap.measuring() ? &found->second.overlap
                                                                      : nullptr;
}

void Overload::review_overlap(Time now, Stream& stream) const {
  Duration working{};
  Duration runnable{};
  Duration slowest{};
  StageId slowest_stage = nullptr;
  for (const auto& [id, stage] : stream.stages) {
    working += stage.working;
    runnable += stage.computing + stage.queuing;
    if (stage.working > slowest) slowest_stage = id;
    slowest = std::max(slowest, stage.working);
  }
  // Stages that keep up with their camera are given every frame. A limit must also not tie the gate
  // to a slow stage behind a leaky one, nor act where the bottleneck is in another process.
  const Duration pace = stream.supply.bottleneck;
  const bool paces = pace > stream.supply.period && slowest < scale(pace, kPaceRatio) &&
                     pace < scale(slowest, kPaceRatio);
  if (paces && runnable > scale(slowest, kMinRunnable)) {
    stream.overlap.suspect(now, to_seconds(working) / to_seconds(slowest), processors_);
  } else {
    stream.overlap.relax();
  }
  stream.overlap.set_work(working, slowest, slowest_stage);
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
  if (trial.queuing <= scale(trial.computing, kMaxQueuingShare) &&
      (!trial.first || trial.computing <= scale(trial.expected, kMaxGrowth))) {
    rest_ = 0ns;
    return;
  }
  rest_ = std::clamp(2 * rest_, kMinRest, kMaxRest);
  rests_until_ = now + rest_;
  next_review_ = now;
}

std::optional<Overload::Need> Overload::need_of(Time now, UnitId gate, Stream& stream) const {
  std::erase_if(stream.stages, [&](const auto& each) {
    return stream.supply.admitted > each.second.admitted + kMaxSilentFrames;
  });
  Need need{gate, stream.supply.weight};
  Duration sleeping{};
  Duration working{};
  Duration period = stream.supply.period;
  for (const auto& [id, stage] : stream.stages) {
    need.frame += stage.computing;
    sleeping += stage.sleeping;
    working += stage.working;
    period = std::max(period, stage.computing + stage.sleeping);
  }
  const Duration gap = std::max({period, working, share(gate).value_or(Share{}).period});
  if (need.frame == 0ns || now - stream.heard > kMaxSilence + gap) return std::nullopt;
  need.processors = to_seconds(need.frame) / to_seconds(period);
  need.computes = stream.supply.can_wait && sleeping <= scale(need.frame, kMaxSleepShare);
  return need;
}

// The streams that need the least get all of it, and the others share the rest by weight.
std::map<UnitId, Overload::Share> Overload::find_shares(Time now) {
  std::vector<Need> needs;
  double weights = 0;
  for (auto& [gate, stream] : streams_) {
    const std::optional<Need> need = need_of(now, gate, stream);
    if (!need) continue;
    needs.push_back(*need);
    weights += need->weight;
  }
  std::ranges::sort(needs, {}, [](const Need& need) { return need.processors / need.weight; });

  std::map<UnitId, Share> shares;
  auto left = static_cast<double>(processors_);
  Duration longest{};
  for (const Need& need : needs) {
    const double part = std::min(need.processors, left * need.weight / weights);
    left -= part;
    weights -= need.weight;
    if (!need.computes || need.processors <= part * (share(need.gate) ? 1 : kMinExcess)) continue;
    shares[need.gate] = {need.frame, bounded(need.frame, 1 / part)};
    longest = std::max(longest, need.frame);
  }
  // No frame is interrupted, so a stream of short ones would lose its share in waiting for a place.
  std::erase_if(shares, [&](const auto& each) {
    return each.second.period * static_cast<std::int64_t>(processors_) < longest;
  });
  if (shares.size() < 2) shares.clear();
  return shares;
}

void Overload::review(Time now) {
  next_review_ = now + kReportInterval;
  std::map<UnitId, Share> shares;
  if (now >= rests_until_) shares = find_shares(now);
  for (const auto& [gate, its] : shares) {
    if (!shares_.contains(gate))
      trial_ = {std::max(trial_.begins, now + std::max(kSettling, its.period))};
  }
  shares_ = std::move(shares);
  overlapping_ = false;
  for (auto& [gate, stream] : streams_) {
    if (stream.supply.can_wait && !shares_.contains(gate)) {
      review_overlap(now, stream);
    } else {
      stream.overlap = {};
    }
    overlapping_ |= stream.overlap.measuring();
  }
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/turns.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/core/sched/crowd.hpp"
#include "gst/core/sched/scheduler.hpp"
#include "gst/runtime/exec/processors.hpp"

namespace jit {
namespace {

// A report takes some system calls, so it waits until the stage has done this much.
constexpr Duration kLeastReportedWork = 20ms;

}  // namespace

struct SharedCrowd {
  static SharedCrowd& get() {
    // Never destroyed, since a program may exit while its pipelines run.
    static auto* const shared = new SharedCrowd;
    return *shared;
  }

  /// Needs the lock. Call it after any change.
  void call_next(Time now, const Turns* caller = nullptr) {
    if (const bool is = crowd.overload().crowded(); crowded.exchange(is) != is)
      GST_CAT_INFO(sched_log(), is ? "cameras take turns" : "cameras run free");
    const std::optional<UnitId> next = crowd.next(now);
    if (next && gates.at(*next) != caller) gates.at(*next)->alarm_.set(now);
  }

  std::atomic<bool> crowded = false;  ///< A hint, which spares frames the lock.
  std::mutex mutex;
  Crowd crowd;
  std::map<UnitId, Turns*> gates;
};

bool Turns::may_admit(Time now, Time captured) {
  SharedCrowd& shared = SharedCrowd::get();
  if (!gate_ || !shared.crowded) return true;
  const std::scoped_lock lock(shared.mutex);
  waits_ = true;
  const bool may = shared.crowd.may_admit(now, *gate_, captured);
  shared.call_next(now, this);
  return may;
}

void Turns::withdraw(Time now) {
  if (!std::exchange(waits_, false) || !gate_) return;
  SharedCrowd& shared = SharedCrowd::get();
  const std::scoped_lock lock(shared.mutex);
  shared.crowd.withdraw(*gate_);
  shared.call_next(now);
}

Duration Turns::admitted(Time now, UnitId gate, const Overload::Supply& supply) {
  SharedCrowd& shared = SharedCrowd::get();
  if (gate_ && !shared.crowded && now - described_ < Overload::kReportInterval) return 0ns;
  const std::scoped_lock lock(shared.mutex);
  Overload& overload = shared.crowd.overload();
  if (shared.gates.empty()) overload.set_processors(usable_processors());
  gate_ = gate;
  described_ = now;
  shared.gates[gate] = this;
  overload.describe(now, gate, supply);
  shared.crowd.admitted(gate);
  return overload.turn(gate);
}

void Turns::leave() {
  const std::optional<UnitId> gate = std::exchange(gate_, std::nullopt);
  if (!gate) return;
  SharedCrowd& shared = SharedCrowd::get();
  const std::scoped_lock lock(shared.mutex);
  shared.crowd.leave(*gate);
  shared.gates.erase(*gate);
  alarm_.cancel();
  shared.call_next(now());
}

void Seat::sit(Time now, const Estimator& cost) {
  if (!gate_) return;
  SharedCrowd& shared = SharedCrowd::get();
  if (!shared.crowded) return;
  const std::scoped_lock lock(shared.mutex);
  if (shared.crowd.overload().turn(*gate_) == 0ns) return;
  seated_ = true;
  shared.crowd.sit(this, now + Scheduler::patience(cost));
}

void Seat::stand() {
  if (!std::exchange(seated_, false)) return;
  SharedCrowd& shared = SharedCrowd::get();
  const std::scoped_lock lock(shared.mutex);
  shared.crowd.stand(this);
  shared.call_next(now());
}

void Seat::count(Time now, const Done& done) {
  const auto [gate, frame, working, typical, alone] = done;
  if (gate != gate_) {
    leave();
    gate_ = gate;
    // The more cameras there are, the longer each frame takes, so none is left unmeasured.
    begin_span(now, frame, alone && working >= kLeastReportedWork);
    return;
  }
  if (!typical) return;
  working_ += working;
  if (now - since_ < Overload::kReportInterval || working_ < kLeastReportedWork ||
      frame <= first_frame_)
    return;
  Overload::Usage usage{since_, frame - first_frame_, working_};
  const std::optional<ThreadUsage> before = usage_;
  begin_span(now, frame, alone);
  if (usage_ && !before) return;
  if (usage_ && before && usage_->thread == before->thread) {
    usage.computing = usage_->computing - before->computing;
    usage.queuing = usage_->queuing - before->queuing;
  }
  GST_CAT_LOG(sched_log(),
              "%" G_GUINT64_FORMAT " frames of gate %" G_GINT64_MODIFIER
              "x took %.4f s: computing %.4f, queuing %.4f",
              usage.frames, gate, to_seconds(usage.working), to_seconds(usage.computing),
              to_seconds(usage.queuing));
  SharedCrowd& shared = SharedCrowd::get();
  const std::scoped_lock lock(shared.mutex);
  shared.crowd.overload().report(now, gate, this, usage);
  shared.call_next(now);
}

void Seat::begin_span(Time now, std::uint64_t frame, bool alone) {
  since_ = now;
  first_frame_ = frame;
  working_ = 0ns;
  usage_ = alone ? thread_usage() : std::nullopt;
}

void Seat::leave() {
  stand();
  const std::optional<UnitId> gate = std::exchange(gate_, std::nullopt);
  if (!gate) return;
  SharedCrowd& shared = SharedCrowd::get();
  const std::scoped_lock lock(shared.mutex);
  shared.crowd.overload().forget(*gate, this);
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/turns.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "gst/base/log.hpp"

namespace jit {
namespace {

// A report takes some system calls, so it waits until the stage has done this much.
constexpr Duration kMinReportedWork = 20ms;

}  // namespace

struct Processors {
  static Processors& get() {
    // Never destroyed, since a program may exit while its pipelines run.
    static auto* const shared = new Processors;
    return *shared;
  }

  /// Needs the lock. Call it after any change.
  void wake_next(Time now, const Turns* caller = nullptr) {
    if (const bool is = overload.crowded(); crowded.exchange(is) != is) {
      GST_CAT_INFO(sched_log(), "cameras %s%s", is ? "take turns" : "run free",
                   overload.rests_until() > now ? ", since turns have cost rate" : "");
    }
    active = overload.active();
    auto* next = static_cast<Turns*>(scheduler.next(now));
    if (next != nullptr && next != caller) next->alarm_.set(now);
  }

  /// Needs the lock. The gate's window has moved.
  void wake(Time now, UnitId gate) {
    if (const auto found = gates.find(gate); found != gates.end()) found->second->alarm_.set(now);
  }

  /// Frames of a machine that keeps up read only these, and so share no lock with other pipelines.
  std::atomic<bool> crowded = false;
  std::atomic<bool> active = false;
  std::mutex mutex;
  std::map<UnitId, Turns*> gates;
  Overload overload;
  Scheduler scheduler;
};

bool Turns::may_admit(Time now, Time captured) {
  Processors& shared = Processors::get();
  if (!gate_ || !shared.crowded) return true;
  const std::scoped_lock lock(shared.mutex);
  shared.overload.note_frame(now, *gate_);
  const std::optional<Overload::Share> share = shared.overload.share(*gate_);
  if (!share) return true;
  if (const std::size_t hung = shared.scheduler.review(now).size(); hung > 0)
    GST_CAT_INFO(sched_log(), "%zu stages have hung, and lose their places", hung);
  asked_ = true;
  const bool waited = queued();
  const bool may = shared.scheduler.may_admit(*this, captured, share->work, now);
  if (may) {
    GST_CAT_DEBUG_OBJECT(sched_log(), subject_, "has its turn, for %.4f s of work in %.4f s",
                         to_seconds(share->work), to_seconds(share->period));
  } else if (!waited) {
    GST_CAT_DEBUG_OBJECT(sched_log(), subject_, "waits for a turn: %zu gates for %zu free places",
                         shared.scheduler.ready(), shared.scheduler.free_places());
  }
  shared.wake_next(now, this);
  return may;
}

std::optional<Window> Turns::window() const {
  Processors& shared = Processors::get();
  std::optional<Window> window;
  if (gate_ && shared.active) {
    const std::scoped_lock lock(shared.mutex);
    if (const Overlap* overlap = shared.overload.overlap(*gate_)) window = overlap->window();
  }
  return window;
}

void Turns::withdraw(Time now) {
  if (!std::exchange(asked_, false)) return;
  Processors& shared = Processors::get();
  const std::scoped_lock lock(shared.mutex);
  if (queued()) GST_CAT_DEBUG_OBJECT(sched_log(), subject_, "waits no more");
  shared.scheduler.forget(*this, now);
  shared.wake_next(now);
}

Duration Turns::admitted(Time now, UnitId gate, const Overload::Supply& supply) {
  Processors& shared = Processors::get();
  if (gate_ && !shared.active && now - described_ < Overload::kReportInterval) return 0ns;
  const std::size_t processors = gate_ ? 0 : usable_processors();
  gate_ = gate;
  described_ = now;
  const std::scoped_lock lock(shared.mutex);
  if (processors > 0) {
    GST_CAT_INFO_OBJECT(sched_log(), subject_, "is gate %" G_GINT64_MODIFIER "x, on %zu processors",
                        gate, processors);
    shared.gates[gate] = this;
    shared.overload.set_processors(processors);
    shared.scheduler.set_places(processors);
  }
  shared.overload.describe(now, gate, supply);
  shared.scheduler.set_weight(*this, supply.weight);
  if (const Overlap* overlap = shared.overload.overlap(gate))
    return overlap->window().value_or(Window{}).period;
  return shared.overload.share(gate).value_or(Overload::Share{}).period;
}

void Turns::leave() {
  withdraw(now());
  const std::optional<UnitId> gate = std::exchange(gate_, std::nullopt);
  if (!gate) return;
  Processors& shared = Processors::get();
  const std::scoped_lock lock(shared.mutex);
  shared.overload.leave(*gate);
  shared.gates.erase(*gate);
  alarm_.cancel();
  shared.wake_next(now());
}

void Place::occupy(Time now, const Estimator& cost) {
  Processors& shared = Processors::get();
  if (!gate_ || !shared.active) return;
  const std::scoped_lock lock(shared.mutex);
  if (Overlap* overlap = shared.overload.overlap(*gate_)) {
    occupied_ = true;
    overlap->occupy(this, now + cost.mean());
  } else if (shared.overload.share(*gate_)) {
    occupied_ = true;
    shared.scheduler.occupy(task_, cost, now);
  }
}

void Place::vacate() {
  if (!std::exchange(occupied_, false)) return;
  Processors& shared = Processors::get();
  const std::scoped_lock lock(shared.mutex);
  const Time time = now();
  const UnitId gate = gate_.value_or(0);
  shared.scheduler.vacate(task_);
  if (Overlap* overlap = shared.overload.overlap(gate);
      overlap != nullptr && overlap->vacate(time, this))
    shared.wake(time, gate);
  shared.wake_next(time);
}

void Place::score(Time now, const Done& done) const {
  Processors& shared = Processors::get();
  if (!shared.active) return;
  const std::scoped_lock lock(shared.mutex);
  Overlap* overlap = shared.overload.overlap(done.gate);
  if (overlap == nullptr) return;
  const std::optional<double> before = overlap->limit();
  overlap->result(now, this, done.captured);
  if (overlap->limit() == before) return;
  GST_CAT_INFO(sched_log(), "gate %" G_GINT64_MODIFIER "x lets %g stages work at once (0 = all)",
               done.gate, overlap->limit().value_or(0));
  shared.wake(now, done.gate);
}

void Place::count(Time now, const Done& done) {
  const auto [gate, frame, captured, working, typical, alone] = done;
  if (gate != gate_) {
    leave();
    gate_ = gate;
    // The more cameras there are, the longer each frame takes, so none is left unmeasured.
    begin_span(now, frame, alone && working >= kMinReportedWork);
    return;
  }
  if (!typical) return;
  score(now, done);
  working_ += working;
  if (now - since_ < Overload::kReportInterval || working_ < kMinReportedWork ||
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
  Processors& shared = Processors::get();
  const std::scoped_lock lock(shared.mutex);
  shared.overload.report(now, gate, this, usage);
  shared.wake_next(now);
}

void Place::begin_span(Time now, std::uint64_t frame, bool alone) {
  since_ = now;
  first_frame_ = frame;
  working_ = 0ns;
  usage_ = alone ? thread_usage() : std::nullopt;
}

void Place::leave() {
  vacate();
  const std::optional<UnitId> gate = std::exchange(gate_, std::nullopt);
  if (!gate) return;
  Processors& shared = Processors::get();
  const std::scoped_lock lock(shared.mutex);
  shared.overload.forget(*gate, this);
}

}  // namespace jit

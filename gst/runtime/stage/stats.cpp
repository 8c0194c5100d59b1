// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stats.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/metrics/metrics.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {
namespace {

// Unasked messages must not fill the bus of an application that never reads it.
constexpr Duration kCheckInterval = 1s;
// A stage that has stopped limiting the source is clearly faster than it, not just about as fast.
constexpr double kReliefShare = 0.8;
// An interval of 1 ns asks for a message with each frame, not for a flood when there is none.
constexpr Duration kLeastIdleInterval = 100ms;

std::optional<Duration> since(std::optional<Time> time) {
  return time ? std::optional(now() - *time) : std::nullopt;
}

void describe_progress(const Watchdog& watchdog, std::optional<Time> last_frame,
                       Bottleneck bottleneck, GstStructure* fields) {
  const Watchdog::Finding finding = watchdog.finding().value_or(Watchdog::Finding{});
  if (finding.stuck || finding.lasted > bottleneck.time) {
    bottleneck.name = finding.name;
    bottleneck.time = finding.lasted;
  }
  set_field(fields, "since-last-frame",
            since(last_frame ? last_frame : watchdog.started()).value_or(0ns));
  gst_structure_set(fields, "stuck", G_TYPE_BOOLEAN, static_cast<gboolean>(finding.stuck),
                    "bottleneck", G_TYPE_STRING, bottleneck.name.c_str(), nullptr);
  set_field(fields, "bottleneck-time", bottleneck.time);
}

void describe_results(const Control::Report& report, GstStructure* fields) {
  set_field(fields, "age-mean", report.recent.age_mean);
  set_field(fields, "age-p99", report.recent.age_p99);
  set_field(fields, "staleness", report.recent.staleness.mean);
  set_field(fields, "staleness-p99", report.recent.staleness.p99);
  set_field(fields, "queuing-latency", report.measures.queuing);
  set_field(fields, "processing-latency", report.measures.processing);
  set_field(fields, "overall-latency", report.measures.overall);
  gst_structure_set(fields, "throughput", G_TYPE_DOUBLE, report.measures.throughput, nullptr);
}

}  // namespace

StructurePtr new_stats() { return StructurePtr(gst_structure_new_empty("jit-stats")); }

void set_field(GstStructure* fields, const char* name, std::uint64_t count) {
  gst_structure_set(fields, name, G_TYPE_UINT64, static_cast<guint64>(count), nullptr);
}

void set_field(GstStructure* fields, const char* name, Duration time) {
  set_field(fields, name, to_clock_time(time));
}

std::vector<Property<Stats>> Stats::properties() {
  return {
      {g_param_spec_boxed("stats", "Statistics",
                          "Frame counts, rate, age since capture, staleness, waiting and working "
                          "time (in ns), the bottleneck, and whether it is stuck",
                          GST_TYPE_STRUCTURE, kReadOnly),
       [](Stats& stats, GValue* value) { g_value_take_boxed(value, stats.structure().release()); },
       nullptr},
      {g_param_spec_uint64("stats-interval", "Statistics interval",
                           "Post the statistics on the bus this often (in ns, 0 = only at the end "
                           "of the stream and when the bottleneck moves)",
                           0, G_MAXUINT64, 0, kMutablePlaying),
       [](Stats& stats, GValue* value) { g_value_set_uint64(value, stats.interval_); },
       [](Stats& stats, const GValue* value) {
         stats.interval_ = g_value_get_uint64(value);
         stats.plan_post();
       }},
  };
}

Stats::Stats(GstElement* owner, std::function<void(GstStructure*)> describe, const Stage* stage)
    : owner_(owner),
      describers_{std::move(describe)},
      stage_(stage),
      weak_owner_(owner),
      own_watchdog_(stage == nullptr ? std::make_shared<Watchdog>() : nullptr),
      alarm_([this] { weak_owner_.call_later([this] { post_without_frame(); }); }) {}

Stats::~Stats() {
  if (own_watchdog_) own_watchdog_->stop();
}

Watchdog& Stats::watchdog() const {
  return own_watchdog_ ? *own_watchdog_ : stage_->control().watchdog();
}

StructurePtr Stats::structure() const {
  StructurePtr fields = new_stats();
  for (const auto& describe : describers_) describe(fields.get());
  if (own_watchdog_) describe_progress(watchdog(), watchdog().last_input(), {}, fields.get());
  return fields;
}

void describe(const Control& control, GstStructure* fields) {
  const Control::Report report = control.report();
  set_field(fields, "processed", report.frames);
  set_field(fields, "in-stage", report.frames_inside);
  gst_structure_set(fields, "rate", G_TYPE_DOUBLE, report.recent.rate, nullptr);
  describe_results(report, fields);
  set_field(fields, "waiting-time", report.recent.waiting);
  set_field(fields, "working-time", report.recent.working);
  describe_progress(control.watchdog(), report.last_done, report.bottleneck.value_or(Bottleneck{}),
                    fields);
  count_staleness_from_start(control.watchdog(), fields);
  // The odd frame that a gate still tries leads to no result.
  if (control.watchdog().stopped() &&
      control.watchdog().finding().value_or(Watchdog::Finding{}).stuck)
    gst_structure_set(fields, "rate", G_TYPE_DOUBLE, 0.0, "throughput", G_TYPE_DOUBLE, 0.0,
                      nullptr);
}

void count_staleness_from_start(const Watchdog& watchdog, GstStructure* fields) {
  guint64 staleness = 0;
  gst_structure_get_uint64(fields, "staleness", &staleness);
  if (staleness > 0) return;
  for (const char* name : {"staleness", "staleness-p99"})
    set_field(fields, name, since(watchdog.started()).value_or(0ns));
}

void describe_results(const Control& first, const Control& last, GstStructure* fields) {
  Control::Report report = last.report();
  if (!first.pacing()) {
    // With no gate, each stage counts from its own input.
    const Measures::Summary before = first.report().measures;
    Measures::Summary& both = report.measures;
    both.queuing = before.queuing;
    both.processing = before.processing + both.overall;
    both.overall += before.overall;
  }
  describe_results(report, fields);
}

void Stats::reset() {
  using Input = Watchdog::Input;
  if (own_watchdog_) {
    const ObjectPtr<GstPad> input(gst_element_get_static_pad(owner_, "sink"));
    own_watchdog_->start({.owner = owner_,
                          .input = input.get(),
                          .expects = input ? Input::kSteady : Input::kUnwatched});
  } else {
    const Input expects = stage_->head().paces() ? Input::kSteady : Input::kAnyPace;
    const bool has_input = !silent_ && stage_->sink_pad() != nullptr;
    stage_->control().watch(
        {owner_, !silent_, stage_->sink_pad(), has_input ? expects : Input::kUnwatched});
  }
  {
    const std::scoped_lock lock(mutex_);
    state_ = {};
  }
  plan_post();
  if (!silent_) export_metrics(owner_);
}

void Stats::plan_post() {
  const Duration period = interval();
  if (silent_ || period == 0ns || !is_started(owner_)) return;
  const Time time = now();
  const std::scoped_lock lock(mutex_);
  const Duration left = period - (time - state_.posted.value_or(time)) % period;
  alarm_.set(time + std::max(left, kLeastIdleInterval));
}

void Stats::post_without_frame() {
  const Duration period = interval();
  if (period > 0ns && watchdog().playing() && interval_over(now(), period)) post();
  plan_post();
}

void Stats::post_if_due() {
  if (silent_) return;
  const Duration period = interval();
  const Time time = now();
  watchdog().note_input(time);
  const bool moved = stage_ != nullptr && limit_moved(time);
  if ((period > 0ns && interval_over(time, period)) || moved) post();
}

void Stats::post() const {
  if (silent_) return;
  gst_element_post_message(owner_,
                           gst_message_new_element(GST_OBJECT(owner_), structure().release()));
}

bool Stats::interval_over(Time now, Duration interval) {
  const std::scoped_lock lock(mutex_);
  const Duration elapsed = now - state_.posted.value_or(now);
  if (state_.posted && elapsed < interval) return false;
  state_.posted = now - elapsed % interval;
  return elapsed >= interval;
}

bool Stats::limit_moved(Time now) {
  const std::scoped_lock lock(mutex_);
  if (now - state_.checked < kCheckInterval) return false;
  state_.checked = now;

  const std::optional<Bottleneck> bottleneck = stage_->control().bottleneck(now);
  const Duration period = stage_->head().source_period();
  if (!bottleneck || period == 0ns) return false;
  const bool limits = bottleneck->time > scale(period, state_.limiting ? kReliefShare : 1);
  const auto limiting = limits ? std::optional(bottleneck->owner) : std::nullopt;
  return std::exchange(state_.limiting, limiting) != limiting;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/app/gstappsink.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/core/control/absence.hpp"
#include "gst/jit/app_output.hpp"
#include "gst/jit/claim.hpp"
#include "gst/runtime/stage/control.hpp"

namespace jit {

/// Makes the application behind an `appsink` a stage, by giving it a control unit.
///
/// The frames stay in the element, which knows how to preroll, flush, stop and end. This only keeps
/// a record of each. Its lock comes before the element's and the control's.
class AppWorker {
 public:
  /// Throws Unsuitable.
  static std::shared_ptr<AppWorker> attach(GstElement* sink);
  /// For attach() alone.
  explicit AppWorker(GstElement* sink);
  ~AppWorker() { control_->watchdog().stop(); }
  AppWorker(const AppWorker&) = delete;
  AppWorker& operator=(const AppWorker&) = delete;

  SamplePtr pull(GstClockTime timeout);
  void finish();
  void set_drop_stale(bool drop);
  /// Throws Unsuitable.
  void set_output(GstElement* source);
  [[nodiscard]] std::shared_ptr<AppOutput> output() const;
  [[nodiscard]] StructurePtr stats() const;
  [[nodiscard]] GstElement* element() const { return claim_.get(); }

 private:
  struct Waiting {
    const GstBuffer* buffer;  ///< Only to know it by.
    Time arrived;
    Duration replacement;  ///< How long a new frame would take to come.
  };

  struct State {
    std::deque<Waiting> waiting;
    std::size_t capacity = 0;
    /// When the application should come for a frame. Nothing while it is here.
    std::optional<Time> expected;
    Absence absence;
    bool working = false;
    bool pulling = false;
    bool ended = false;  ///< EOS has come, and the output has not had it.
    bool drop_stale = false;
    bool live = false;
    std::uint64_t discarded = 0;
    std::uint64_t flushes = 0;
  };

  [[nodiscard]] GstAppSink* sink() const { return GST_APP_SINK(claim_.get()); }

  GstPadProbeReturn see_data(GstPadProbeInfo* info);
  GstPadProbeReturn see_event(GstPadProbeInfo* info);
  void arrive(GstBuffer* buffer);
  void set_pacing(const std::optional<Pacing>& pacing);
  void flush(bool goes_on);
  void end_output_if_done();

  // These need the lock.
  /// Tells the control when the application will next come, if it is `done` then.
  void plan_return(Time done);
  /// Takes stale frames out of the element, down to `kept` frames, and returns the last of them.
  SamplePtr discard_stale(Time now, std::size_t kept);
  void strike_off(const GstBuffer* buffer);

  Claim claim_;
  ObjectPtr<GstPad> input_;
  std::shared_ptr<Control> control_;

  mutable std::mutex mutex_;
  State state_;
  std::shared_ptr<AppOutput> output_;
  std::vector<Probe> probes_;
};

}  // namespace jit

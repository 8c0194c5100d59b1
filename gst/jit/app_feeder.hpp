// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/app/gstappsrc.h>

#include <memory>
#include <mutex>
#include <optional>

#include "gst/base/probe.hpp"
#include "gst/jit/claim.hpp"
#include "gst/runtime/source/gate.hpp"

namespace jit {

/// Asks the gate behind an `appsrc` when the application should start on its next frame.
///
/// The gate's answer covers only the frames that have reached it. So none is due before the element
/// says `need-data`, which shows that its queue is empty and that the gate has let its thread go.
///
/// Lock order: `pushing_`, `mutex_`, then that of the SourceControl.
class AppFeeder {
 public:
  /// Throws Unsuitable.
  static std::shared_ptr<AppFeeder> attach(GstElement* source);
  /// For attach() alone.
  explicit AppFeeder(GstElement* source);
  ~AppFeeder();
  AppFeeder(const AppFeeder&) = delete;
  AppFeeder& operator=(const AppFeeder&) = delete;

  bool wait(std::optional<Duration> timeout);
  /// Nothing if the stream takes no frames.
  std::optional<Duration> time_left();
  GstFlowReturn push(BufferPtr buffer);
  [[nodiscard]] GstElement* element() const { return claim_.get(); }

 private:
  using Place = Hold::LastFrame::Place;

  struct State {
    Hold::LastFrame last;
    bool ended = false;
  };

  [[nodiscard]] GstAppSrc* source() const { return GST_APP_SRC(claim_.get()); }

  /// When to start on the next frame, if the stream takes one. If that is not after `now`, this
  /// counts as telling the application. While the last frame is in the way it is only a guess, and
  /// Time::max() unless `guesses`.
  std::optional<Time> next_start(Time now, bool guesses);
  template <class Change>
  void update(const Change& change);
  void see_need();
  void see_at_gate(GstPadProbeInfo* info);

  Claim claim_;
  ObjectPtr<GstPad> gate_input_;
  ObjectPtr<GstElement> gate_owner_;
  Stage& stage_;
  Gate& gate_;

  std::mutex pushing_;
  std::mutex mutex_;
  State state_;
  gulong need_handler_ = 0;
  std::optional<Probe> probe_;
};

}  // namespace jit

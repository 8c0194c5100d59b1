// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/app/gstappsrc.h>

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/base/probe.hpp"
#include "gst/core/control/estimator.hpp"
#include "gst/jit/claim.hpp"
#include "gst/runtime/stage/stage_element.hpp"

namespace jit {

/// Asks the gate behind an `appsrc` when the application should start on its next frame.
///
/// The gate's answer covers only the frames that have reached it. So none is due before the element
/// says `need-data`, which shows that its queue is empty and that the gate has let its thread go.
///
/// Lock order: `pushing_`, the gate's, `mutex_`.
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
  /// Where the last frame is.
  enum class Place : std::uint8_t { kOnItsWay, kAtGate, kGone };

  struct State {
    Place place = Place::kGone;
    bool ended = false;
    std::optional<Time> asked;  ///< When the application was told to make the coming frame.
    Time delivered;
    Estimator making;
    std::uint64_t changes = 0;
  };

  struct Forecast {
    std::optional<Time> start;  ///< Nothing if the stream takes no frames.
    bool certain;               ///< The last frame is out of the way.
    std::uint64_t changes;
  };

  [[nodiscard]] GstAppSrc* source() const { return GST_APP_SRC(claim_.get()); }

  /// If a frame is due, this counts as telling the application.
  Forecast forecast(Time now);
  template <class Change>
  void update(const Change& change);
  void see_need();
  void see_at_gate(GstPadProbeInfo* info);

  Claim claim_;
  ObjectPtr<GstPad> gate_input_;
  ObjectPtr<GstElement> gate_owner_;
  StageElement& parts_;

  std::mutex pushing_;
  std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
  gulong need_handler_ = 0;
  std::optional<Probe> probe_;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <functional>
#include <mutex>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"
#include "gst/runtime/stream/caps_pin.hpp"

namespace jit::net {

/// The pipeline behind a subscriber's pad: finds out its wish, and keeps out the frames that were
/// on their way and would fail it.
class Consumer {
 public:
  /// They are called with no lock held but that of asking.
  struct Hooks {
    std::function<void()> request_changed;
    std::function<void()> needs_keyframe;
  };

  /// It must last as long as the pad has data.
  Consumer(GstPad* output, Hooks hooks);

  /// Only while no data flows.
  void reset();
  /// It may wish for something else now.
  void doubt() { stale_ = true; }
  /// Asks it, if there is reason to. That may block.
  void ask();
  /// Wishes for anything, if the wish was only a preference, as a broker's is. False if not.
  bool relent();
  /// Null until it has been asked.
  [[nodiscard]] CapsPtr wish() const;
  /// Whether the stream is recorded, here or behind further links.
  [[nodiscard]] bool is_recorded() const { return is_recorded_; }

 private:
  bool lets_pass(GstPadProbeInfo* info);
  /// True if that has changed.
  bool find_recorders();
  bool takes_caps();
  bool takes(GstBuffer* frame);
  void keep_image_caps(GstPadProbeInfo* info) const;
  void pin();

  GstPad* output_;
  Hooks hooks_;
  std::atomic<bool> stale_ = true;
  std::atomic<bool> is_recorded_ = false;
  std::mutex asking_;  ///< Keeps wishes in order.

  // For the pad's streaming thread.
  bool started_ = false;
  bool has_muxer_ = false;
  Time next_search_;
  bool awaits_keyframe_ = false;
  bool withheld_ = false;  ///< Caps have been kept out since the last frame.

  mutable std::mutex mutex_;
  CapsPtr wish_;
  CapsPin pin_;
  bool wish_has_changed_ = false;
};

}  // namespace jit::net

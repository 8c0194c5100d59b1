// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>

#include "gst/base/handles.hpp"

namespace jit {

/// The bin in which an owned source sits, with the src pads "src" and "audio".
///
/// Unlike other bins it leaves its child's state to its owner. So a source that fails, prerolls or
/// is being replaced does not disturb the pipeline's state.
class SourceBin {
 public:
  struct Hooks {
    /// In place of the child's part in a change of state.
    std::function<GstStateChangeReturn(GstStateChange)> change_state;
    /// For each message of the child. Null drops it.
    std::function<MessagePtr(MessagePtr)> filter_message;
  };

  explicit SourceBin(Hooks hooks);
  ~SourceBin();
  SourceBin(const SourceBin&) = delete;
  SourceBin& operator=(const SourceBin&) = delete;

  [[nodiscard]] GstElement* get() const { return bin_.get(); }
  [[nodiscard]] GstPad* output() const { return output_; }
  [[nodiscard]] GstPad* audio() const { return audio_; }

  /// Both leave the source's state as it is.
  void add(GstElement* source) const;
  void remove(GstElement* source) const;
  /// Sends the event in the source's place, out of each pad that is flushing.
  void stop_flush(const EventPtr& flush_stop) const;
  /// Also gives the source the pipeline's base time.
  GstStateChangeReturn set_state(GstElement* source, GstState state) const;
  /// Adds this to the running time of all that leaves.
  void set_offset(GstClockTimeDiff offset) const;

 private:
  Hooks hooks_;
  ObjectPtr<GstElement> bin_;
  GstPad* output_;
  GstPad* audio_;
};

}  // namespace jit

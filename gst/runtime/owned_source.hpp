// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/runtime/clock.hpp"
#include "gst/runtime/description.hpp"
#include "gst/runtime/probe.hpp"

namespace jit {

/// A source that a bin builds from a description, and builds anew when it fails.
///
/// Only a live source that has delivered a frame is restarted. One that never did is more likely
/// mistyped than unplugged, and a file would only fail again after repeating itself.
class OwnedSource {
 public:
  struct Hooks {
    /// Puts the source in the bin in place of the last, or removes it for null.
    std::function<void(GstElement*)> install;
    /// Whether the source is live and the rest of the pipeline still takes its frames.
    std::function<bool()> worth_restarting;
  };

  OwnedSource(GstElement* bin, Hooks hooks);

  void set(const char* description);
  [[nodiscard]] StringPtr description() const { return description_.text(); }

  /// Before the bin starts. False, with an error posted, if the description is bad.
  [[nodiscard]] bool check() const { return description_.check(bin_); }
  /// After the bin has stopped.
  void stop();
  /// Takes a downstream event for the source. EOS ends the stream even while the source is away.
  /// No result for any other event, or if there is no source.
  std::optional<bool> send_event(EventPtr& event);
  /// Turns the errors of a source that will be restarted into a warning.
  MessagePtr filter_message(MessagePtr message);

 private:
  struct State {
    GstElement* source = nullptr;
    bool delivered = false;
    bool failed = false;
    bool warned = false;
    bool ending = false;
    Duration delay{};
    std::optional<Time> complained = {};  ///< When the source last warned that it cannot read.
  };

  void restart();
  ObjectPtr<GstElement> rebuild();
  GstPadProbeReturn watch(GstPad* output, const GstPadProbeInfo* info);
  bool ends_in_failure(GstPad* output);
  bool fail();

  GstElement* bin_;
  Hooks hooks_;
  Description description_{"source", Description::Role::kSource};
  std::optional<Probe> probe_;

  std::mutex mutex_;
  State state_;
  Alarm alarm_;
};

}  // namespace jit

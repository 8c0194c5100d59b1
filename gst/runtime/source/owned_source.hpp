// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "gst/base/clock.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/description.hpp"

namespace jit {

/// A source that a bin builds from a description, and builds anew when it fails.
///
/// Only a live source that has delivered a frame is restarted. One that never did is more likely
/// mistyped than unplugged, and a file would only fail again after repeating itself.
///
/// Any call into a source may hang with its camera. So none is made under the bin's state lock,
/// which gst_element_send_event() takes, nor on the thread that sends EOS.
class OwnedSource {
 public:
  struct Hooks {
    /// Puts the source in the bin in place of the last, or removes it for null.
    std::function<void(GstElement*)> install;
    /// Takes the source out of the bin, without stopping it.
    std::function<ObjectPtr<GstElement>()> release;
    /// Whether the source is live and the rest of the pipeline still takes its frames.
    std::function<bool()> worth_restarting;
  };

  /// The source feeds `input`.
  OwnedSource(GstElement* bin, GstPad* input, Hooks hooks);

  void set(const char* description);
  [[nodiscard]] StringPtr description() const { return description_.text(); }

  /// Before the bin starts. False, with an error posted, if the description is bad.
  [[nodiscard]] bool check() const { return description_.check(bin_); }
  void before_state_change();
  /// After the bin has stopped.
  void stop();
  /// Takes a downstream event for the source. EOS ends the stream whatever the source does.
  /// No result for any other event, or if there is no source.
  std::optional<bool> send_event(EventPtr& event);
  /// Turns the errors of a source that will be restarted into a warning.
  MessagePtr filter_message(MessagePtr message);

 private:
  /// How far an EOS from the application has come.
  enum class Ending : std::uint8_t { kNone, kDraining, kDrained, kCutOff };

  struct State {
    GstElement* source = nullptr;
    bool delivered = false;
    bool failed = false;
    bool warned = false;
    Duration delay{};
    std::optional<Time> complained = {};  ///< When the source last warned that it cannot read.
    Ending ending = Ending::kNone;
    EventPtr eos = {};
    Duration draining{};  ///< So far, and since its last frame, while the stage did not hold it up.
    Duration silent{};
  };

  /// Counts of the calls that other threads are making, or are about to make.
  struct Calls {
    int starting = 0;
    int sending = 0;
    int all = 0;
  };
  class Call;

  void ring();
  void restart();
  ObjectPtr<GstElement> rebuild();
  /// Puts a new source in the bin, which stays stopped, and returns the old one still running.
  ObjectPtr<GstElement> replace();
  GstPadProbeReturn watch(GstPad* output, const GstPadProbeInfo* info);
  bool ends_in_failure(GstPad* output);
  bool fail();
  void end_preroll();

  // These need the lock.
  [[nodiscard]] bool wants_restart() const;
  void drain();
  void check_drain();
  void cut_off();

  GstElement* bin_;
  GstPad* input_;
  Hooks hooks_;
  Description description_{"source", Description::Role::kSource};
  // The bin's state lock guards these two.
  std::optional<Probe> probe_;
  ObjectPtr<GstElement> abandoned_;

  std::mutex mutex_;
  std::condition_variable returned_;
  Calls calls_;
  State state_;
  Alarm alarm_;
};

}  // namespace jit

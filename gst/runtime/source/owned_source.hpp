// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/base/probe.hpp"
#include "gst/core/control/gate_terms.hpp"
#include "gst/core/control/outage.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/source/audio_outlet.hpp"
#include "gst/runtime/source/source_bin.hpp"
#include "gst/runtime/source/source_facts.hpp"

namespace jit {

/// A source that a bin builds from a description, and builds anew for as long as it is lost.
///
/// Only a live source is ever lost. A file would fail again after repeating itself, so its errors
/// pass. Until the gate has had frames, SourceFacts tell which of the two it is.
///
/// Any call into a source may hang with its camera. So a restart holds no state lock, and the
/// thread that sends EOS makes no such call.
///
/// owned_source.cpp builds and starts it, owned_loss.cpp decides that it is lost, and
/// owned_stream.cpp watches what it sends and ends that.
class OwnedSource {
 public:
  /// What the rest of the jitsrc knows.
  struct Downstream {
    LiveSetting setting;
    bool live;  ///< By the gate's last frame.
    GstFlowReturn flow;
  };
  struct Hooks {
    /// Puts the element in the bin to feed the input, or removes it for null.
    std::function<void(GstElement*)> install;
    std::function<Downstream()> downstream;
  };

  /// The source feeds `input`.
  OwnedSource(GstElement* bin, GstPad* input, Hooks hooks);

  void set(const char* description);
  [[nodiscard]] StringPtr description() const { return description_.text(); }
  /// Zero is automatic, and GST_CLOCK_TIME_NONE is never.
  void set_timeout(GstClockTime timeout) { timeout_ = timeout; }
  [[nodiscard]] GstClockTime timeout() const { return timeout_; }
  /// Adds `restarts` and `lost`.
  void describe(GstStructure* fields) const;

  /// Before the bin starts. False, with an error posted, if the description is bad.
  [[nodiscard]] bool check() const { return description_.check(bin_); }
  /// Takes a downstream event for the source. EOS ends the stream whatever the source does.
  /// No result for any other event, or if there is no source.
  std::optional<bool> send_event(EventPtr& event);

 private:
  /// How far an EOS from the application has come.
  enum class Ending : std::uint8_t { kNone, kDraining, kDrained, kCutOff };
  enum class Track : std::uint8_t { kMain, kAudio };
  /// kWithheld: its EOS has been dropped, as the source may yet be restarted.
  enum class Progress : std::uint8_t { kNothing, kStarted, kWithheld, kEnded };

  /// One build of the description.
  struct Try {
    GstState reached = GST_STATE_VOID_PENDING;
    bool failed = false;  ///< It is left alone until it is replaced.
    bool fatal = false;   ///< Its error has gone to the application.
    bool timed_out = false;
    bool ended = false;
    bool lent = false;  ///< Frames that are downstream may be its device's.
    Progress audio = Progress::kNothing;
    AudioWatch audio_watch = {};
    Duration period{};
    /// Its last warning that it cannot read, and when that was.
    std::string complaint = {};
    std::optional<Time> complained = {};
  };

  /// From one start of the bin to its stop.
  struct Run {
    SourceFacts facts = {};
    guint group = GST_GROUP_ID_INVALID;
    std::uint64_t frames = 0;
    std::uint64_t restarts = 0;
    bool lost = false;
    bool login_refused = false;
    bool away = false;  ///< Lost, or late with its first frame. The pipeline does not wait for it.
    bool latency_stale = false;
    bool mute = false;  ///< The audio pad has been ended for want of audio.
    Duration delay{};
    SilenceTimer silence = {};
    Continuity continuity = {};

    Ending ending = Ending::kNone;
    EventPtr eos = {};
    Duration draining{};  ///< So far, and since its last frame, while the stage did not hold it up.
    Duration quiet{};
  };

  struct State {
    ObjectPtr<GstElement> source;
    GstState target = GST_STATE_NULL;
    bool busy = false;  ///< A thread is replacing the source or changing its state.
    Try attempt;
    Run run;
    // Counts of the calls that other threads are making, or are about to make.
    int calls = 0;
    int sending = 0;
  };

  /// Counts a call that stop() must wait for. Make it under the lock, and let it go without.
  class Call {
   public:
    explicit Call(OwnedSource& owner, bool sending = false);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    OwnedSource& owner_;
    int sending_;
  };

  // owned_source.cpp
  GstStateChangeReturn change_state(GstStateChange transition);
  void stop(GstState state);
  void ring();
  void restart();
  /// Takes the source out of the bin and stops it.
  void discard();
  ObjectPtr<GstElement> rebuild();
  /// Brings the source to the target state. The caller has set `busy`, which this clears.
  GstStateChangeReturn drive();

  // owned_loss.cpp
  MessagePtr filter_message(MessagePtr message);
  bool ends_in_loss(GstPad* output, Track track);
  void lose(const SourceFailure& failure);
  void tick();
  void announce_return() const;
  GstPadProbeReturn answer_latency(GstQuery* query) const;
  // These need the lock.
  void check_audio(Duration step, bool held);
  void time_out(std::string cause);
  [[nodiscard]] bool is_live(const Downstream& downstream) const;
  [[nodiscard]] bool may_retry(const Downstream& downstream) const;
  [[nodiscard]] Duration tick_interval() const;

  // owned_stream.cpp
  GstPadProbeReturn see_data(GstPad* output, GstBuffer* buffer, Track track);
  GstPadProbeReturn see_event(GstPad* output, GstPadProbeInfo* info, Track track);
  GstPadProbeReturn see_eos(GstPad* output, GstEvent* eos, Track track);
  // These need the lock.
  void drain();
  void check_drain();
  void cut_off();
  [[nodiscard]] bool is_held() const;

  GstElement* bin_;
  GstPad* input_;
  Hooks hooks_;
  Description description_{"source", Description::Role::kSource};
  std::atomic<GstClockTime> timeout_ = 0;
  SourceBin source_bin_;
  std::optional<AudioOutlet> audio_;  ///< Changes only while the bin is stopped.
  std::vector<Probe> source_probes_;  ///< For whoever rebuilds.
  std::vector<Probe> latency_probes_;

  mutable std::mutex mutex_;
  std::condition_variable returned_;
  State state_;
  Alarm alarm_;  ///< For the next try, or the next look at a drain.
  Alarm ticker_;
};

}  // namespace jit

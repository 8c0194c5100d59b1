// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gst/base/clock.hpp"
#include "gst/core/control/gate_control.hpp"
#include "gst/runtime/exec/turns.hpp"
#include "gst/runtime/source/gate_properties.hpp"
#include "gst/runtime/source/memory_share.hpp"
#include "gst/runtime/source/source_control.hpp"
#include "gst/runtime/stage/stage_element.hpp"

namespace jit {

/// Where a domain begins: stands before a stage, and carries out what a GateControl decides.
///
/// A live source is drained into a slot and never waits. Any other is held back and loses nothing.
/// The stage's, the control's, the scheduler's and the source's locks are taken under its mutex.
class Gate final : public PadHead, public Configurable {
 public:
  using Recording = GateControl::Recording;
  /// Tells the user what the consumer does wrong, given a sentence without its subject and full
  /// stop. On the source's thread, with no lock held.
  using Warn = std::function<void(const std::string&)>;

  /// The log names `subject`.
  Gate(Stage& stage, GstObject* subject, std::shared_ptr<SourceControl> source, Warn warn);

  [[nodiscard]] GateSettings settings() const override;
  void configure(const std::function<void(GateSettings&)>& change) override;
  [[nodiscard]] SourceControl& source() const { return *source_; }

  /// Forgets the stream and the counts.
  void start();
  /// Wakes a held source and empties the slot.
  void stop();

  // As the only head behind its source.
  void set_active(bool active) override;
  GstFlowReturn chain(Item data) override;

  /// `buffer` is the source's `content`, or stands for that. Call hold() afterwards.
  /// A caller whose frame is not the source's latest says what is `known` of it.
  GstFlowReturn take(BufferPtr buffer, GstBuffer* content, const Supply& supply,
                     const GateArrival* known = nullptr);
  /// Keeps a source that is not live waiting.
  GstFlowReturn hold();
  /// When to prompt the source for its next frame. Nothing if no frame is taken.
  std::optional<Time> prompt(Time now, const Hold::LastFrame& last);
  /// For a frame that is not offered because of the consumer's rate.
  void count_thinned();

  bool sink_event(EventPtr event) override;
  bool sink_query(GstQuery* query) override;
  [[nodiscard]] bool paces() const override { return true; }
  void reconsider(const Outbox& messages) override;
  void take_offer() override;
  void describe(GstStructure* fields) const override;

  /// Whether its frames end in a muxer or a file, in this process or at its own subscriber.
  [[nodiscard]] bool records() const;
  // See GateControl for these.
  [[nodiscard]] Wish appetite(Time now) const;
  [[nodiscard]] bool relays() const { return read(&GateControl::mode) == Mode::kRelay; }
  [[nodiscard]] bool holds_skippable() const { return read(&GateControl::holds_skippable); }
  [[nodiscard]] bool backs_up() const { return read(&GateControl::backs_up); }
  [[nodiscard]] Recording recording() const { return read(&GateControl::recording); }
  [[nodiscard]] bool live() const { return read(&GateControl::live); }
  [[nodiscard]] Duration source_period() const override {
    return read(&GateControl::source_period);
  }

 private:
  using Mode = GateControl::Mode;
  using Occasion = GateControl::Occasion;

  template <class Value>
  Value read(Value (GateControl::*getter)() const) const {
    const std::scoped_lock lock(mutex_);
    return (control_.*getter)();
  }
  const Destinations& destinations(Time now);

  // These need the lock.
  void add_passenger(EventPtr event);
  /// Moves all that may go in now from the slot to the stage. Returns what aligned gates must be
  /// told, which is only ever so for a frame that has just come.
  std::optional<Instant> pump(Time now, Occasion occasion);
  /// Empties the slot for something that cannot wait in it.
  void settle();
  void admit(BufferPtr buffer, const Ticket& ticket, Time now);
  BufferPtr stamp(BufferPtr buffer, const Ticket& ticket, Time now) const;
  void flush();

  GstObject* subject_;
  std::shared_ptr<SourceControl> source_;
  Warn warn_;
  // Only the source's thread uses these two.
  Destinations destinations_;
  std::optional<Time> surveyed_;

  mutable std::mutex mutex_;
  GateControl control_;
  UnitId origin_ = 0;
  bool flushing_ = true;
  MemoryShare memory_;
  // Last, so that they have stopped ringing before the rest goes.
  Turns turns_;
  Alarm alarm_;
};

/// The gate of a jitsrc's element. Null if that has another head.
inline Gate* gate_of(StageElement& element) { return dynamic_cast<Gate*>(&element.head()); }

}  // namespace jit

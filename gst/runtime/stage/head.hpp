// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <gst/gst.h>

#include "gst/base/handles.hpp"
#include "gst/core/control/unit.hpp"
#include "gst/runtime/stage/inbox.hpp"

namespace jit {

class Stage;

/// What stands before a stage and decides what enters it: a gate, a join, a link's receiver. It
/// puts items in with Stage::admit() or Stage::chain(). The stage calls it with no lock held.
class Head {
 public:
  virtual ~Head() = default;

  /// Whether it times the frames itself, by Control::prospect(). If not, the stage sends it
  /// forecasts, which it passes on to the gate upstream.
  [[nodiscard]] virtual bool paces() const { return true; }
  /// The stage has made progress, or has `messages` for upstream. On any thread but the timer's.
  virtual void reconsider(const Outbox& messages) = 0;
  /// A pool's worker has come for the frame of Stage::offer().
  virtual void take_offer() {}

  /// On the stage's thread, and timed as its work. A head that has admitted a stand-in makes the
  /// real item here.
  virtual GstFlowReturn push(GstPad* src_pad, BufferPtr buffer) {
    return gst_pad_push(src_pad, buffer.release());
  }
  virtual void push_event(GstPad* src_pad, EventPtr event) {
    gst_pad_push_event(src_pad, event.release());
  }

  /// Amends the stage's statistics.
  virtual void describe(GstStructure* fields) const = 0;
  /// Zero unless it has timed the frames of a live source.
  [[nodiscard]] virtual Duration source_period() const { return {}; }
};

/// The head of a stage with one sink pad, whose functions it is. As it is, it lets all in, and
/// sends the stage's messages out of that pad.
class PadHead : public Head {
 public:
  explicit PadHead(Stage& stage) : stage_(stage) {}

  [[nodiscard]] bool paces() const override { return false; }
  void reconsider(const Outbox& messages) override;
  void describe(GstStructure* fields) const override;

  virtual void set_active(bool /*active*/) {}
  /// Takes a buffer or a list.
  virtual GstFlowReturn chain(Item data);
  virtual bool sink_event(EventPtr event);
  virtual bool sink_query(GstQuery* query);

 protected:
  Stage& stage_;
};

}  // namespace jit

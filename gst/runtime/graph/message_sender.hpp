// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <gst/gst.h>

#include "gst/base/handles.hpp"
#include "gst/core/control/unit.hpp"

namespace jit {

/// Sends control messages out of a pad, on any thread.
///
/// A probe that an application uses to block a pad can catch out-of-band events too, and would stop
/// the very stage that the application is waiting for. So while a pad on the way is blocked,
/// messages are dropped. The control law expects to lose some.
class MessageSender {
 public:
  explicit MessageSender(GstPad* pad) : pad_(retain(pad)) {}

  /// These run foreign probes, so hold no lock.
  void send(EventPtr message) const;
  void send(const Outbox& messages) const;

 private:
  ObjectPtr<GstPad> pad_;
};

}  // namespace jit

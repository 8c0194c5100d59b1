// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/control/unit.hpp"

namespace jit {

/// Sends control messages out of a pad, on any thread.
///
/// A probe that an application uses to block a pad can catch out-of-band events too, and would stop
/// the very stage that the application is waiting for. So while a pad on the way is blocked,
/// messages are dropped. The control law expects to lose some.
class Courier {
 public:
  explicit Courier(GstPad* pad) : pad_(retain(pad)) {}

  /// Hold no lock.
  void send(EventPtr message);
  void send(const Outbox& messages);
  /// The links may have changed, or the stream has stopped.
  void forget_way();

 private:
  bool way_is_clear();

  ObjectPtr<GstPad> pad_;
  std::mutex mutex_;
  std::vector<ObjectPtr<GstPad>> way_;
};

}  // namespace jit

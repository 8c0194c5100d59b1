// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <vector>

#include "gst/runtime/handles.hpp"

namespace jit {

/// Sends control messages upstream from a sink pad.
///
/// A probe that an application uses to block a pad can catch upstream events too, and would stop
/// the very stage that the application is waiting for. So while a pad on the way is blocked,
/// messages are dropped. The control law expects to lose some.
class Uplink {
 public:
  explicit Uplink(GstPad* input) : input_(retain(input)) {}

  /// Hold no lock.
  void send(EventPtr message);
  /// The links upstream may have changed, or the stream has stopped.
  void forget_way();

 private:
  bool way_is_clear();

  ObjectPtr<GstPad> input_;
  std::mutex mutex_;
  std::vector<ObjectPtr<GstPad>> way_;
};

}  // namespace jit

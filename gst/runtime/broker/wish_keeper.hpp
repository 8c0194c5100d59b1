// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <string>

#include "gst/runtime/broker/wish.hpp"

namespace jit {

/// The wish of the consumer at one pad, with all that narrows it. Any thread may use it.
class WishKeeper {
 public:
  explicit WishKeeper(GstPad* pad) : pad_(pad), name_(GST_PAD_NAME(pad)) {}

  /// Forgets all but the limit.
  void reset();
  /// Null for none. It counts from the next asking on, as does a pin.
  void set_limit(CapsPtr caps);
  [[nodiscard]] CapsPtr limit() const;
  /// Holds the consumer to these caps for as long as it takes them.
  /// They are `settled` if the source has had all that they state.
  void pin(CapsPtr caps, bool settled);

  /// Queries the consumer, which may block.
  void ask();
  /// A consumer of raw video should notice as little as it can when the source has new caps. True
  /// if that has changed its wish.
  bool keep_appearance();
  /// Null until it has been asked.
  [[nodiscard]] WishPtr wish() const;

 private:
  GstPad* pad_;
  std::string name_;

  mutable std::mutex mutex_;
  CapsPtr limit_;
  CapsPtr pinned_;
  bool settled_ = false;
  WishPtr wish_;
};

}  // namespace jit

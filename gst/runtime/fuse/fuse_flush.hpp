// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "gst/runtime/fuse/fuse.hpp"

namespace jit {

/// Turns the flushes of a join's inputs into at most one flush of its stage.
///
/// The stage is flushed for a seek that has come through the join, when every input has had one
/// flush, and after the end. Any other flush is one input's own affair, and must not disturb the
/// rest.
class FuseFlush {
 public:
  FuseFlush(GstElement* owner, Fuse& fuse, Stage& stage)
      : owner_(owner), fuse_(fuse), stage_(stage) {}

  void reset();
  void start(GstPad* pad, EventPtr event);
  void stop(GstPad* pad, EventPtr event);
  void forget(GstPad* pad);
  /// Sends it to every input. True if one has followed it.
  bool seek(const EventPtr& event);

 private:
  struct Input {
    bool flushing = false;
    std::uint64_t last_flush = 0;
    guint32 seqnum = GST_SEQNUM_INVALID;
  };

  struct State {
    std::map<GstPad*, Input> inputs;
    std::uint64_t flushes = 0;
    bool forwarded = false;   ///< The stage has had FLUSH_START, and not yet FLUSH_STOP.
    bool incomplete = false;  ///< The last flush may be the first of several for one seek.
    EventPtr stop;
  };

  void finish_if_done();

  GstElement* owner_;
  Fuse& fuse_;
  Stage& stage_;
  /// As a stream lock is, it is held while pushing, so that the stage sees start and stop in order.
  std::recursive_mutex mutex_;
  State state_;
  int seeks_ = 0;
};

}  // namespace jit

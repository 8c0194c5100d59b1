// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>

#include "gst/core/time.hpp"

namespace jit::net {

/// How far a subscriber's running times are put ahead, so that a publisher's history does not lie
/// before the start of the pipeline that records it. Muxers drop such frames.
///
/// All subscribers of one muxer share it, which keeps audio and video in step. The first with a
/// history settles it.
class HeadStart {
 public:
  /// For the stream that leaves `output`. It stays zero unless that is recorded and not displayed.
  explicit HeadStart(GstPad* output);

  /// The history begins at that running time.
  void make_room_for(Duration running_time);
  [[nodiscard]] Duration get() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;  ///< Null if it does not apply.
};

}  // namespace jit::net

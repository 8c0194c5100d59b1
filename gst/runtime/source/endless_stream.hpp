// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <optional>

#include "gst/base/probe.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// Makes a live stream of the images that an MJPEG camera sends over the network.
///
/// souphttpsrc does not say that it is live, and multipartdemux gives all images one timestamp. So
/// at this sink pad they are stamped as they arrive, and the latency query says live.
class EndlessStream {
 public:
  explicit EndlessStream(GstPad* sink_pad);
  /// On the streaming thread, or while no data flows.
  void forget();

 private:
  enum class Kind : std::uint8_t { kUnknown, kOther, kLiveAlready, kEndless };

  void see_buffer(GstPadProbeInfo* info);
  void amend(GstQuery* query) const;

  GstPad* pad_;
  std::atomic<Kind> kind_ = Kind::kUnknown;
  std::optional<Duration> last_;
  Probe buffers_;
  Probe answers_;
};

}  // namespace jit

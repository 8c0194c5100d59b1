// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/app/gstappsrc.h>

#include "gst/base/probe.hpp"
#include "gst/jit/claim.hpp"

namespace jit {

/// The `appsrc` by which a worker's results go on, as if the worker were an element.
class AppOutput {
 public:
  /// The frames have come through `input`. Throws Unsuitable.
  AppOutput(GstElement* source, GstPad* input);

  /// `regions` are GstJitRegions.
  GstFlowReturn push(GstSample* frame, const GList* regions) const;
  void end() const { gst_app_src_end_of_stream(GST_APP_SRC(claim_.get())); }

 private:
  Claim claim_;
  Probe latency_;
};

}  // namespace jit

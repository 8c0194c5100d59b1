// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/app/gstappsrc.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/base/probe.hpp"
#include "gst/jit/claim.hpp"

namespace jit {

/// The `appsrc` by which a worker's results go on. With it, the worker's `appsink` acts as the
/// input of one element: it works while the pipeline prerolls, and no EOS or seek goes by it.
///
/// Its lock is held while results are pushed, and the worker's never is.
class AppOutput : public std::enable_shared_from_this<AppOutput> {
 public:
  /// Throws Unsuitable.
  AppOutput(GstElement* source, GstElement* sink);

  /// A frame is about to enter the `appsink`.
  void expect_frame() const;
  /// The frame as the application gets it. Later results wait until it has its own, or is freed.
  SamplePtr lend(GstSample* frame);
  /// `regions` are GstJitRegions.
  GstFlowReturn push(GstSample* frame, const GList* regions);
  /// EOS follows the results of all frames that have been lent.
  void end();
  /// Frames that have been lent until now get no results. If the stream `goes_on`, so does this.
  void flush(bool goes_on);

 private:
  struct Loan;

  /// Null for a frame that gets none.
  GstFlowReturn settle(std::uint64_t number, SamplePtr results);
  /// Needs the lock.
  GstFlowReturn push_settled();
  [[nodiscard]] GstAppSrc* source() const { return GST_APP_SRC(claim_.get()); }

  Claim claim_;
  ObjectPtr<GstElement> sink_;
  Probe latency_;
  bool is_inside_;  ///< Both elements are in one pipeline.

  std::mutex mutex_;
  std::uint64_t lent_ = 0;
  std::map<std::uint64_t, std::optional<SamplePtr>> open_;  ///< By the number of the loan.
  bool ends_ = false;
};

}  // namespace jit

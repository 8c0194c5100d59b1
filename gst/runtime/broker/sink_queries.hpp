// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>

#include "gst/runtime/broker/broker.hpp"

namespace jit {

/// Answers the queries at a broker's sink pad. While that pad is active, no consumer's code runs on
/// the calling thread, and each wait for a consumer has a limit.
class SinkQueries {
 public:
  SinkQueries(GstElement* owner, GstPad* sink_pad, Broker& broker)
      : owner_(owner), pad_(sink_pad), broker_(broker) {}

  bool answer(GstQuery* query);

 private:
  void answer_caps(GstQuery* query);
  [[nodiscard]] CapsPtr in_usable_memory(CapsPtr answer, const Wishes& wishes) const;
  void answer_allocation(GstQuery* query);
  bool forward(GstQuery* query);

  GstElement* owner_;
  GstPad* pad_;
  Broker& broker_;
  std::atomic<bool> forwarding_ = false;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Pads with no parent, which let a stock element be called as a function is.

#include <gst/gst.h>

#include <functional>
#include <mutex>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit {

struct Sample {
  BufferPtr buffer;
  CapsPtr caps;  ///< Null if the stream has none.
};

using Samples = std::vector<Sample>;

/// Feeds an element a stream that is not live, and whose running time is its timestamps.
class Feeder {
 public:
  Feeder();

  void link(GstPad* input) const;
  /// Forgets the stream so far.
  void restart() const;
  /// Sends whatever events must come before data of these caps. False if the caps are refused.
  bool prepare(GstCaps* caps) const;
  GstFlowReturn push(BufferPtr buffer, GstCaps* caps) const;
  [[nodiscard]] GstPad* pad() const { return pad_.get(); }

 private:
  ObjectPtr<GstPad> pad_;
};

/// Keeps what an element pushes, from any thread.
class Catcher {
 public:
  /// `wish` answers caps queries.
  explicit Catcher(std::function<CapsPtr()> wish);

  void link(GstPad* output) const;
  void restart();
  Samples take();
  [[nodiscard]] GstPad* pad() const { return pad_.get(); }

 private:
  bool answer(GstQuery* query) const;

  std::function<CapsPtr()> wish_;
  ObjectPtr<GstPad> pad_;
  std::mutex mutex_;
  Samples caught_;
};

/// Answers a CAPS or ACCEPT_CAPS query for a pad that takes or makes `caps`.
void answer_caps_query(GstQuery* query, const CapsPtr& caps);

}  // namespace jit

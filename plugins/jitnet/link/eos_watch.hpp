// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>

#include "gst/base/handles.hpp"

namespace jit::net {

/// Tells a sink that the application is sending EOS to its pipeline.
///
/// A pipeline hands that event to one source after another, and a GstBaseSrc does not return until
/// its push has. So a sink that holds a buffer back would never hear of it. The watch is an element
/// without pads that counts as a source, and a bin begins with the child that it got last.
class EosWatch {
 public:
  /// It joins the pipeline of `sink`, if there is one. `heard` is called on the application's
  /// thread, and never after the destructor.
  EosWatch(GstElement* sink, std::function<void()> heard);
  ~EosWatch();
  EosWatch(const EosWatch&) = delete;
  EosWatch& operator=(const EosWatch&) = delete;

 private:
  ObjectPtr<GstElement> element_;
};

}  // namespace jit::net

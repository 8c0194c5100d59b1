// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>

namespace jit {

/// Watches an element's pipeline for demuxers and the like that have linked no pad yet.
class LatePadWatch {
 public:
  /// It must last as long as `owner`, which has only one. `changed` runs on a thread of its own.
  LatePadWatch(GstElement* owner, std::function<void()> changed);

  /// If there are any, `changed` is called when that may no longer be so.
  [[nodiscard]] bool any_pending() const;

 private:
  static void notify(GstElement* owner);
  void listen(gpointer object, const char* signal) const;

  GstElement* owner_;
  std::function<void()> changed_;
};

}  // namespace jit

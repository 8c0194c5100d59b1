// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

namespace jit {

/// Recognises an event that has come before, by another path.
class SeenEvents {
 public:
  bool is_new(GstEvent* event) {
    const std::pair key(GST_EVENT_TYPE(event), gst_event_get_seqnum(event));
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(recent_, key) > 0) return false;
    if (recent_.size() == kRemembered) recent_.pop_front();
    recent_.push_back(key);
    return true;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    recent_.clear();
  }

 private:
  // Repeats of one event are no further apart than the paths between them are long.
  static constexpr std::size_t kRemembered = 256;

  std::mutex mutex_;
  std::deque<std::pair<GstEventType, guint32>> recent_;
};

}  // namespace jit

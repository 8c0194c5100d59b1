// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/uplink.hpp"

#include <algorithm>

#include "gst/runtime/reach.hpp"

namespace jit {

void Uplink::send(EventPtr message) {
  if (way_is_clear()) gst_pad_push_event(input_.get(), message.release());
}

void Uplink::forget_way() {
  const std::scoped_lock lock(mutex_);
  way_.clear();
}

bool Uplink::way_is_clear() {
  const std::scoped_lock lock(mutex_);
  if (way_.empty()) way_ = way_upstream(input_.get());
  return std::ranges::none_of(way_, [](const auto& pad) { return gst_pad_is_blocked(pad.get()); });
}

}  // namespace jit

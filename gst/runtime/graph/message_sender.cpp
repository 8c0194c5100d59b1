// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/message_sender.hpp"

#include <algorithm>

#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {

void Courier::send(EventPtr message) {
  if (way_is_clear()) gst_pad_push_event(pad_.get(), message.release());
}

void Courier::send(const Outbox& messages) {
  if (messages.instant) send(to_event(*messages.instant));
  if (messages.bottleneck) send(to_event(*messages.bottleneck));
  if (messages.sync) send(to_event(*messages.sync));
}

void Courier::forget_way() {
  const std::scoped_lock lock(mutex_);
  way_.clear();
}

bool Courier::way_is_clear() {
  const std::scoped_lock lock(mutex_);
  if (way_.empty()) way_ = way_from(pad_.get());
  return std::ranges::none_of(way_, [](const auto& pad) { return gst_pad_is_blocked(pad.get()); });
}

}  // namespace jit

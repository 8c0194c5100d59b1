// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/message_sender.hpp"

#include <algorithm>

#include "gst/base/log.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {

void MessageSender::send(EventPtr message) const {
  const bool blocked = std::ranges::any_of(
      way_from(pad_.get()), [](const auto& pad) { return gst_pad_is_blocked(pad.get()); });
  GST_CAT_LOG_OBJECT(stage_log(), pad_.get(), "%s %" GST_PTR_FORMAT,
                     blocked ? "a pad on the way is blocked, dropping" : "sending", message.get());
  if (!blocked) gst_pad_push_event(pad_.get(), message.release());
}

void MessageSender::send(const Outbox& messages) const {
  if (messages.instant) send(to_event(*messages.instant));
  if (messages.bottleneck) send(to_event(*messages.bottleneck));
  if (messages.sync) send(to_event(*messages.sync));
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/head.hpp"

#include <utility>

#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

void PadHead::reconsider(const Outbox& messages) {
  MessageSender(stage_.sink_pad()).send(messages);
}

void PadHead::describe(GstStructure* fields) const {
  set_field(fields, "dropped", stage_.dropped());
}

GstFlowReturn PadHead::chain(Item data) { return stage_.chain(std::move(data)); }

bool PadHead::sink_event(EventPtr event) { return stage_.sink_event(std::move(event)); }

bool PadHead::sink_query(GstQuery* query) { return stage_.sink_query(query); }

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/recording_query.hpp"

#include <utility>

#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit::net {
namespace {

constexpr const char* kName = "GstJitIsRecorded";
constexpr const char* kAnswer = "recorded";

}  // namespace

bool is_recorded(GstPad* src_pad) {
  const Destinations destinations = destinations_of(src_pad);
  if (destinations.join) return false;
  if (destinations.recorder || leads_to_muxer(src_pad)) return true;
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kName)));
  return gst_pad_peer_query(src_pad, query.get()) &&
         gst_structure_has_field(gst_query_get_structure(query.get()), kAnswer);
}

// A "no" leaves the query unanswered, so that a tee asks its next branch.
void answer_recording_query(GstPad* sink_pad, std::function<bool()> records) {
  add_probe(sink_pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH,
            [records = std::move(records)](GstPad*, GstPadProbeInfo* info) {
              GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
              const GstStructure* fields = gst_query_get_structure(query);
              if (fields == nullptr || !gst_structure_has_name(fields, kName) || !records())
                return GST_PAD_PROBE_OK;
              gst_structure_set(gst_query_writable_structure(query), kAnswer, G_TYPE_BOOLEAN, TRUE,
                                nullptr);
              return GST_PAD_PROBE_HANDLED;
            });
}

}  // namespace jit::net

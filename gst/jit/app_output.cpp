// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_output.hpp"

#include <memory>

#include "gst/jit/gstjitregion.h"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {
namespace {

// The buffers are empty, so no limit in bytes would ever be reached.
constexpr guint64 kMaxResultsQueued = 64;

// The results are live if their frames are.
Probe answer_latency(GstElement* source, GstPad* input) {
  return {ObjectPtr<GstPad>(gst_element_get_static_pad(source, "src")).get(),
          GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PULL,
          [input = std::shared_ptr<GstPad>(retain(input))](GstPad*, GstPadProbeInfo* info) {
            GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
            if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) gst_pad_peer_query(input.get(), query);
            return GST_PAD_PROBE_OK;
          }};
}

}  // namespace

AppOutput::AppOutput(GstElement* source, GstPad* input)
    : claim_(source, GST_TYPE_APP_SRC, "appsrc", "feeder or a worker"),
      latency_(answer_latency(source, input)) {
  g_object_set(source, "format", GST_FORMAT_TIME, "handle-segment-change", TRUE, "do-timestamp",
               FALSE, "block", TRUE, "max-buffers", kMaxResultsQueued, nullptr);
}

GstFlowReturn AppOutput::push(GstSample* frame, const GList* regions) const {
  const BufferPtr results(gst_buffer_new());
  copy_plain_metadata(results.get(), gst_sample_get_buffer(frame));
  remove_results(results.get());
  for (const GList* each = regions; each != nullptr; each = each->next)
    gst_jit_buffer_add_region(results.get(), static_cast<GstJitRegion*>(each->data));
  const SamplePtr sample(gst_sample_new(results.get(),
                                        results_caps(gst_sample_get_caps(frame)).get(),
                                        gst_sample_get_segment(frame), nullptr));
  return gst_app_src_push_sample(GST_APP_SRC(claim_.get()), sample.get());
}

}  // namespace jit

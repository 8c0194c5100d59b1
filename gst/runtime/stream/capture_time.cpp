// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/capture_time.hpp"

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"

namespace jit {

bool Capture::live(GstPad* pad) {
  if (!live_) {
    const QueryPtr query(gst_query_new_latency());
    if (!gst_pad_peer_query(pad, query.get())) return false;
    gboolean live = FALSE;
    gst_query_parse_latency(query.get(), &live, nullptr, nullptr);
    live_ = live != FALSE;
    GST_CAT_INFO_OBJECT(source_log(), pad, "upstream is %s", live ? "live" : "not live");
  }
  return *live_;
}

Time Capture::time_of(GstBuffer* buffer, GstPad* pad, Time arrived, bool drained) {
  const ObjectPtr<GstElement> element(live(pad) ? gst_pad_get_parent_element(pad) : nullptr);
  if (!element) return arrived;
  const std::optional<Duration> stamped = running_time(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  const std::optional<Duration> age = time_since(element.get(), stamped);
  return stamped && age ? arrived - age_.correct(*stamped, *age, drained) : arrived;
}

}  // namespace jit

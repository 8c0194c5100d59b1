// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/latency.hpp"

#include <algorithm>

#include "gst/base/clock.hpp"

namespace jit {

void Latency::amend(GstQuery* query) {
  gboolean live = FALSE;
  GstClockTime least = 0;
  gst_query_parse_latency(query, &live, &least, nullptr);
  live_ = live != FALSE;
  if (live_ && to_duration(least)) {
    const GstClockTime own = to_clock_time(declared_.value());
    least = covers_upstream_ ? std::max(least, own) : least + own;
  }
  // A finite maximum would make the pipeline refuse the latency that a slow stage needs.
  gst_query_set_latency(query, live, least, GST_CLOCK_TIME_NONE);
}

bool Latency::observe_paced(Time now, Policy policy, Duration age, const Passage& passage,
                            const Timing& timing) {
  covers_upstream_ = true;
  // A sink shows a frame until its end, so that much waiting need not delay all the others. Under
  // the predictive policy more than that is passing, and to declare it would make it last.
  Duration forgiven = passage.waited_before + timing.waiting;
  if (policy != Policy::kPredictive) forgiven = std::min(forgiven, passage.duration);
  return declared_.observe(now, age - timing.slack - timing.rendering - forgiven, passage.duration,
                           passage.captured.value_or(passage.started));
}

bool Latency::observe_unpaced(Time now, const Passage& passage, const Timing& timing) {
  covers_upstream_ = false;
  return declared_.observe(now, timing.working - timing.rendering, passage.duration,
                           passage.started);
}

bool Latency::anticipate(Time now, Duration age, const Passage& passage) {
  return declared_.anticipate(now, covers_upstream_ ? age : now - passage.started);
}

}  // namespace jit

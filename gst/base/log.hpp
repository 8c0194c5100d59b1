// SPDX-License-Identifier: LGPL-2.1-or-later

// The debug categories. `GST_DEBUG=jit*:5` turns on all of them.

#pragma once

#include <gst/gst.h>

#define JIT_LOG_CATEGORY(function, name, description)         \
  inline GstDebugCategory* function() {                       \
    static GstDebugCategory* const category = [] {            \
      GstDebugCategory* created = nullptr;                    \
      GST_DEBUG_CATEGORY_INIT(created, name, 0, description); \
      return created;                                         \
    }();                                                      \
    return category;                                          \
  }

namespace jit {

// The manual promises these three of `jit`.
JIT_LOG_CATEGORY(gate_log, "jit", "Admissions, the timing of results, and a camera's rate")
JIT_LOG_CATEGORY(source_log, "jitsource", "A source's mode, buffers and restarts")
JIT_LOG_CATEGORY(stage_log, "jitstage", "A stage's queue, waits and control messages")
JIT_LOG_CATEGORY(pool_log, "jitpool", "A pool's workers")
JIT_LOG_CATEGORY(sched_log, "jitsched", "Cameras that share the processors")
JIT_LOG_CATEGORY(subgraph_log, "jitsubgraph", "Converters and other wrapped descriptions")
JIT_LOG_CATEGORY(replicas_log, "jitreplicas", "The copies of a jitfilter's element")
JIT_LOG_CATEGORY(broker_log, "jitbroker", "A broker's branches and negotiation")
JIT_LOG_CATEGORY(fuse_log, "jitfuse", "A join's inputs and sets")
JIT_LOG_CATEGORY(attach_log, "jitattach", "Results, and the frames that wait for them")
JIT_LOG_CATEGORY(service_log, "jitservice", "A service's servers, callers and batches")
JIT_LOG_CATEGORY(link_log, "jitlink", "Links between processes, and their peers")
JIT_LOG_CATEGORY(directory_log, "jitdirectory", "The directory of streams")

}  // namespace jit

#undef JIT_LOG_CATEGORY

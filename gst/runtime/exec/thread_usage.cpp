// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/thread_usage.hpp"

#include <fstream>

#include "gst/base/clock.hpp"

namespace jit {

std::optional<ThreadUsage> thread_usage() {
  // The file's first figure lags by up to a tick, and the clock does not.
  Duration::rep lagging = 0;
  Duration::rep queuing = 0;
  if (!(std::ifstream("/proc/thread-self/schedstat") >> lagging >> queuing)) return std::nullopt;
  return ThreadUsage{std::this_thread::get_id(), processor_time(), Duration(queuing)};
}

}  // namespace jit

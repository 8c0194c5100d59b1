// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/crowd/thread_usage.hpp"

#include <ctime>
#include <fstream>

namespace jit {

std::optional<ThreadUsage> thread_usage() {
  // The file's first figure lags by up to a tick, and the clock does not.
  Duration::rep lagging = 0;
  Duration::rep queuing = 0;
  timespec computing{};
  if (!(std::ifstream("/proc/thread-self/schedstat") >> lagging >> queuing) ||
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &computing) != 0)
    return std::nullopt;
  return ThreadUsage{std::this_thread::get_id(),
                     std::chrono::seconds(computing.tv_sec) + Duration(computing.tv_nsec),
                     Duration(queuing)};
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/processors.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>

#include "gst/base/cgroups.hpp"
#include "gst/base/clock.hpp"

namespace jit {
namespace {

namespace fs = std::filesystem;

std::atomic<ThreadUsage (*)()> usage_source = nullptr;

// No quota reads "max" in version 2, and -1 in version 1.
std::optional<double> quota_of(const fs::path& group) {
  long long time = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> time >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(time) / static_cast<double>(period);
}

}  // namespace

std::optional<double> processor_quota(const fs::path& root) {
  return cgroup_limit(root, "cpu", quota_of);
}

std::size_t usable_processors() {
  cpu_set_t allowed;
  std::size_t count = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : std::thread::hardware_concurrency();
  if (const std::optional<double> quota = processor_quota("/");
      quota && *quota < static_cast<double>(count))
    count = static_cast<std::size_t>(std::ceil(*quota));
  return std::max<std::size_t>(count, 1);
}

void use_thread_usage(ThreadUsage (*source)()) { usage_source = source; }

std::optional<ThreadUsage> thread_usage() {
  if (const auto source = usage_source.load()) return source();
  // The file's first figure lags by up to a tick, and the clock does not.
  Duration::rep lagging = 0;
  Duration::rep queuing = 0;
  if (!(std::ifstream("/proc/thread-self/schedstat") >> lagging >> queuing)) return std::nullopt;
  return ThreadUsage{std::this_thread::get_id(), processor_time(), Duration(queuing)};
}

}  // namespace jit

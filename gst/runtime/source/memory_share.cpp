// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/memory_share.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <fstream>
#include <utility>

#include "gst/base/cgroups.hpp"

namespace jit {
namespace {

std::atomic<std::size_t> held_by_all = 0;

// No limit reads "max" in version 2, and a number beyond any machine in version 1.
std::optional<double> memory_limit_of(const std::filesystem::path& group) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(group / file) >> bytes) return bytes;
  }
  return std::nullopt;
}

}  // namespace

std::size_t usable_memory(const std::filesystem::path& root) {
  const double machine = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  constexpr auto kAddressable = static_cast<double>(PTRDIFF_MAX);
  return static_cast<std::size_t>(std::min(
      {machine, kAddressable, cgroup_limit(root, "memory", memory_limit_of).value_or(machine)}));
}

void MemoryShare::hold(std::size_t bytes) {
  if (bytes != bytes_) held_by_all += bytes - std::exchange(bytes_, bytes);
}

std::size_t MemoryShare::limit() const {
  static const std::size_t budget = usable_memory("/") / 4;
  return (budget - std::min(budget, held_by_all - bytes_)) / 4 * 3;
}

}  // namespace jit

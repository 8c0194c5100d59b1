// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the kernel tells of the processors, and of a thread's use of them.

#include <cstddef>
#include <filesystem>
#include <optional>
#include <thread>

#include "gst/core/time.hpp"

namespace jit {

/// The processors that the process may really use, by its affinity and its cgroups' quotas.
std::size_t usable_processors();

/// The tightest quota, in processors, of the process's cgroups and those above them, in either
/// version. Nothing if there is none. `root` stands for "/".
std::optional<double> processor_quota(const std::filesystem::path& root);

/// How long a thread has been on a processor, and has waited for one.
struct ThreadUsage {
  std::thread::id thread;
  Duration computing{};
  Duration queuing{};
};

/// The calling thread's. Nothing if the kernel does not tell.
std::optional<ThreadUsage> thread_usage();

/// For tests in virtual time: `source` answers in the kernel's place. Null restores the kernel.
void use_thread_usage(ThreadUsage (*source)());

}  // namespace jit

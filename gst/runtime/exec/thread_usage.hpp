// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <thread>

#include "gst/core/time.hpp"

namespace jit {

/// How long a thread has been on a processor, and has waited for one.
struct ThreadUsage {
  std::thread::id thread;
  Duration computing{};
  Duration queuing{};
};

/// The calling thread's. Nothing if the kernel does not tell.
std::optional<ThreadUsage> thread_usage();

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <array>
#include <string>
#include <vector>

#include "gst/runtime/exec/pool.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {

/// A way to put stages behind a camera.
struct Recipe {
  const char* name;
  const char* first;               ///< What stands between the camera and the first stage...
  const char* later;               ///< ...and between stages. Null to run them all in one thread.
  Order order = Order::kPriority;  ///< Of the pool, if it names one.

  /// The description from the camera's output on.
  [[nodiscard]] std::string join(const std::vector<std::string>& stages) const {
    std::string text;
    for (const std::string& stage : stages) {
      const char* joint = text.empty() ? first : later;
      text += (joint != nullptr ? std::string(" ! ") + joint : "") + " ! " + stage;
    }
    return text;
  }
};

constexpr Recipe kDefaultQueues{"stock queues", "queue", "queue"};
constexpr Recipe kBlocking{"one-slot queues", kOneSlotQueue, kOneSlotQueue};
constexpr Recipe kLeakyEach{"leaky at each stage", kLeakyQueue, kLeakyQueue};
constexpr Recipe kLeakyOnce{"one leaky queue", kLeakyQueue, nullptr};
constexpr Recipe kJit{"gst-jit", "jitsrc", "jitfilter"};
constexpr Recipe kPooled{"pool, priority", "jitsrc pool=bench", "jitfilter pool=bench"};
constexpr Recipe kPooledFifo{"pool, FIFO", kPooled.first, kPooled.later, Order::kFifo};
constexpr Recipe kThreads{"a thread per stage", kJit.first, kJit.later};

/// Gives the pool a recipe's order. Make it before the pipeline.
struct PoolFor : Pool::Membership {
  explicit PoolFor(const Recipe& recipe) : Membership("bench", 0) {
    pool()->set_order(recipe.order);
  }
};

}  // namespace jit::test

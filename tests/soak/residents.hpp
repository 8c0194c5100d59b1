// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The two processes that live through a soak. Each prints a line that starts with kRoundMark after
// every round, then its claims, and returns whether they hold.

#include "tests/soak/plan.hpp"

namespace jit::test {

constexpr const char* kRoundMark = "round ";

/// Has all the cameras, and publishes half of them.
bool run_site(const Plan& plan);
/// Subscribes to them, and to a publisher that keeps being killed.
bool run_hub(const Plan& plan);

/// Its frames cross a local link in shared memory.
std::string large_camera();

/// A consumer for a moment. Successive numbers differ in format, size, rate and cost.
std::string passing_consumer(int number);

}  // namespace jit::test

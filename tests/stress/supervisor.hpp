// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Runs rounds in a child process, so that whatever ends or stops one, its story can still be told.

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace jit::stress {

struct Campaign {
  std::uint64_t first_seed;
  std::uint64_t rounds;
  std::chrono::seconds patience;  ///< A round that takes longer has hung.
  // These run in the child.
  std::function<void()> begin;
  std::function<void(std::uint64_t seed)> round;
  std::function<void()> end;
};

/// Prints the seed and the notes of each round that fails, with its threads' stacks if gdb is
/// installed. True if none has failed. Call it before any thread is started.
bool supervise(const Campaign& campaign);

/// Adds a line to the round's notes, on any thread.
void note(const std::string& line);
[[noreturn]] void fail(const std::string& reason);

}  // namespace jit::stress

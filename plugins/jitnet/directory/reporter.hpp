// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <thread>
#include <utility>

#include "plugins/jitnet/directory/directory.hpp"

namespace jit::net {

/// Tells of each trouble once, in order, and never on the caller's thread, which may hold locks.
/// Calls must not overlap. Its end waits for what it has yet to tell.
class Reporter {
 public:
  explicit Reporter(Directory::Trouble trouble) : trouble_(std::move(trouble)) {}

  /// An empty text says that all is well again.
  void report(const std::string& text) {
    if (std::exchange(last_, text) == text || text.empty() || !trouble_) return;
    teller_ = std::jthread([this, text, earlier = std::move(teller_)]() mutable {
      if (earlier.joinable()) earlier.join();
      trouble_(text);
    });
  }

 private:
  Directory::Trouble trouble_;
  std::string last_;
  std::jthread teller_;
};

}  // namespace jit::net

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
    is_in_outage_ = false;
    if (std::exchange(last_, text) == text || text.empty() || !trouble_) return;
    teller_ = std::jthread([this, text, earlier = std::move(teller_)]() mutable {
      if (earlier.joinable()) earlier.join();
      trouble_(text);
    });
  }

  /// An outage is told of once, though its symptoms change.
  void report_outage(const std::string& text) {
    if (!is_in_outage_) report(text);
    is_in_outage_ = true;
  }

 private:
  Directory::Trouble trouble_;
  std::string last_;
  bool is_in_outage_ = false;
  std::jthread teller_;
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/stoppable_thread.hpp"

namespace jit::net {

/// Tells of each trouble once, in order, and never on the caller's thread, which may hold locks.
/// Calls must not overlap. Its end waits for what it has yet to tell.
class Reporter {
 public:
  explicit Reporter(Directory::Trouble trouble) : trouble_(std::move(trouble)) {}

  /// An empty text says that all is well again.
  void report(std::string_view text) noexcept {
    is_in_outage_ = false;
    guarded(nullptr, [&] {
      if (std::exchange(last_, text) == text || text.empty() || !trouble_) return;
      const auto earlier = std::exchange(teller_, std::make_shared<StoppableThread>());
      teller_->start("directory:tell", [this, told = last_, earlier](const std::stop_token&) {
        if (earlier) earlier->join();
        trouble_(told);
      });
    });
  }

  /// An outage is told of once, though its symptoms change.
  void report_outage(std::string_view text) noexcept {
    if (!is_in_outage_) report(text);
    is_in_outage_ = true;
  }

 private:
  Directory::Trouble trouble_;
  std::string last_;
  bool is_in_outage_ = false;
  std::shared_ptr<StoppableThread> teller_;
};

}  // namespace jit::net

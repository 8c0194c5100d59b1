// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <utility>

#include "gst/base/thread.hpp"

namespace jit::net {

/// A std::jthread on top of start_thread(): its end asks the body to stop, and waits for it.
class StoppableThread {
 public:
  StoppableThread() = default;
  ~StoppableThread() {
    request_stop();
    join();
  }
  StoppableThread(const StoppableThread&) = delete;
  StoppableThread& operator=(const StoppableThread&) = delete;

  /// At most once. Throws as start_thread() does.
  void start(const std::string& name, std::function<void(const std::stop_token&)> body) {
    thread_ =
        start_thread(name, [body = std::move(body), stop = stop_.get_token()] { body(stop); });
  }
  [[nodiscard]] bool joinable() const { return thread_ != nullptr; }
  /// Any thread may call this.
  void request_stop() { stop_.request_stop(); }
  void join() { jit::join(std::move(thread_)); }

 private:
  std::stop_source stop_;
  ThreadPtr thread_;
};

}  // namespace jit::net

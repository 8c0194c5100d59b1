// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <utility>

#include <deque>
#include <mutex>
#include "gst/base/guard.hpp"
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

/// Makes calls in their order on a spare thread, for a thread that others depend on: the calls run
/// foreign code, such as a bus handler or a probe. Its lock is a leaf.
class CallQueue {
 public:
  /// An exception is an error of `owner`, which may be null.
  explicit CallQueue(GstElement* owner) : owner_(owner) {}
  ~CallQueue() { finish(); }
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;

  /// From any thread, under any lock.
  void post(std::function<void()> call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(std::move(call));
    background_.request();
  }

  /// Foreign code is blocking it. What a peer can send without end must then be dropped.
  [[nodiscard]] bool is_full() const {
    const std::scoped_lock lock(mutex_);
    return calls_.size() >= kMaxCalls;
  }

  /// Waits for a call in progress, and makes the rest on this thread.
  void finish() {
    const std::scoped_lock running(running_);
    while (const std::function<void()> call = next()) guarded(owner_, call);
  }

 private:
  // 16 for each subscriber that a port can have.
  static constexpr std::size_t kMaxCalls = 4096;

  std::function<void()> next() {
    const std::scoped_lock lock(mutex_);
    if (calls_.empty()) return nullptr;
    std::function<void()> call = std::move(calls_.front());
    calls_.pop_front();
    return call;
  }

  GstElement* owner_;
  std::mutex running_;  ///< Held in each call.
  mutable std::mutex mutex_;
  std::deque<std::function<void()>> calls_;
  BackgroundCall background_{[this] { finish(); }};
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <glib.h>

#include <functional>
#include <memory>
#include <string>

#include "gst/base/handles.hpp"

namespace jit {

/// A thread runs on when its handle goes.
using ThreadPtr = std::unique_ptr<GThread, Releaser<g_thread_unref>>;

/// Runs `body` under guarded(). Throws as no_thread() does.
ThreadPtr start_thread(const std::string& name, std::function<void()> body);
/// Waits for the end of the thread, if there is one.
void join(ThreadPtr thread);

/// Throws a std::system_error that tells the user which limits to look at.
[[noreturn]] void no_thread();

/// Calls a function on a spare thread, for a caller that must not wait for foreign code. The calls
/// never overlap, and requests that come before the next one has begun make one call.
class BackgroundCall {
 public:
  explicit BackgroundCall(std::function<void()> function);
  /// Waits for a call in progress, so hold no lock that the function takes.
  ~BackgroundCall();
  BackgroundCall(const BackgroundCall&) = delete;
  BackgroundCall& operator=(const BackgroundCall&) = delete;

  /// From any thread, under any lock.
  void request();

 private:
  std::function<void()> function_;
  GThreadPool* pool_;
};

}  // namespace jit

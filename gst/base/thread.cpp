// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/thread.hpp"

#include <system_error>
#include <utility>

#include "gst/base/guard.hpp"

namespace jit {
namespace {

// Linux refuses a longer one.
constexpr std::size_t kLongestName = 15;

}  // namespace

// Under a std::thread lies a frame of libstdc++, which gst/unwind cannot shield from
// pthread_exit().
ThreadPtr start_thread(const std::string& name, std::function<void()> body) {
  using Body = std::function<void()>;
  const auto run = [](gpointer given) -> gpointer {
    const std::unique_ptr<Body> own(static_cast<Body*>(given));
    guarded(nullptr, *own);
    return nullptr;
  };
  const std::string shown = name.substr(0, kLongestName);
  auto* given = new Body(std::move(body));
  ThreadPtr thread(g_thread_try_new(shown.c_str(), run, given, nullptr));
  if (!thread) {
    delete given;
    no_thread();
  }
  return thread;
}

void join(ThreadPtr thread) {
  if (thread) g_thread_join(thread.release());
}

void no_thread() {
  throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                          "Cannot start a thread within the limits on tasks and memory");
}

BackgroundCall::BackgroundCall(std::function<void()> function)
    : function_(std::move(function)),
      pool_(g_thread_pool_new(
          [](gpointer self, gpointer) {
            guarded(nullptr, static_cast<BackgroundCall*>(self)->function_);
          },
          nullptr, 1, FALSE, nullptr)) {}

BackgroundCall::~BackgroundCall() { g_thread_pool_free(pool_, TRUE, TRUE); }

void BackgroundCall::request() {
  if (g_thread_pool_unprocessed(pool_) == 0) g_thread_pool_push(pool_, this, nullptr);
}

}  // namespace jit

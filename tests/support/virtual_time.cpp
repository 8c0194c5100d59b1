// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/support/virtual_time.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <string>
#include <thread>

#include "gst/base/clock.hpp"
#include "gst/runtime/exec/processors.hpp"

namespace jit::test {
namespace {

// The other threads with their counts of context switches, or nothing if one is not asleep. Tests
// spend most of their time here, so it does without streams, which are slow under sanitizers.
std::optional<std::string> sleepers() {
  std::string seen;
  const std::string self = std::to_string(gettid());
  const std::unique_ptr<GDir, Releaser<g_dir_close>> tasks(
      g_dir_open("/proc/self/task", 0, nullptr));
  if (!tasks) g_error("virtual time needs /proc");
  std::array<char, 8192> text{};
  while (const char* id = g_dir_read_name(tasks.get())) {
    if (id == self) continue;
    const int file = open(("/proc/self/task/" + std::string(id) + "/status").c_str(), O_RDONLY);
    if (file < 0) return std::nullopt;
    const ssize_t size = read(file, text.data(), text.size() - 1);
    close(file);
    text.at(std::max<ssize_t>(size, 0)) = 0;
    const char* counts = std::strstr(text.data(), "voluntary_ctxt_switches");
    if (counts == nullptr || std::strstr(text.data(), "State:\tS") == nullptr) return std::nullopt;
    seen.append(id).append(counts);
  }
  return seen;
}

}  // namespace

// One look is not enough: a thread seen asleep may be woken by another that then falls asleep
// before it is seen. Two equal looks prove that none has run in between.
void settle() {
  for (std::optional<std::string> before;;) {
    const std::optional<std::string> after = sleepers();
    if (after && after == before) return;
    before = after;
    if (!after) std::this_thread::yield();
  }
}

VirtualTime::VirtualTime()
    : clock_(GST_TEST_CLOCK(gst_test_clock_new_with_start_time(1000 * GST_SECOND))) {
  // A thread may still be reading it after the test, so it is kept, and hidden from the leak
  // checks.
  static GSList* kept = nullptr;
  kept = g_slist_prepend(kept, gst_object_ref(clock_.get()));
  GST_OBJECT_FLAG_SET(clock_.get(), GST_OBJECT_FLAG_MAY_BE_LEAKED);
  gst_system_clock_set_default(GST_CLOCK(clock_.get()));
  use_clock(GST_CLOCK(clock_.get()));
  // Real work takes no virtual time.
  use_thread_usage([] { return ThreadUsage{std::this_thread::get_id()}; });
}

VirtualTime::~VirtualTime() {
  use_thread_usage(nullptr);
  use_clock(nullptr);
  gst_system_clock_set_default(nullptr);
}

void VirtualTime::advance(double seconds, const std::function<void()>& at_rest) {
  const GstClockTime end = to_clock_time(now() + scale(1s, seconds));
  for (;;) {
    settle();
    if (const ClockIdPtr due{gst_test_clock_process_next_clock_id(clock_.get())}) continue;
    if (at_rest) at_rest();
    const GstClockTime time = to_clock_time(now());
    const GstClockTime next = gst_test_clock_get_next_entry_time(clock_.get());
    if (time == end && next > end) return;
    gst_test_clock_set_time(clock_.get(), std::clamp(next, time, end));
  }
}

void VirtualTime::leap(double seconds) {
  settle();
  gst_test_clock_set_time(clock_.get(), to_clock_time(now() + scale(1s, seconds)));
}

void VirtualTime::complete(const std::function<void()>& action) {
  constexpr double kStep = 0.005;
  constexpr int kMostSteps = 4000;
  std::atomic<bool> done = false;
  std::thread thread([&] {
    action();
    done = true;
  });
  settle();
  for (int steps = 0; !done; ++steps) {
    if (steps == kMostSteps) g_error("deadlock: an action has not ended in 20 virtual seconds");
    advance(kStep);
  }
  thread.join();
}

Rig::~Rig() { change_state(GST_STATE_NULL); }

void Rig::run(double seconds) {
  if (GST_STATE_TARGET(get()) <= GST_STATE_READY) change_state(GST_STATE_PLAYING);
  advance(seconds, [this] { serve_bus(); });
}

bool Rig::run_to_end(double seconds) {
  constexpr double kStep = 0.1;
  for (int step = 0; step * kStep < seconds && !serve_bus(); ++step) run(kStep);
  return serve_bus();
}

void Rig::change_state(GstState state) {
  complete([&] { set_state(state); });
}

}  // namespace jit::test

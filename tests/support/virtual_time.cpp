// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/support/virtual_time.hpp"

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "gst/runtime/clock.hpp"

namespace jit::test {
namespace {

// The other threads with their counts of context switches, or nothing if one is not asleep.
std::optional<std::string> sleepers() {
  std::string seen;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::string id = task.path().filename();
    if (id == std::to_string(gettid())) continue;
    std::ifstream status(task.path() / "status");
    bool asleep = false;
    for (std::string line; std::getline(status, line);) {
      asleep = asleep || line.starts_with("State:\tS");
      if (line.find("ctxt_switches") != std::string::npos) seen += id + line;
    }
    if (!asleep) return std::nullopt;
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
  gst_system_clock_set_default(GST_CLOCK(clock_.get()));
}

VirtualTime::~VirtualTime() { gst_system_clock_set_default(nullptr); }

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

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/supervisor.hpp"

#include <glib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string_view>
#include <thread>

namespace jit::stress {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kMostFailures = 10;

// In memory that both processes share.
struct Journal {
  std::atomic<std::uint64_t> seed;
  std::atomic<std::size_t> length;
  std::array<char, 1U << 16U> text;
};

Journal& journal() {
  static void* const memory =
      mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) g_error("no memory for the journal");
  return *static_cast<Journal*>(memory);
}

// The process then waits to have its stacks read. A sanitizer keeps the signals that it handles.
void stop_at_crashes() {
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = [](int) { static_cast<void>(raise(SIGSTOP)); };
    sigaction(number, &action, nullptr);
  }
}

[[noreturn]] void run_rounds(const Campaign& campaign) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, getppid());
  campaign.begin();
  stop_at_crashes();
  for (; journal().seed < campaign.first_seed + campaign.rounds; ++journal().seed) {
    journal().length = 0;
    campaign.round(journal().seed);
  }
  journal().length = 0;
  campaign.end();
  std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): leak checkers run at exit.
}

void print_stacks(pid_t child) {
  const std::string command =
      "gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set print frame-arguments none' "
      "-ex 'thread apply all bt 60' -p " +
      std::to_string(child);
  g_spawn_command_line_sync(command.c_str(), nullptr, nullptr, nullptr, nullptr);
}

void tell(const char* fate) {
  std::cout << "\nFAILED: seed " << journal().seed << " " << fate << "\n"
            << std::string_view(journal().text.data(), journal().length) << std::flush;
}

// False if it has failed.
bool watch(pid_t child, Clock::duration patience) {
  std::uint64_t seed = journal().seed;
  Clock::time_point began = Clock::now();
  int status = 0;
  while (waitpid(child, &status, WNOHANG | WUNTRACED) == 0) {
    if (seed != journal().seed) {
      seed = journal().seed;
      began = Clock::now();
    }
    if (Clock::now() - began > patience) break;
    std::this_thread::sleep_for(20ms);
  }
  const bool hung = Clock::now() - began > patience && status == 0;
  if (!hung && !WIFSTOPPED(status)) {
    if (status != 0) tell("has ended the process");
    return status == 0;
  }
  tell(hung ? "hangs" : "has crashed or failed a check");
  print_stacks(child);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return false;
}

}  // namespace

bool supervise(const Campaign& campaign) {
  const std::uint64_t end = campaign.first_seed + campaign.rounds;
  int failures = 0;
  for (journal().seed = campaign.first_seed; journal().seed < end && failures < kMostFailures;) {
    const pid_t child = fork();
    if (child < 0) g_error("cannot fork");
    if (child == 0) run_rounds(campaign);
    if (watch(child, campaign.patience)) continue;
    ++failures;
    if (journal().seed < end) ++journal().seed;
  }
  std::cout << journal().seed - campaign.first_seed << " rounds from seed " << campaign.first_seed
            << ", " << failures << " failed\n";
  return failures == 0;
}

void note(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Journal& notes = journal();
  notes.length +=
      ("  " + line + "\n").copy(notes.text.data() + notes.length, notes.text.size() - notes.length);
}

void fail(const std::string& reason) {
  note("FAULT: " + reason);
  std::abort();
}

}  // namespace jit::stress

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/interruption.hpp"

#include <csignal>

namespace jit::tool {
namespace {

constexpr int kDeathBySignal = 128;

std::atomic<bool> interrupted = false;
std::atomic<int> exit_code = 0;

extern "C" void note_interruption(int signal) {
  exit_code = kDeathBySignal + signal;
  interrupted = true;
}

}  // namespace

const std::atomic<bool>& catch_interruptions() {
  // NOLINTBEGIN(cert-err33-c): these fail only for a signal that does not exist.
  std::signal(SIGINT, note_interruption);
  std::signal(SIGTERM, note_interruption);
  // What nohup has turned off stays off.
  if (std::signal(SIGHUP, note_interruption) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  // NOLINTEND(cert-err33-c)
  return interrupted;
}

int interruption_code() { return exit_code; }

}  // namespace jit::tool

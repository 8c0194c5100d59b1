// SPDX-License-Identifier: LGPL-2.1-or-later

// What GST_TRACERS=jit costs a 30 fps camera pipeline.

#include <glib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <stdexcept>
#include <vector>

#include "gst/base/handles.hpp"
#include "tests/benchmarks/bench.hpp"

namespace jit::test {
namespace {

constexpr int kFrames = 900;
constexpr int kRounds = 3;
constexpr double kSeconds = kFrames / 30.0;

// Hooks cannot be removed, so each run is a process of its own.
GPid start_camera(int width, int height, bool traced) {
  const std::string command =
      std::string("env GST_TRACERS=") + (traced ? "jit" : "") +
      " gst-launch-1.0 -q videotestsrc is-live=true pattern=ball num-buffers=" +
      std::to_string(kFrames) +
      " ! video/x-raw,format=YUY2,framerate=30/1,width=" + std::to_string(width) +
      ",height=" + std::to_string(height) +
      " ! jitsrc ! videoconvert ! video/x-raw,format=I420 ! jitfilter ! jpegenc ! fakesink";
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> words(g_strsplit(command.c_str(), " ", 0));
  constexpr auto kFlags = static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                                   G_SPAWN_STDERR_TO_DEV_NULL);
  GPid process = 0;
  if (!g_spawn_async(nullptr, words.get(), nullptr, kFlags, nullptr, nullptr, &process, nullptr))
    throw std::runtime_error("gst-launch-1.0 does not start");
  return process;
}

double cpu_ms_of(GPid process) {
  int status = 0;
  rusage usage{};
  if (wait4(process, &status, 0, &usage) != process || status != 0)
    throw std::runtime_error("gst-launch-1.0 has failed");
  const auto ms = [](timeval time) {
    return 1e3 * static_cast<double>(time.tv_sec) + 1e-3 * static_cast<double>(time.tv_usec);
  };
  return ms(usage.ru_utime) + ms(usage.ru_stime);
}

// Both pipelines run at once, to meet the same machine.
void measure_tracer(int width, int height) {
  std::vector<double> plain;
  std::vector<double> added;
  for (int round = 0; round < kRounds; ++round) {
    const GPid without = start_camera(width, height, false);
    // Half a frame apart, or the two would evict each other's pictures.
    g_usleep(G_USEC_PER_SEC / 60);
    const GPid with = start_camera(width, height, true);
    plain.push_back(cpu_ms_of(without));
    added.push_back(cpu_ms_of(with) - plain.back());
  }
  const double plain_ms = median(plain);
  const double added_ms = median(added);
  g_print("  %4dx%-4d %10.0f %10.0f %10.3f %14.1f %14.2f\n", width, height, plain_ms,
          plain_ms + added_ms, 1 + added_ms / plain_ms, added_ms * 1e3 / kFrames,
          added_ms / (kSeconds * 1e3) * 100);
}

}  // namespace

bool compare_tracing() {
  g_print("\nCPU ms for %.0f s of a 30 fps camera through 8 elements, median of %d\n", kSeconds,
          kRounds);
  g_print("  %-9s %10s %10s %10s %14s %14s\n", "", "plain", "traced", "ratio", "us a frame",
          "% of one core");
  // With small pictures the cost stands out from the noise. Large ones leave the caches cold.
  measure_tracer(64, 48);
  measure_tracer(1920, 1080);
  return true;
}

}  // namespace jit::test

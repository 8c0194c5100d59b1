// SPDX-License-Identifier: LGPL-2.1-or-later

// The processor time that it takes to serve several formats from one camera.

#include <array>

#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr double kSeconds = 10;
constexpr std::array kWishes{
    "I420,width=1280,height=720,framerate=30/1", "BGR,width=640,height=360,framerate=10/1",
    "RGB,width=640,height=360,framerate=5/1",    "GRAY8,width=640,height=360,framerate=15/1",
    "NV12,width=960,height=540,framerate=15/1",  "RGB,width=320,height=180,framerate=5/1"};

double cpu_of(const std::string& rest) {
  Pipeline pipeline(
      "videotestsrc is-live=true pattern=black ! "
      "video/x-raw,format=YUY2,width=1920,height=1080,framerate=30/1,colorimetry=bt709 ! " +
      rest);
  const double before = cpu_seconds();
  pipeline.play_until(kSeconds);
  return cpu_seconds() - before;
}

std::string branches(const std::string& between) {
  std::string text;
  for (const char* wish : kWishes)
    text += " fork. ! " + between + " video/x-raw,format=" + wish + " ! fakesink";
  return text;
}

}  // namespace

bool compare_fanout() {
  g_print("\nSix formats from a 1080p camera: CPU seconds beyond the camera's own, in %.0f s\n",
          kSeconds);
  const double camera = cpu_of("fakesink");
  const double tee =
      cpu_of("tee name=fork" + branches("queue ! videorate drop-only=true ! videoconvertscale !")) -
      camera;
  const double broker = cpu_of("typebroker name=fork" + branches("")) - camera;
  g_print("  %-28s %6.2f\n  %-28s %6.2f\n", "tee, rate dropped first", tee, "typebroker", broker);
  return at_most("CPU over tee's", broker / tee, 0.3);
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// The processor time that it takes to serve several formats from one camera.

#include <algorithm>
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

std::string branches() {
  std::string text;
  for (const char* wish : kWishes)
    text += std::string(" fork. ! video/x-raw,format=") + wish + " ! fakesink";
  return text;
}

// Each format is made of the nearest that another consumer needs anyway, after its rate is dropped,
// and all on one thread. `first` leads from the camera to the largest.
std::string cascade(const std::string& first) {
  const auto to = [](std::size_t wish) {
    return std::string(" ! video/x-raw,format=") + kWishes.at(wish);
  };
  const std::string sink = " ! fakesink async=false ";
  const std::string drop = " ! videorate drop-only=true";
  return first + to(0) + " ! tee name=large" + sink +                                        //
         "large." + drop + " ! video/x-raw,framerate=15/1 ! tee name=half" +                 //
         " ! videoscale ! video/x-raw,width=960,height=540 ! videoconvert" + to(4) + sink +  //
         "half. ! videoscale ! video/x-raw,width=640,height=360 ! tee name=small" +          //
         " ! videoconvert" + to(3) + sink +                                                  //
         "small." + drop + " ! videoconvert" + to(1) + sink +                                //
         "small." + drop + " ! video/x-raw,framerate=5/1 ! tee name=rare" +                  //
         " ! videoconvert" + to(2) + sink +                                                  //
         "rare. ! videoscale ! video/x-raw,width=320,height=180 ! videoconvert" + to(5) + sink;
}

}  // namespace

bool compare_fanout() {
  g_print("\nSix formats from a 1080p camera: CPU seconds beyond the camera's own, in %.0f s\n",
          kSeconds);
  const double camera = cpu_of("fakesink");
  const double stock =
      std::min({cpu_of(cascade("videoconvertscale")),
                cpu_of(cascade("videoconvert ! video/x-raw,format=I420 ! videoscale")),
                cpu_of(cascade("videoscale ! video/x-raw,format=YUY2 ! videoconvert"))}) -
      camera;
  const double broker = cpu_of("typebroker name=fork" + branches()) - camera;
  g_print("  %-28s %6.2f\n  %-28s %6.2f\n", "the best cascade of tees", stock, "typebroker",
          broker);
  return at_most("CPU over the cascade's", broker / stock, 1);
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// The processor time that it takes to give a detector a few pictures of a recorded H.264 camera.

#include <filesystem>

#include "tests/benchmarks/bench.hpp"
#include "tests/directory/child.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr const char* kMovingBars =
    "videotestsrc horizontal-speed=4 num-buffers=240 ! "
    "video/x-raw,format=I420,width=1920,height=1080,framerate=30/1 ! "
    "x264enc speed-preset=veryfast bitrate=4000 bframes=0 key-int-max=30 "
    "option-string=scenecut=0 ! matroskamux ! filesink name=file";

// Plays the description, whose element "file" gets that path, and returns the CPU seconds.
double cpu_to_end(const std::string& description, const std::filesystem::path& file) {
  Pipeline pipeline(description);
  g_object_set(pipeline.element("file").get(), "location", file.c_str(), nullptr);
  const double before = cpu_seconds();
  pipeline.play_until(1000);
  return cpu_seconds() - before;
}

}  // namespace

bool compare_decoding() {
  g_print("\nA recorded 1080p H.264 camera with a keyframe a second: CPU seconds in 8 s\n");
  const Scratch scratch;
  const std::filesystem::path file = scratch / "camera.mkv";
  cpu_to_end(kMovingBars, file);
  const auto cpu_of = [&](const std::string& fork, const std::string& decoder, int rate) {
    return cpu_to_end("filesrc name=file ! matroskademux ! identity sync=true ! " + fork +
                          " name=b b. ! video/x-h264 ! fakesink async=false b. ! " + decoder +
                          "video/x-raw,format=RGB,width=320,height=180,framerate=" +
                          std::to_string(rate) + "/1 ! fakesink async=false",
                      file);
  };
  const std::string stock =
      "avdec_h264 max-threads=1 ! videorate drop-only=true ! videoconvertscale ! ";
  const double by_hand =
      cpu_of("tee", "queue ! identity drop-buffer-flags=delta-unit ! " + stock, 1);
  g_print("  %-36s %6.2f\n", "1 fps, keyframes picked by hand", by_hand);
  bool holds = true;
  for (const int rate : {1, 2}) {
    const double whole = cpu_of("tee", "queue ! " + stock, rate);
    const double broker = cpu_of("jitsrc live=true ! typebroker", "", rate);
    g_print("  %d %-34s %6.2f\n  %d %-34s %6.2f\n", rate, "fps, tee and a decoder", whole, rate,
            "fps, typebroker", broker);
    holds &= at_most("CPU over decoding every frame", broker / whole, rate == 1 ? 0.35 : 0.8);
  }
  return holds;
}

}  // namespace jit::test

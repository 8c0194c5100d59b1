// SPDX-License-Identifier: LGPL-2.1-or-later

// Two slow branches of one camera are composited: how many outputs show one frame on both sides,
// and how old they are.

#include <cmath>
#include <cstdint>
#include <list>
#include <utility>

#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr double kWarmUp = 5;
constexpr double kSeconds = 25;
constexpr int kFps = 30;
constexpr int kNumbers = 256;

// Each frame has its number in its first pixel, so an output says what it was made from.
class Contender {
 public:
  Contender(const char* name, const std::string& join, const std::string& gate,
            const std::string& joint)
      : name_(name),
        pipeline_(join + " ! video/x-raw,format=I420 ! fakesink name=sink " + camera(kFps) +
                  " ! identity name=numbers" + gate + " ! tee name=fork  fork. ! " + joint +
                  " ! identity name=left ! join.sink_0  fork. ! " + joint +
                  " ! identity name=right ! join.sink_1") {
    pipeline_.on_buffer("numbers", [](GstBuffer* frame) {
      gst_buffer_memset(frame, 0, frame->offset % kNumbers, 1);
    });
    pipeline_.set_cost("left", 70);
    pipeline_.set_cost("right", 110);
    pipeline_.on_buffer("sink", [this](GstBuffer* picture) { see(picture); });
  }

  void play_until(double second) { pipeline_.play_until(second); }

  struct Outcome {
    double matched_share, fresh_fps, age_ms;
  };

  [[nodiscard]] Outcome finish() {
    pipeline_.set_state(GST_STATE_NULL);
    const Outcome outcome{matched_ / outputs_, fresh_ / (last_second_ - kWarmUp),
                          ages_ms_ / fresh_};
    g_print("  %-24s %12.2f %14.2f %8.0f\n", name_, outcome.matched_share, outcome.fresh_fps,
            outcome.age_ms);
    return outcome;
  }

 private:
  void see(GstBuffer* picture) {
    std::uint8_t left = 0;
    std::uint8_t right = 0;
    gst_buffer_extract(picture, 0, &left, 1);
    gst_buffer_extract(picture, 64, &right, 1);
    const bool fresh = std::exchange(last_right_, right) != right;
    const double second = pipeline_.second();
    if (second < kWarmUp) return;
    last_second_ = second;
    ++outputs_;
    matched_ += left == right ? 1 : 0;
    if (!fresh) return;
    ++fresh_;
    ages_ms_ += 1000 * std::fmod(second * kFps - right, kNumbers) / kFps;
  }

  const char* name_;
  std::uint8_t last_right_ = 0;
  double last_second_ = 0;
  double outputs_ = 0;
  double matched_ = 0;
  double fresh_ = 0;
  double ages_ms_ = 0;
  Pipeline pipeline_;
};

}  // namespace

bool compare_joins() {
  g_print("\nBranches of 70 and 110 ms, composited, 30 fps camera, %.0f s\n", kSeconds);
  const std::string mixer = "compositor sink_1::xpos=64";
  std::list<Contender> contenders;
  contenders.emplace_back("gst-jit", "jitfuse name=join align=timestamp element=\"" + mixer + "\"",
                          " ! jitsrc", "jitfilter");
  // With less latency, the mixer would drop results of the slow branch as late.
  contenders.emplace_back("leaky queue each", mixer + " name=join latency=120000000", "",
                          kLeakyQueue);
  for (Contender& contender : contenders) contender.play_until(0);
  for (Contender& contender : contenders) contender.play_until(kSeconds);

  g_print("  %-24s %12s %14s %8s\n", "", "from 1 frame", "slow results/s", "age ms");
  const Contender::Outcome ours = contenders.front().finish();
  const Contender::Outcome leaky = contenders.back().finish();
  bool holds = at_least("share of outputs from one frame", ours.matched_share, 1);
  holds &= at_least("rate over leaky queues'", ours.fresh_fps / leaky.fresh_fps, 0.95);
  holds &= at_most("latency over leaky queues'", ours.age_ms / leaky.age_ms, 1.03);
  return holds;
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// Cameras that share a pool: what each gets of it, and how fresh its results are.

#include <algorithm>
#include <atomic>
#include <random>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr double kPeriod = 1000.0 / 30;
constexpr double kFrom = 3;
constexpr double kUntil = 9;

/// A camera, a stage that prepares its frames and a detector.
struct Line {
  std::string gate = "jitsrc pool=p workers=2";
  std::string joint = "jitfilter pool=p";
  double prepare_ms = 10;
  double detector_ms = 30;
  int fps = 30;
};
Line accelerated() { return {"jitsrc", "jitfilter pool=p workers=1"}; }

std::string describe(const std::vector<Line>& lines) {
  std::ostringstream text;
  for (std::size_t n = 0; n < lines.size(); ++n) {
    text << camera(lines[n].fps, "camera" + std::to_string(n)) << " ! " << lines[n].gate
         << " name=gate" << n << " ! identity name=prepare" << n << " ! " << lines[n].joint
         << " ! identity name=detector" << n << " ! fakesink name=sink" << n << " ";
  }
  return text.str();
}

struct Crowd : Rig {
  explicit Crowd(const std::vector<Line>& lines, double jitter = 0) : Rig(describe(lines)) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string n = std::to_string(i);
      set_cost("prepare" + n, lines[i].prepare_ms);
      on_buffer("detector" + n, [this, ms = lines[i].detector_ms, random = std::mt19937(i),
                                 factor = std::uniform_real_distribution(1 - jitter, 1 + jitter)](
                                    GstBuffer*) mutable {
        const int working = ++detecting;
        if (working > most_detecting) most_detecting = working;
        spend(ms * factor(random));
        --detecting;
      });
      meter("sink" + n);
    }
    run(kUntil);
  }
  ~Crowd() { change_state(GST_STATE_NULL); }
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;

  [[nodiscard]] Figures of(std::size_t n) const {
    return figures(kFrom, kUntil, "sink" + std::to_string(n));
  }
  [[nodiscard]] Figures all() const { return figures(kFrom, kUntil); }
  void check_rate(std::size_t n, double fps) const {
    CHECK_GE(of(n).fps, 0.9 * fps);
    CHECK_LE(of(n).fps, 1.1 * fps);
  }

  std::atomic<int> detecting = 0;
  std::atomic<int> most_detecting = 0;
};

TEST_CASE(frames_run_straight_through_and_cameras_take_turns) {
  const Crowd crowd(std::vector(8, Line{}), 0.2);
  CHECK_GE(crowd.all().fps, 49);
  CHECK_LE(crowd.all().worst_ms, 10 + 36 + kPeriod);
  CHECK_EQ(crowd.most_detecting.load(), 2);
  for (std::size_t n = 0; n < 8; ++n) crowd.check_rate(n, 50.0 / 8);

  const StructurePtr stats = crowd.stats("gate0");
  CHECK_EQ(std::string(gst_structure_get_string(stats.get(), "bottleneck")), "pool p");
  CHECK_GE(number(stats, "bottleneck-time"), 140 * GST_MSECOND);
  CHECK_LE(number(stats, "bottleneck-time"), 180 * GST_MSECOND);
}

TEST_CASE(gates_outside_the_pool_send_each_frame_for_its_turn) {
  const Crowd crowd(std::vector(8, accelerated()), 0.1);
  CHECK_GE(crowd.all().fps, 0.95 * 1000 / 30);
  CHECK_LE(crowd.all().mean_ms, 40 + kPeriod);
  CHECK_EQ(crowd.most_detecting.load(), 1);
  for (std::size_t n = 0; n < 8; ++n) crowd.check_rate(n, 1000.0 / 30 / 8);
}

TEST_CASE(cameras_pass_through_one_pool_into_another) {
  const Crowd crowd(std::vector(6, Line{"jitsrc pool=cpu workers=2", accelerated().joint}), 0.1);
  CHECK_GE(crowd.all().fps, 0.95 * 1000 / 30);
  CHECK_LE(crowd.all().mean_ms, 40 + kPeriod);
  for (std::size_t n = 0; n < 6; ++n) crowd.check_rate(n, 1000.0 / 30 / 6);
}

TEST_CASE(weights_divide_the_pool) {
  for (const auto& [line, fps] : {std::pair(Line{}, 50.0), {accelerated(), 1000.0 / 30}}) {
    std::vector lines(5, line);
    lines[0].gate += " weight=3";
    lines[1].gate += " weight=2";
    const Crowd crowd(lines);
    CHECK_GE(crowd.all().fps, 0.93 * fps);
    for (std::size_t n = 0; n < 5; ++n)
      crowd.check_rate(n, fps / 8 * (n < 2 ? 3.0 - static_cast<double>(n) : 1));
  }
}

TEST_CASE(shares_are_of_time_and_not_of_frames) {
  for (const auto& [line, fps] : {std::pair(Line{}, 50.0), {accelerated(), 1000.0 / 30}}) {
    std::vector lines(5, line);
    lines[0].prepare_ms *= 2;
    lines[0].detector_ms *= 2;
    const Crowd crowd(lines);
    crowd.check_rate(0, fps / 10);
    for (std::size_t n = 1; n < 5; ++n) crowd.check_rate(n, fps / 5);
  }
}

TEST_CASE(camera_that_needs_less_leaves_the_rest_to_the_others) {
  for (const auto& [line, fps] : {std::pair(Line{}, 50.0), {accelerated(), 1000.0 / 30}}) {
    std::vector lines(5, line);
    lines[0].fps = 2;
    lines[1].gate += " max-rate=3";
    const Crowd crowd(lines);
    crowd.check_rate(0, 2);
    crowd.check_rate(1, 3);
    for (std::size_t n = 2; n < 5; ++n) crowd.check_rate(n, (fps - 5) / 3);
  }
}

TEST_CASE(heavy_camera_takes_no_more_than_it_can_use) {
  for (const char* gate : {"jitsrc weight=4", "jitsrc weight=100"}) {
    const Crowd crowd(
        {{gate, accelerated().joint, 0, 60, 5}, {"jitsrc", "jitfilter pool=p", 0, 60}});
    crowd.check_rate(0, 5);
    CHECK_GE(crowd.of(1).fps, 0.85 * 700 / 60);
  }
  const Crowd crowd({{"jitsrc weight=4", "jitfilter pool=p workers=2", 0, 60},
                     {"jitsrc", "jitfilter pool=p", 0, 60}});
  for (const std::size_t n : {0, 1}) crowd.check_rate(n, 1000.0 / 60);
}

TEST_CASE(raised_weight_ends_starvation) {
  Rig rig(camera(30, "a") +
          " ! jitsrc name=gate pool=p workers=1 weight=0.001 ! identity name=light ! fakesink " +
          camera(30, "b") + " ! jitsrc pool=p ! identity name=heavy ! fakesink");
  for (const char* name : {"light", "heavy"}) rig.set_cost(name, 50);
  rig.meter("light");
  rig.run(2);
  g_object_set(rig.element("gate").get(), "weight", 1.0, nullptr);
  rig.run(3);
  CHECK_GE(rig.figures(2.5).fps, 9.5);
}

TEST_CASE(pool_with_time_to_spare_skips_nothing) {
  for (Line line : {Line{}, accelerated()}) {
    line.prepare_ms = 1;
    line.detector_ms = 2;
    std::vector lines(6, line);
    lines[0].detector_ms = 15;
    const Crowd crowd(lines);
    CHECK_GE(crowd.all().fps, 0.99 * 6 * 30);
  }
}

TEST_CASE(gates_inside_and_outside_a_pool_get_equal_shares) {
  std::vector lines(3, accelerated());
  lines.resize(6, Line{"jitsrc pool=p", "identity", 0});
  const Crowd crowd(lines, 0.1);
  for (std::size_t n = 0; n < 6; ++n) crowd.check_rate(n, 1000.0 / 30 / 6);
}

TEST_CASE(stream_with_no_gate_gets_its_share_and_no_more) {
  Rig rig("fakesrc ! jitfilter pool=p workers=1 ! identity name=bulk ! fakesink async=false " +
          camera() + " ! jitsrc pool=p ! identity name=detector ! fakesink");
  for (const char* name : {"bulk", "detector"}) {
    rig.set_cost(name, 40);
    rig.meter(name);
  }
  rig.run(6);
  for (const char* name : {"bulk", "detector"}) CHECK_GE(rig.figures(1, 6, name).fps, 12);
  CHECK_LE(rig.figures(1, 6, "detector").worst_ms, 40 + kPeriod);
}

TEST_CASE(one_camera_alone_keeps_several_workers_busy) {
  const Crowd crowd({{.prepare_ms = 60, .detector_ms = 70}});
  CHECK_GE(crowd.all().fps, 0.95 * 1000 / 70);
  CHECK_LE(crowd.all().mean_ms, 130 + kPeriod);
}

TEST_CASE(joins_share_a_pool_and_their_sets_stay_fresh) {
  for (const char* align : {"arrival", "timestamp"}) {
    for (const char* gate : {"jitsrc", "jitsrc pool=p"}) {
      std::ostringstream text;
      for (int n = 0; n < 4; ++n) {
        text << " jitfuse name=f" << n << " align=" << align
             << " pool=p workers=1 ! identity name=d" << n << " ! fakesink";
        for (const char* side : {"left", "right"})
          text << " " << camera(30, side + std::to_string(n)) << " ! " << gate << " ! f" << n
               << ".";
      }
      Rig rig(text.str());
      for (const char* name : {"d0", "d1", "d2", "d3"}) {
        rig.set_cost(name, 50);
        rig.meter(name);
      }
      rig.run(kUntil);
      CHECK_GE(rig.figures(kFrom).fps, 18.5);
      CHECK_LE(rig.figures(kFrom).mean_ms, 50 + 1.5 * kPeriod);
      CHECK_EQ(number(rig.stats("f0"), "partial-sets"), 0U);
    }
  }
}

TEST_CASE(branches_of_a_broker_share_by_their_own_weights) {
  for (const char* gate : {"identity", "jitsrc", "jitsrc pool=p"}) {
    Rig rig(camera() + " ! " + gate +
            " ! typebroker name=b pool=p workers=1 src_0::weight=2 b.src_0 ! identity name=d0 ! "
            "fakesink b.src_1 ! identity name=d1 ! fakesink b.src_2 ! identity name=d2 ! fakesink");
    for (const char* name : {"d0", "d1", "d2"}) {
      rig.set_cost(name, 50);
      rig.meter(name);
    }
    rig.run(kUntil);
    CHECK_GE(rig.figures(kFrom, kUntil, "d0").fps, 9);
    for (const char* name : {"d1", "d2"}) CHECK_GE(rig.figures(kFrom, kUntil, name).fps, 4.5);
    CHECK_LE(rig.figures(kFrom).mean_ms, 50 + 1.5 * kPeriod);
  }
}

}  // namespace
}  // namespace jit::test

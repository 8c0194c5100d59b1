// SPDX-License-Identifier: LGPL-2.1-or-later

// A link's control unit, and the offset between two hosts' clocks.

#include <gtest/gtest.h>

#include <random>

#include "gst/core/control/clock_offset.hpp"
#include "gst/core/control/transit.hpp"

namespace jit {
namespace {

constexpr Time kStart(1000s);

TEST(ClockOffset, FollowsADriftingClockAcrossALinkThatIsOftenFullOneWay) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto theirs = [](Time ours) { return ours + 77h + scale(ours - kStart, 1e-4); };
  ClockOffset offset;
  for (Time asked = kStart; asked < kStart + 1h; asked += 250ms) {
    const Duration queued =
        asked > kStart && random() % 10 > 0 ? 1ms * static_cast<int>(random() % 200) : 0ms;
    const Time answered = asked + 2ms + queued;
    offset.observe(asked, theirs(asked + 1ms), answered);
    ASSERT_LT(abs(offset.value() - (theirs(answered) - answered)), 6ms);
  }
}

TEST(ClockOffset, IsZeroOnOneHostAndFollowsAStep) {
  ClockOffset offset;
  offset.observe(kStart, kStart + 10us, kStart + 100us);
  EXPECT_EQ(offset.value(), 0ns);
  offset.observe(kStart + 1s, kStart + 61s + 5ms, kStart + 1s + 10ms);
  EXPECT_EQ(offset.value(), 60s);
}

// A sender that does as it is told, a wire, and a receiver that takes `work` for each frame.
struct Outcome {
  double fps = 0;
  Duration worst_wait{};
  Bottleneck claim;
};

Outcome simulate(Duration transmission, Duration one_way, Duration work) {
  Transit transit(1, "link");
  transit.set_pacing(Pacing{});
  transit.set_round_trip(2 * one_way);
  Outcome outcome;
  std::deque<std::pair<Time, Sync>> answers;
  Time wanted = kStart;
  Time wire_free;
  Time receiver_free;
  std::uint64_t sent = 0;
  for (Time now = kStart; now < kStart + 30s; now += 100us) {
    const auto obey = [&](const Outbox& outbox) {
      if (outbox.sync) wanted = now + outbox.sync->forecast.value_or(Forecast{}).wanted_in;
      if (outbox.bottleneck) outcome.claim = *outbox.bottleneck;
    };
    for (; !answers.empty() && answers.front().first <= now; answers.pop_front()) {
      obey(transit.arrived(now, true));
      obey(transit.receive(now, answers.front().second));
    }
    if (now < wanted) continue;
    obey(transit.send(now, ++sent));
    wire_free = std::max(wire_free, now) + transmission;
    const Time arrives = wire_free + one_way;
    receiver_free = std::max(receiver_free, arrives) + work;
    answers.push_back(
        {arrives + one_way, {2, sent, work, work, 1, Forecast{receiver_free - arrives, sent}}});
    if (now < kStart + 10s) continue;
    outcome.fps += 1.0 / 20;
    outcome.worst_wait =
        std::max(outcome.worst_wait, receiver_free - now - transmission - one_way - work);
  }
  return outcome;
}

TEST(Transit, KeepsTheSlowerOfWireAndReceiverBusyWithNoQueueAtAnyDistance) {
  for (const Duration one_way : {0ms, 5ms, 150ms}) {
    for (const auto& [transmission, work] : {std::pair(80ms, 10ms), {10ms, 80ms}, {40ms, 40ms}}) {
      const Outcome outcome = simulate(transmission, one_way, work);
      EXPECT_GT(outcome.fps, 0.97 / to_seconds(std::max(transmission, work)));
      EXPECT_LT(outcome.worst_wait, 2ms);
      EXPECT_LT(abs(outcome.claim.time - transmission), 1ms);
      EXPECT_EQ(outcome.claim.name, "link");
    }
  }
}

TEST(Transit, BacksOffFromAWireThatHasStalled) {
  Transit transit(1, "link");
  transit.set_pacing(Pacing{});
  transit.send(kStart, 1);
  transit.arrived(kStart + 10ms, true);
  transit.receive(kStart + 10ms, Sync{2, 1, 1ms, 1ms, 0, Forecast{}});
  transit.send(kStart + 20ms, 2);
  const Outbox outbox = transit.send(kStart + 2s, 3);
  EXPECT_GT(outbox.sync.value_or(Sync{}).forecast.value_or(Forecast{}).wanted_in, 2s);
}

TEST(Transit, ReportsACongestionUnderTheReactivePolicy) {
  Transit transit(1, "link");
  transit.set_pacing(Pacing{Policy::kReactive});
  EXPECT_FALSE(transit.send(kStart, 1).sync);
  EXPECT_FALSE(transit.send(kStart + 10ms, 2).sync);
  const Sync congestion = transit.send(kStart + 20ms, 3).sync.value_or(Sync{});
  EXPECT_EQ(congestion.frames, 2U);
  EXPECT_FALSE(congestion.forecast);
}

}  // namespace
}  // namespace jit

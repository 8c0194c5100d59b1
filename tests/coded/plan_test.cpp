// SPDX-License-Identifier: LGPL-2.1-or-later

// The choice of frames to decode and to keep, against a decoder that checks its references.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "gst/core/coded/decode_plan.hpp"
#include "gst/core/coded/history.hpp"

namespace jit {
namespace {

constexpr Duration kFramePeriod = 40ms;

struct Coded {
  CodedFrame frame;
  int picture;
  std::vector<int> references;
};

// In the order of decoding, with `b_frames` that nothing refers to between the others.
std::vector<Coded> make_stream(int pictures, int gop, int b_frames, bool open) {
  std::vector<Coded> stream;
  const auto add = [&](int picture, EntryPoint entry, std::vector<int> references) {
    const Time arrived(kFramePeriod * std::ssize(stream));
    const bool between = references.size() == 2;
    stream.push_back({{.at = kFramePeriod * picture,
                       .arrived = arrived,
                       .bytes = 1000,
                       .entry = entry,
                       .disposable = between,
                       .leading = between && references.back() % gop == 0},
                      picture,
                      std::move(references)});
  };
  add(0, EntryPoint::kClosedGop, {});
  for (int last = 0; last < pictures - 1;) {
    const int key = (last / gop + 1) * gop;
    const int limit = open || last == key - 1 ? key : key - 1;
    const int next = std::min({last + b_frames + 1, limit, pictures - 1});
    if (next == key) {
      add(next, open ? EntryPoint::kOpenGop : EntryPoint::kClosedGop, {});
    } else {
      add(next, EntryPoint::kNone, {last});
    }
    for (int between = last + 1; between < next; ++between)
      add(between, EntryPoint::kNone, {last, next});
    last = next;
  }
  return stream;
}

// A plan with one consumer, and a decoder that holds `delay` pictures.
struct Player {
  std::vector<Coded> stream;
  std::size_t delay = 0;
  PictureNeed need = {};
  DecodePlan plan = {};
  std::set<int> made = {};
  std::map<int, DecodePlan::Number> held = {};
  std::vector<int> fed = {};
  std::vector<int> taken = {};
  std::size_t longest_burst = 0;

  void give_up_one() {
    const auto [picture, number] = *held.begin();
    held.erase(held.begin());
    if (!plan.take(number, {&need, 1})) return;
    const std::optional<Duration> gop = plan.keyframe_period({&need, 1});
    if (need.rate == 0 ||
        need.cadence.take(kFramePeriod * picture, gop.value_or(kFramePeriod), need.rate) ||
        (gop && DecodePlan::takes_each_keyframe(*gop, need.rate)))
      taken.push_back(picture);
  }

  void work(bool pauses) {
    using Action = DecodePlan::Step::Action;
    const std::size_t before = fed.size();
    for (DecodePlan::Step step; (step = plan.next({&need, 1}, pauses)).action != Action::kWait;) {
      if (step.action == Action::kDrain) {
        while (!held.empty()) give_up_one();
        continue;
      }
      if (step.action == Action::kStart) made.clear();
      const Coded& coded = stream.at(step.frame);
      for (const int reference : coded.references)
        ASSERT_TRUE(made.contains(reference)) << coded.picture << " lacks " << reference;
      made.insert(coded.picture);
      fed.push_back(coded.picture);
      held[coded.picture] = step.frame;
      while (held.size() > delay) give_up_one();
    }
    longest_burst = std::max(longest_burst, fed.size() - before);
  }

  void play() {
    need.period = kFramePeriod;
    for (const Coded& each : stream) {
      if (each.picture == 60) longest_burst = 0;
      if (need.patience) need.wanted = each.frame.arrived;
      plan.add(each.frame);
      work(false);
    }
    work(true);
  }
};

TEST(DecodePlan, AnyStreamAndRateGetsItsPicturesInOrderWithTheirReferences) {
  std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 500; ++round) {
    const int gop = 1 + static_cast<int>(dice() % 80);
    const int b_frames = static_cast<int>(dice() % 4);
    const double rate = round % 4 == 0 ? 0 : 0.2 + static_cast<double>(dice() % 100) / 8;
    Player player{make_stream(750, gop, b_frames, dice() % 2 == 0), (b_frames > 0) + dice() % 3};
    player.need.rate = rate;
    if (dice() % 2 == 0) player.need.patience = 200ms;
    player.play();
    SCOPED_TRACE(testing::Message() << "round " << round << ", GOP " << gop << ", rate " << rate);
    const std::vector<int>& taken = player.taken;
    EXPECT_EQ(std::ranges::adjacent_find(taken, std::greater_equal()), taken.end());
    if (rate == 0) {
      EXPECT_EQ(taken.size(), 750U);
      EXPECT_EQ(player.fed.size(), 750U);
    } else {
      EXPECT_NEAR(static_cast<double>(taken.size()), 30 * rate, 2 + 0.06 * 30 * rate);
    }
  }
}

TEST(DecodePlan, TimesThatAreOutOfOrderCostNoPicture) {
  Player player{make_stream(240, 24, 2, true), 5, {.patience = 200ms}};
  for (Coded& each : player.stream)
    each.frame.at = kFramePeriod * each.picture + (each.picture % 2 == 0 ? 60ms : 0ms);
  player.play();
  EXPECT_EQ(player.taken.size(), 240U);
}

TEST(DecodePlan, FramesThatNothingRefersToAreLeftOut) {
  Player player{make_stream(48, 24, 2, false), 1, {.rate = 25.0 / 12}};
  player.play();
  EXPECT_EQ(player.taken, (std::vector{0, 12, 24, 36}));
  // One frame after each wanted one pushes its picture out.
  EXPECT_EQ(player.fed, (std::vector{0, 3, 6, 9, 12, 15, 24, 27, 30, 33, 36, 39}));
}

TEST(DecodePlan, LiveFramesAreDecodedAsTheyComeOnceTheGopIsKnown) {
  for (const int gop : {50, 400}) {
    Player player{make_stream(750, gop, 0, false), 0, {.rate = 1, .patience = 200ms}};
    player.play();
    EXPECT_EQ(player.longest_burst, 1U);
    EXPECT_EQ(player.taken.size(), 30U);
  }
}

TEST(DecodePlan, KeyframesThatStopComingAreNotWaitedFor) {
  Player player{make_stream(500, 25, 0, false), 0, {.rate = 1, .patience = 200ms}};
  for (Coded& each : std::span(player.stream).subspan(101)) {
    each.frame.entry = EntryPoint::kNone;
    each.references = {each.picture - 1};
  }
  player.play();
  ASSERT_EQ(player.taken.size(), 20U);
  EXPECT_LE(player.taken[5], 125 + 2);
}

TEST(DecodePlan, MemoryIsBoundWithoutKeyframesOrConsumers) {
  DecodePlan plan;
  plan.add({0ns, Time(), 1 << 20, EntryPoint::kClosedGop});
  for (int i = 1; i < 1000; ++i) {
    plan.add({kFramePeriod * i, Time(), 1 << 20});
    EXPECT_EQ(plan.next({}, false).action, DecodePlan::Step::Action::kWait);
    EXPECT_LE(plan.end() - plan.first(), 128U);
  }
  EXPECT_EQ(plan.first(), plan.end());
}

TEST(History, StartsAtAKeyframeWithoutItsLeadingPictures) {
  History<int> history;
  for (const Coded& each : make_stream(100, 24, 2, true)) history.add(each.picture, each.frame);
  EXPECT_TRUE(history.trim(kFramePeriod * 71, SIZE_MAX));
  std::vector<int> kept = history.items();
  EXPECT_EQ(kept.front(), 48);
  std::ranges::sort(kept);
  EXPECT_EQ(kept.front(), 48);
  EXPECT_EQ(kept.size(), 52U);
  EXPECT_FALSE(history.trim(0ns, 30'000));
  EXPECT_EQ(history.items().front(), 72);
}

TEST(History, ForgetsAStreamWhoseTimesStartAnew) {
  History<int> history;
  for (int run = 0; run < 2; ++run) {
    for (const Coded& each : make_stream(100, 24, 0, false)) history.add(run, each.frame);
  }
  EXPECT_EQ(history.items(), std::vector(100, 1));
}

}  // namespace
}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

// Matching, prediction and interpolation of boxes, and how long frames wait for them.

#include "gst/core/picture/tracks.hpp"

#include <gtest/gtest.h>

#include "gst/core/control/attach_control.hpp"

namespace jit::picture {
namespace {

Sighting seen_at(double x, double y = 0.4, std::uint64_t kind = 0, int id = 0) {
  return {kind, {x, y, 0.1, 0.1}, id};
}

struct Followed : Tracks {
  void see(Duration time, const std::vector<Sighting>& sightings) { add(time, sightings, nullptr); }
  std::vector<Placed> boxes(Duration time, const Rule& rule = {}) {
    return at(time, rule, ids).value_or(View{}).boxes;
  }

  Ids ids;
};

TEST(Tracks, PredictsFromTheLastTwoAndInterpolatesBetweenThem) {
  Followed tracks;
  tracks.see(0ms, {seen_at(0.1)});
  EXPECT_DOUBLE_EQ(tracks.boxes(100ms).at(0).box.x, 0.1);
  tracks.see(200ms, {seen_at(0.2)});
  EXPECT_DOUBLE_EQ(tracks.boxes(150ms).at(0).box.x, 0.175);
  EXPECT_DOUBLE_EQ(tracks.boxes(500ms).at(0).box.x, 0.35);
  EXPECT_DOUBLE_EQ(tracks.boxes(500ms, {.predicts = false}).at(0).box.x, 0.2);
  EXPECT_TRUE(tracks.boxes(601ms).empty());
}

TEST(Tracks, KeepsTheIdsOfObjectsThatCross) {
  Followed tracks;
  for (int step = 0; step < 9; ++step) {
    // The detector lists them from left to right.
    const double rightward = 0.1 + 0.09 * step;
    const double leftward = 0.8 - 0.09 * step;
    tracks.see(step * 200ms,
               {seen_at(std::min(rightward, leftward)), seen_at(std::max(rightward, leftward))});
    EXPECT_EQ(tracks.boxes(step * 200ms).at(0).id, rightward < leftward ? 1 : 2) << step;
  }
}

TEST(Tracks, GivesANewIdToAnotherKindOrAFarObject) {
  Followed tracks;
  tracks.see(0ms, {seen_at(0.1, 0.1, 0, 40)});
  EXPECT_EQ(tracks.boxes(0ms).at(0).id, 40);
  tracks.see(200ms, {seen_at(0.1, 0.1, 1), seen_at(0.8, 0.8)});
  const auto boxes = tracks.boxes(200ms);
  EXPECT_EQ(boxes.at(0).id, 41);
  EXPECT_EQ(boxes.at(1).id, 42);
}

TEST(Tracks, AnObjectThatIsMissedOnceGoesAndReturnsWithItsId) {
  Followed tracks;
  tracks.see(0ms, {seen_at(0.1)});
  tracks.see(200ms, {});
  tracks.see(400ms, {seen_at(0.15)});
  EXPECT_EQ(tracks.boxes(90ms).at(0).id, 1);
  EXPECT_TRUE(tracks.boxes(110ms).empty());
  EXPECT_EQ(tracks.boxes(310ms).at(0).id, 1);
}

TEST(Tracks, StartsAnewWhereTimeGoesBack) {
  Followed tracks;
  tracks.see(9s, {seen_at(0.1)});
  tracks.see(1s, {seen_at(0.7)});
  EXPECT_EQ(tracks.newest(), 1s);
  EXPECT_DOUBLE_EQ(tracks.boxes(1100ms).at(0).box.x, 0.7);
}

// A live detector that takes its next frame when it is done with the last.
Duration delay_after(AttachMode mode, const std::vector<int>& costs_ms) {
  AttachControl control;
  control.configure({.mode = mode});
  control.add_input(0);
  Duration stamp{};
  for (const int cost : costs_ms) {
    control.frame_arrived({stamp, Time(stamp)}, Time(stamp), true);
    control.add_result(Time(stamp + cost * 1ms), 0, stamp, {}, nullptr);
    stamp += cost * 1ms;
  }
  return control.delay();
}

TEST(AttachControl, DelaysByWhatTheDetectorNeedsAndNotByItsStart) {
  EXPECT_EQ(delay_after(AttachMode::kLatest, {100, 100, 100}), 0ms);
  EXPECT_EQ(delay_after(AttachMode::kDelayed, {3000, 100, 100}), 212ms);
  EXPECT_EQ(delay_after(AttachMode::kMatched, {3000, 100, 100}), 108ms);
  EXPECT_EQ(delay_after(AttachMode::kDelayed, {9000, 9000, 9000}), AttachControl::kMaxDelay);
}

TEST(AttachControl, OneStallDoesNotRaiseTheDelay) {
  EXPECT_EQ(delay_after(AttachMode::kDelayed, {100, 100, 100, 100, 100, 4000, 100, 100}), 212ms);
}

}  // namespace
}  // namespace jit::picture

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gtest/gtest.h>

#include <climits>

#include "gst/core/picture/geometry.hpp"

namespace jit::picture {
namespace {

TEST(Letterbox, CentresThePictureOnTheGrid) {
  EXPECT_EQ(letterbox(16.0 / 9, {320, 320}), (Rect{0, 70, 320, 180}));
  EXPECT_EQ(letterbox(0.5, {102, 40}), (Rect{41, 0, 20, 40}));
  EXPECT_EQ(letterbox(0.5, {102, 40}, {2, 2}), (Rect{40, 0, 20, 40}));
  EXPECT_EQ(letterbox(16.0 / 9, {427, 241}), (Rect{0, 0, 427, 241}));
  EXPECT_EQ(letterbox(1e12, {8, 9}), (Rect{0, 4, 8, 1}));
}

TEST(Placement, MovesABoxThereAndBack) {
  const Rect whole{0, 0, 640, 360};
  const Rect boxed{0, 70, 320, 180};
  EXPECT_EQ((Placement{whole, boxed}.move({320, 0, 160, 90})), (Rect{160, 70, 80, 45}));
  EXPECT_EQ((Placement{boxed, whole}.move({160, 70, 80, 45})), (Rect{320, 0, 160, 90}));
  EXPECT_EQ((Placement{boxed, whole}.move({10, 0, 50, 70})), std::nullopt);
}

void expect_near(const Box& got, const Box& wanted) {
  for (const auto side : {&Box::x, &Box::y, &Box::width, &Box::height})
    EXPECT_NEAR(got.*side, wanted.*side, 1e-12);
}

TEST(Mapping, TurnsCropsAndGoesBack) {
  const Box box{0.5, 0.1, 0.25, 0.2};
  const Mapping clockwise = Mapping::flip(true, true, false);
  const Mapping right_half = Mapping::onto({-80, 0, 160, 90}, {80, 90});
  expect_near(clockwise.move(box), {0.7, 0.5, 0.2, 0.25});
  expect_near(right_half.move(box), {0, 0.1, 0.5, 0.2});
  expect_near(right_half.then(clockwise).move(box), {0.7, 0, 0.2, 0.5});
  expect_near(clockwise.then(right_half).move(box), {0.4, 0.5, 0.4, 0.25});
  expect_near(right_half.then(clockwise).inverse().move({0.7, 0, 0.2, 0.5}), box);
  EXPECT_EQ(clockwise.then(clockwise), Mapping::flip(false, true, true));
}

TEST(Framing, TakesAnotherShapeForBorders) {
  expect_near(Framing{1}.to(Framing{2}).move({0, 0.25, 1, 0.5}), {0, 0, 1, 1});
  // By its caps a picture of 2:1 has been fitted into a square, but only a square was visible.
  const Framing fitted{2, 1, Mapping::onto({0, 25, 100, 50}, {100, 100})};
  expect_near(fitted.to(Framing{2}).move({0, 0.25, 1, 0.5}), {0, 0, 1, 1});
  expect_near(fitted.to(Framing{1}).move({0, 0.25, 1, 0.5}), {0, 0.25, 1, 0.5});
}

TEST(Placement, CutsBoxesAndKeepsSmallOnes) {
  const Placement placement{{100, 100, 1000, 1000}, {0, 0, 10, 10}};
  EXPECT_EQ(placement.move({-50, 600, 350, INT_MAX}), (Rect{0, 5, 2, 5}));
  EXPECT_EQ(placement.move({1099, 100, 1, 1}), (Rect{9, 0, 1, 1}));
  EXPECT_EQ(placement.move({600, 600, 0, 0}), (Rect{5, 5, 0, 0}));
  EXPECT_EQ(placement.move({INT_MAX, 100, INT_MAX, 1}), std::nullopt);
}

TEST(Reduction, TakesStepsOfAtMostFour) {
  EXPECT_TRUE(reduction_steps({1280, 720}, {320, 4000}).empty());
  EXPECT_EQ(reduction_steps({1920, 1080}, {16, 9}),
            (std::vector<Size>{{512, 288}, {256, 144}, {64, 36}}));
  EXPECT_EQ(reduction_steps({100, 2}, {10, 2}), (std::vector<Size>{{40, 2}}));
}

}  // namespace
}  // namespace jit::picture

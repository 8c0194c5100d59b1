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

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/keys.hpp"

#include <glib.h>
#include <gtest/gtest.h>

namespace jit::net {
namespace {

TEST(Released, PublicKeyOpens) {
  const char* folder = g_getenv("JIT_RELEASED");
  ASSERT_NE(folder, nullptr);
  EXPECT_EQ(read_public_keys(std::string(folder) + "/0.1.0/camera.pub"),
            std::vector<std::string>{"7aonp0Hy!2W<VF1d/N7sOv-1uoXtK4[Cr1Efg>CO"});
}

}  // namespace
}  // namespace jit::net

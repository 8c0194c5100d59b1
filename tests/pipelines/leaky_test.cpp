// SPDX-License-Identifier: LGPL-2.1-or-later

// A leaky jitfilter behind a gate.

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr const char* kLeaky = " ! jitfilter name=leaky leaky=downstream max-size-buffers=1 ";
constexpr const char* kDetector = " ! identity name=detector ! fakesink name=results";

TEST_CASE(alone_on_its_path_it_paces_the_gate_and_has_nothing_to_drop) {
  for (const std::string head : {" ! jitsrc", " ! tee name=t ! fakesink async=false t. ! jitsrc",
                                 " ! typebroker name=b ! fakesink b."}) {
    Rig rig(camera() + head + " ! identity name=prepare" + kLeaky + kDetector);
    rig.set_cost("prepare", 20);
    rig.set_cost("detector", 110);
    rig.meter("prepare");
    rig.meter("results");
    rig.run(3);
    CHECK_GE(rig.figures(1, 3, "results").fps, 8.8);
    CHECK_LE(rig.figures(1, 3, "prepare").fps, 9.3);
    CHECK_EQ(number(rig.stats("leaky"), "dropped"), 0U);
  }
}

TEST_CASE(behind_a_tee_it_slows_no_other_branch_and_counts_its_drops) {
  for (const std::string gate : {"", "policy=reactive", "pool=two workers=2"}) {
    Rig rig(camera() + " ! jitsrc name=gate " + gate +
            " ! tee name=t ! jitfilter ! fakesink name=display" + " t. ! jitfilter" + kLeaky +
            kDetector);
    rig.set_cost("detector", 110);
    rig.meter("display");
    rig.meter("results");
    g_object_set(rig.element("camera").get(), "num-buffers", 90, nullptr);
    CHECK(rig.run_to_end(4));
    CHECK_GE(rig.figures(0.5, 3, "display").fps, 29.9);
    CHECK_GE(rig.figures(0.5, 3, "results").fps, 9);
    CHECK_LE(rig.figures(0.5, 3, "results").worst_ms, 110 + 2 * 34);
    CHECK_EQ(rig.shown("results").size() + number(rig.stats("leaky"), "dropped"),
             number(rig.stats("gate"), "admitted"));
    CHECK_EQ(number(rig.stats("leaky"), "in-stage"), 0U);
  }
}

TEST_CASE(it_paces_again_once_it_is_no_longer_leaky) {
  Rig rig(camera() + " ! jitsrc ! tee name=t ! jitfilter ! fakesink t." + kLeaky + kDetector);
  rig.set_cost("detector", 110);
  rig.meter("results");
  rig.run(2);
  g_object_set(rig.element("leaky").get(), "leaky", 0, "max-size-buffers", 200U, nullptr);
  rig.run(3);
  CHECK_GE(rig.figures(3).fps, 8.8);
  CHECK_LE(rig.figures(3).worst_ms, 110 + 34);
}

TEST_CASE(with_replicas_no_backlog_hides_behind_them) {
  Rig rig(camera() + kLeaky + "element=identity replicas=2" + kDetector);
  rig.set_cost("detector", 100);
  rig.meter("results");
  rig.run(4);
  CHECK_GE(rig.figures(2).fps, 9.9);
  CHECK_LE(rig.figures(2).worst_ms, 9 * 100);
  CHECK_GE(number(rig.stats("leaky"), "dropped"), 70U);
}

}  // namespace
}  // namespace jit::test

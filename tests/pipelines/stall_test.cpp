// SPDX-License-Identifier: LGPL-2.1-or-later

// A sink that waits for the clock is fresh again within 2 s of any stall.

#include "tests/support/stalls.hpp"

namespace jit::test {
namespace {

void check_chain(const std::string& head, const std::string& joint) {
  for (const Stall& stall : kStalls) {
    Rig rig(camera() + " ! identity name=lens" + head + " ! identity name=first" + joint +
            " ! identity name=second" + stall.sink());
    check_recovery(rig, stall);
  }
}

TEST_CASE(behind_a_gate) { check_chain(" ! jitsrc", " ! jitfilter"); }
TEST_CASE(in_the_gates_own_stage) { check_chain(" ! jitsrc", ""); }
TEST_CASE(behind_a_broker) { check_chain(" ! typebroker", " ! queue"); }

TEST_CASE(beside_a_branch_that_stalls) {
  Rig rig(camera() + " ! typebroker name=b ! fakesink name=sink sync=true" +
          " b. ! identity name=detector ! fakesink sync=true");
  Slowness detector(rig, "detector", 50);
  rig.meter("sink");
  rig.run(2);
  check_fresh(rig, detector.slow_down(5, 2500));
}

}  // namespace
}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// Cameras that take turns without a pool. Only real work counts for that, so these run in real
// time, and wait for what they expect. tests/core has the figures.

#include "gst/runtime/exec/processors.hpp"
#include "tests/support/check.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

void compute(GstBuffer* /*frame*/) { burn(40); }

bool takes_turns(const Pipeline& pipeline, const std::string& gate) {
  return g_strcmp0(gst_structure_get_string(pipeline.stats(gate).get(), "bottleneck"),
                   "the processors") == 0;
}

TEST_CASE(only_cameras_that_compute_take_turns) {
  const std::size_t cameras = 3 * usable_processors();
  std::string description;
  const auto add = [&](const std::string& name, const char* settings) {
    description += " " + camera(30, "camera-" + name) + " ! jitsrc name=" + name + settings +
                   " ! identity name=work-" + name + " ! fakesink async=false";
  };
  for (std::size_t i = 0; i < cameras; ++i) add("busy" + std::to_string(i), "");
  // The processors are named only if a turn is longer than the work, which a busy machine
  // stretches.
  add("modest", " weight=0.05");
  add("sleeper", "");
  add("greedy", " tune=throughput");
  Pipeline pipeline(description);
  for (std::size_t i = 0; i < cameras; ++i)
    pipeline.on_buffer("work-busy" + std::to_string(i), compute);
  pipeline.set_cost("work-sleeper", 100);
  pipeline.on_buffer("work-modest", compute);
  pipeline.on_buffer("work-greedy", compute);

  pipeline.play_until(0);
  while (!takes_turns(pipeline, "modest")) {
    CHECK(!pipeline.serve_bus(10 * GST_MSECOND));
    CHECK(!takes_turns(pipeline, "sleeper"));
    CHECK(!takes_turns(pipeline, "greedy"));
  }
  // Some gates are waiting for their turn now.
  gst_element_send_event(pipeline.get(), gst_event_new_eos());
  while (!pipeline.serve_bus(GST_SECOND)) {
  }
  CHECK(pipeline.messages(GST_MESSAGE_ERROR).empty());
}

}  // namespace
}  // namespace jit::test

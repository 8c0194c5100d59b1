// SPDX-License-Identifier: LGPL-2.1-or-later

// Whole graphs: several sources, joins and sinks under one pace.

#include "tests/support/check.hpp"
#include "tests/support/reference_graph.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

TEST_CASE(scratch) {
  Rig rig(ReferenceGraph::description(g_getenv("POL")));
  ReferenceGraph graph(rig, [](double s) { return !g_getenv("DYN") ? 8 : std::array{0,8,0,9,0,5,5}[int(s/40)]; });
  rig.run(g_getenv("DYN") ? 240 : 70);
  for (int s : {1,2,3}) { for (auto d : graph.delays(8, s)) if (!g_getenv("DYN")) printf("%.0f:%.1f ", d.second, d.seconds); if (g_getenv("DYN")) for (int t=0;t<240;t+=5) printf("%s%.2f/%zu ", t%40?"":"\n", graph.mean(8,s,t,t+5), graph.delays(8,s,t,t+5).size()); puts("\n"); }
  printf("%zu lost\n", rig.messages(GST_MESSAGE_ELEMENT).size());
  fflush(stdout);
  rig.change_state(GST_STATE_NULL);
}

}  // namespace
}  // namespace jit::test

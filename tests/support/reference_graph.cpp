// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/support/reference_graph.hpp"

#include <algorithm>
#include <iterator>

namespace jit::test {
namespace {

constexpr int kFirstExtra = 11;
constexpr int kLastFilter = 20;

std::string name_of(int filter) { return "filter" + std::to_string(filter); }

std::string work(int filter) { return " ! identity name=" + name_of(filter); }

// The published sources make a frame when they are triggered. A fast camera with room for only its
// newest frame comes to the same.
std::string source(int number, const std::string& policy, int fps) {
  return " videotestsrc is-live=true ! video/x-raw,format=GRAY8,width=8,height=8,framerate=" +
         std::to_string(fps) + "/1 ! " + std::string(kLeakyQueue) + " ! jitsrc policy=" + policy +
         work(number);
}

}  // namespace

std::string ReferenceGraph::description(const std::string& policy, int fps) {
  std::string text = "jitfuse name=join4 merge=largest" + work(4) + " ! join7.sink_0" +
                     " jitfuse name=join7 merge=largest" + work(7) + " ! jitfilter" + work(8) +
                     " ! fakesink async=false" + source(1, policy, fps) + " ! join4.sink_0" +
                     source(2, policy, fps) + " ! join4.sink_1" + source(3, policy, fps);
  for (int extra = kFirstExtra; extra <= kLastFilter; ++extra) text += " ! jitfilter" + work(extra);
  return text + " ! jitfilter" + work(5) + " ! jitfilter" + work(6) +
         " ! tee name=fork ! join7.sink_1" + " fork. ! jitfilter" + work(9) + " ! jitfilter" +
         work(10) + " ! fakesink async=false";
}

ReferenceGraph::ReferenceGraph(Pipeline& pipeline, const Slow& slow) {
  pipeline.on_buffer(name_of(8), [this, &pipeline](GstBuffer* set) {
    GstBuffer* pair = member_of(set, "sink_0");
    record(8, 1, member_of(pair, "sink_0"), pipeline.second());
    record(8, 2, member_of(pair, "sink_1"), pipeline.second());
    record(8, 3, member_of(set, "sink_1"), pipeline.second());
  });
  pipeline.on_buffer(name_of(10), [this, &pipeline](GstBuffer* frame) {
    record(10, 3, frame, pipeline.second());
  });
  for (int filter = 1; filter <= kLastFilter; ++filter) {
    pipeline.set_cost(name_of(filter),
                      [=, &pipeline] { return slow(pipeline.second()) == filter ? 1000 : 100; });
  }
}

void ReferenceGraph::record(int sink, int source, const GstBuffer* frame, double second) {
  if (frame == nullptr) return;
  const std::scoped_lock lock(mutex_);
  delays_.push_back({sink, source, second, second - static_cast<double>(frame->pts) / GST_SECOND});
}

std::vector<ReferenceGraph::Delay> ReferenceGraph::delays(int sink, int source, double from,
                                                          double until) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Delay> chosen;
  std::ranges::copy_if(delays_, std::back_inserter(chosen), [=](const Delay& each) {
    return each.sink == sink && each.source == source && each.second >= from && each.second < until;
  });
  return chosen;
}

double ReferenceGraph::mean(int sink, int source, double from, double until) const {
  const std::vector<Delay> chosen = delays(sink, source, from, until);
  double sum = 0;
  for (const Delay& each : chosen) sum += each.seconds;
  return sum / static_cast<double>(chosen.size());
}

}  // namespace jit::test

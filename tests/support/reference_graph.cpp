// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/support/reference_graph.hpp"

#include <algorithm>
#include <array>
#include <iterator>

namespace jit::test {
namespace {

constexpr int kFirstExtra = 11;
constexpr int kLastFilter = 20;
constexpr const char* kSink = " ! fakesink async=false";

std::size_t rows_of(std::size_t bytes) { return bytes > 1000 ? 100 : 1; }

std::string name_of(int filter) { return "filter" + std::to_string(filter); }

std::string work(int filter) { return " ! identity name=" + name_of(filter); }

// The published sources make a frame when they are triggered. A fast camera with room for only its
// newest frame comes to the same.
std::string source(int number, const std::string& policy, int fps, std::size_t bytes) {
  return " videotestsrc is-live=true pattern=black ! video/x-raw,format=GRAY8,width=" +
         std::to_string(std::max<std::size_t>(bytes / rows_of(bytes), 1)) +
         ",height=" + std::to_string(rows_of(bytes)) + ",framerate=" + std::to_string(fps) +
         "/1 ! " + std::string(kLeakyQueue) + " ! jitsrc policy=" + policy + work(number);
}

}  // namespace

std::string ReferenceGraph::description(const std::string& policy, int fps) {
  const auto camera = [&](int number) { return source(number, policy, fps, 64); };
  std::string text = "jitfuse name=join4 merge=largest" + work(4) + " ! join7.sink_0" +
                     " jitfuse name=join7 merge=largest" + work(7) + " ! jitfilter" + work(8) +
                     kSink + camera(1) + " ! join4.sink_0" + camera(2) + " ! join4.sink_1" +
                     camera(3);
  for (int extra = kFirstExtra; extra <= kLastFilter; ++extra) text += " ! jitfilter" + work(extra);
  return text + " ! jitfilter" + work(5) + " ! jitfilter" + work(6) +
         " ! tee name=fork ! join7.sink_1" + " fork. ! jitfilter" + work(9) + " ! jitfilter" +
         work(10) + kSink;
}

std::string ReferenceGraph::description(const std::string& policy, int fps, std::size_t bytes,
                                        const Link& link) {
  std::array<std::string, 2> hosts;
  int here = 0;
  int links = 0;
  const auto cross = [&] {
    const auto [sender, receiver] = link(here, links++);
    hosts.at(here) += " ! " + sender;
    here = 1 - here;
    hosts.at(here) += " " + receiver;
  };
  const auto add = [&](int host, const std::string& text) { hosts.at(here = host) += text; };
  const auto cross_to = [&](int filter) {
    cross();
    add(here, work(filter));
  };

  for (const int number : {1, 2}) {
    add(0, source(number, policy, fps, bytes));
    cross();
    add(1, " ! join4.sink_" + std::to_string(number - 1));
  }
  add(0, source(3, policy, fps, bytes));
  for (int extra = kFirstExtra; extra <= kLastFilter; ++extra) cross_to(extra);
  cross_to(5);
  cross_to(6);
  cross();
  add(1, " ! tee name=fork ! join7.sink_1 fork. ! jitfilter" + work(9));
  cross_to(10);
  add(0, kSink);
  add(1, " jitfuse name=join4 merge=largest" + work(4) +
             " ! join7.sink_0 jitfuse name=join7 merge=largest" + work(7));
  cross_to(8);
  return "( name=host0 " + hosts[0] + kSink + " ) ( name=host1 " + hosts[1] + " )";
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

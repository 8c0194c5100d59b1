// SPDX-License-Identifier: LGPL-2.1-or-later

// The reader of traces, and all that `report` makes of one.

#include <algorithm>

#include "gst/core/analysis/chrome_format.hpp"
#include "gst/core/analysis/recording.hpp"
#include "gst/tool/page/page.hpp"
#include "gst/tool/trace_output.hpp"
#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {
namespace {

using trace::Node;
using trace::NodeId;
using trace::Role;

// Two frames through a row of elements, whose last but one is slow and has a sink beside it.
std::string record(const std::vector<Node>& row) {
  trace::Recording recording;
  for (const Node& node : row) recording.add(node);
  const NodeId slow = row.size() - 2;
  for (NodeId node = 1; node < row.size(); ++node)
    recording.link(node - 1, node, "video/x-raw, framerate=(fraction)30/1");
  recording.link(slow - 1, recording.add({"view", "fakesink", Role::kSink}).value_or(0), "");
  Time now(1h);
  for (int frames = 0; frames < 2; ++frames) {
    const trace::Frame frame = recording.new_frame(now - 40ms, true);
    for (NodeId node = 0; node < row.size(); ++node) {
      const Duration work = node == slow ? 400ms : 1ms;
      recording.enter(node, now);
      now += work;
      recording.work(node, work, now);
      recording.leave(node, frame, now - 2 * work, work, now);
    }
    if (frames == 0) recording.drop(1, recording.new_frame(now, true), now, now);
  }
  trace::Trace whole = recording.whole(now);
  // Many events would only make each input slow.
  std::erase_if(whole.spans,
                [&](const trace::Span& span) { return span.node < slow && !span.dropped; });
  return to_chrome_format(whole);
}

}  // namespace

std::vector<std::string> seeds() {
  const Node camera{"camera", "v4l2src", Role::kSource, true};
  const Node detector{"detector", "identity"};
  const Node sink{"sink", "fakesink", Role::kSink};
  const Node gate{
      .name = "gate", .factory = "jitsrc", .role = Role::kThread, .pool = "cpu", .workers = 1};
  const Node decoder{.name = "bin/decoder", .factory = "jpegdec", .within = "bin"};
  return {record({camera, {"queue0", "queue", Role::kThread}, detector, sink}),
          record({camera, decoder, {"fork", "tee"}, detector, sink}),
          record({camera, gate, detector, sink})};
}

bool feed(std::string_view bytes) {
  trace::Trace trace;
  try {
    trace = trace::from_chrome_format(bytes);
  } catch (const trace::FormatError&) {
    return false;
  }
  const std::string table = tool::describe_run(trace);
  FUZZ_REQUIRE(
      std::ranges::none_of(table, [](char each) { return each != '\n' && g_ascii_iscntrl(each); }));
  tool::report_json({trace});
  // Two runs have all that the page of one has.
  const std::string page = tool::to_html({trace, trace}, {trace.pipeline, ""});
  FUZZ_REQUIRE(g_utf8_validate_len(page.data(), page.size(), nullptr));
  return true;
}

}  // namespace jit::fuzz

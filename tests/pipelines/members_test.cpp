// SPDX-License-Identifier: LGPL-2.1-or-later

// What becomes of a set's members in the elements behind a jitfuse.

#include <atomic>
#include <utility>
#include <vector>

#include "tests/support/check.hpp"
#include "tests/support/sets.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

// The sink keeps every buffer, as a muxer keeps a GOP. Returns how many frames of the two sources
// are alive at the end, and the size of the last set's second member.
std::pair<int, gsize> frames_alive_behind(const std::string& elements) {
  std::atomic<int> alive = 0;
  std::vector<BufferPtr> kept;
  const std::string source =
      "videotestsrc num-buffers=10 ! video/x-raw,format=I420,width=128,height=96";
  Rig rig("jitfuse name=join ! " + elements + " ! fakesink name=sink  " + source +
          " ! identity name=left ! jitfuse ! join.  " + source + " ! identity name=right ! join.");
  for (const char* name : {"left", "right"}) {
    rig.on_buffer(name, [&alive](GstBuffer* frame) {
      // A pool would keep the memory, and frees one that is tagged.
      GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_TAG_MEMORY);
      ++alive;
      gst_mini_object_weak_ref(
          GST_MINI_OBJECT(gst_buffer_peek_memory(frame, 0)),
          [](gpointer count, GstMiniObject*) { --*static_cast<std::atomic<int>*>(count); }, &alive);
    });
  }
  rig.on_buffer("sink", [&](GstBuffer* buffer) { kept.emplace_back(gst_buffer_ref(buffer)); });
  CHECK(rig.run_to_end(5));
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(kept.size(), 10U);
  const SeenSet last = Sets::read(kept.back().get());
  CHECK(last.complete && last.pts_ms == std::vector<double>({300, 300}));
  CHECK(member_of(member_of(kept.back().get(), "sink_0"), "sink_0") != nullptr);
  return {alive, gst_buffer_get_size(member_of(kept.back().get(), "sink_1"))};
}

TEST_CASE(members_pass_converters_whole_and_encoders_without_their_data) {
  const std::string small = " ! video/x-raw,format=GRAY8,width=64,height=48";
  for (const std::string& converters : {"videoconvert ! videoscale" + small, "typebroker" + small,
                                        std::string("videoflip method=clockwise")}) {
    CHECK(frames_alive_behind(converters) == std::pair(20, gsize{128 * 96 * 3 / 2}));
    CHECK(frames_alive_behind(converters + " ! jpegenc") == std::pair(0, gsize{0}));
  }
  for (const char* encoder : {"x264enc threads=1 ! h264parse", "jitsrc ! typebroker ! image/jpeg"})
    CHECK(frames_alive_behind(encoder) == std::pair(0, gsize{0}));
}

}  // namespace
}  // namespace jit::test

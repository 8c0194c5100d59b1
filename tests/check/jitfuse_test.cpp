// SPDX-License-Identifier: LGPL-2.1-or-later

#include <array>
#include <cstring>
#include <string>
#include <thread>

#include "gst/jit/jit.h"
#include "tests/check/harness.hpp"
#include "tests/support/sets.hpp"

namespace jit::test {
namespace {

/// A jitfuse with two inputs that are not live. The first harness also takes the output.
class Pair : public VirtualTime {
 public:
  explicit Pair(const char* merge, const char* second_caps = "text/x-b") {
    inputs_[0].reset(gst_harness_new_with_padnames("jitfuse", "sink_0", "src"));
    inputs_[1].reset(gst_harness_new_with_element(element(), "sink_1", nullptr));
    gst_util_set_object_arg(G_OBJECT(element()), "merge", merge);
    for (const HarnessPtr& input : inputs_) gst_harness_set_live(input.get(), FALSE);
    gst_harness_set_src_caps_str(input(0), "text/x-a");
    gst_harness_set_src_caps_str(input(1), second_caps);
  }

  [[nodiscard]] GstElement* element() const { return inputs_[0]->element; }
  [[nodiscard]] GstHarness* input(int number) const { return inputs_.at(number).get(); }

  void push(int number, const char* text, guint64 frame = 0) const {
    BufferPtr buffer = Harness::frame(frame, std::strlen(text));
    gst_buffer_fill(buffer.get(), 0, text, std::strlen(text));
    CHECK_EQ(gst_harness_push(input(number), buffer.release()), GST_FLOW_OK);
  }
  void push(int number, GstEvent* event) const {
    CHECK(gst_harness_push_event(input(number), event));
  }

  [[nodiscard]] BufferPtr pull() const {
    settle();
    return BufferPtr(gst_harness_try_pull(input(0)));
  }
  /// The next output, as "type:payload". Empty if there is none.
  [[nodiscard]] std::string next() const {
    const BufferPtr buffer = pull();
    if (!buffer) return "";
    std::string text(gst_buffer_get_size(buffer.get()), ' ');
    gst_buffer_extract(buffer.get(), 0, text.data(), text.size());
    const CapsPtr caps(gst_pad_get_current_caps(input(0)->sinkpad));
    return StringPtr(gst_caps_to_string(caps.get())).get() + (":" + text);
  }
  [[nodiscard]] std::string events() const {
    settle();
    std::string names;
    while (const EventPtr event{gst_harness_try_pull_event(input(0))})
      names += std::string(GST_EVENT_TYPE_NAME(event.get())) + " ";
    return names;
  }

 private:
  std::array<HarnessPtr, 2> inputs_;
};

TEST_CASE(set_leaves_with_its_last_member_and_carries_them_all) {
  const Pair pair("first");
  pair.push(1, "right", 7);
  CHECK(!pair.pull());
  pair.push(0, "left", 5);
  const BufferPtr set = pair.pull();
  CHECK_EQ(set->pts, 5 * kFrameTime);
  CHECK_EQ(gst_buffer_peek_memory(set.get(), 0),
           gst_buffer_peek_memory(member_of(set.get(), "sink_0"), 0));
  const SeenSet seen = Sets::read(set.get());
  CHECK(seen.complete && seen.missing.empty() && seen.skew_ms == 80);
  GstSample* right =
      gst_value_get_sample(gst_structure_get_value(gst_jit_buffer_get_set(set.get()), "sink_1"));
  CHECK_EQ(gst_buffer_memcmp(gst_sample_get_buffer(right), 0, "right", 5), 0);
  CHECK(gst_structure_has_name(gst_caps_get_structure(gst_sample_get_caps(right), 0), "text/x-b"));
  CHECK(gst_structure_has_field_typed(gst_sample_get_info(right), "age", G_TYPE_UINT64));
  CHECK_EQ(pair.events(), "stream-start caps segment ");
}

TEST_CASE(merges_and_their_caps_with_and_without_the_first_input) {
  for (const auto& [merge, caps, whole, partial] :
       {std::array{"first", "text/x-b", "text/x-a:ab", "text/x-b:z"},
        {"largest", "text/x-a", "text/x-a:cde", "text/x-a:z"},
        {"largest", "text/x-b", "application/x-jit-set:cde", "application/x-jit-set:z"},
        {"concat", "text/x-a", "text/x-a:abcde", "text/x-a:z"},
        {"concat", "text/x-b", "application/x-jit-set:abcde", "application/x-jit-set:z"}}) {
    const Pair pair(merge, caps);
    pair.push(1, "cde");
    pair.push(0, "ab");
    CHECK_EQ(pair.next(), whole);
    pair.push(0, gst_event_new_eos());
    pair.push(1, "z");
    CHECK_EQ(pair.next(), partial);
    CHECK_EQ(pair.events().find("eos"), std::string::npos);
    pair.push(1, gst_event_new_eos());
    CHECK_EQ(pair.events(), "eos ");
  }
}

TEST_CASE(waiting_frames_keep_the_caps_that_they_came_with) {
  const Pair pair("first");
  pair.push(0, "old");
  pair.push(0, new_caps("text/x-c"));
  pair.push(0, "new");
  pair.push(1, "1");
  CHECK_EQ(pair.next(), "text/x-a:old");
  pair.push(1, "2");
  CHECK_EQ(pair.next(), "text/x-c:new");
}

TEST_CASE(event_follows_its_frame_and_passes_once) {
  const Pair pair("first");
  const EventPtr event(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("mark")));
  pair.push(0, "a");
  pair.push(0, share(event).release());
  CHECK_EQ(pair.events(), "stream-start ");
  pair.push(1, "b");
  pair.push(1, share(event).release());
  CHECK_EQ(pair.events(), "caps segment custom-downstream ");
}

TEST_CASE(gap_lets_the_others_go_on) {
  const Pair pair("concat", "text/x-a");
  for (const guint64 frame : {0, 1, 2}) pair.push(0, "v", frame);
  pair.push(1, gst_event_new_gap(0, 2 * kFrameTime));
  CHECK_EQ(pair.next(), "text/x-a:v");
  CHECK_EQ(pair.next(), "text/x-a:v");
  CHECK_EQ(pair.next(), "");
  pair.push(1, "s", 2);
  CHECK_EQ(pair.next(), "text/x-a:vs");
}

TEST_CASE(flush_of_one_input_leaves_the_other_alone) {
  Pair pair("concat", "text/x-a");
  pair.push(0, "kept");
  pair.push(1, gst_event_new_flush_start());
  pair.push(1, gst_event_new_flush_stop(TRUE));
  pair.push(1, new_segment());
  pair.push(1, "+");
  pair.advance(1.1);
  CHECK_EQ(pair.next(), "text/x-a:kept+");
  CHECK_EQ(pair.events(), "stream-start caps segment ");

  pair.push(0, "lost");
  for (const int input : {0, 1}) pair.push(input, gst_event_new_flush_start());
  for (const int input : {0, 1}) {
    pair.push(input, gst_event_new_flush_stop(TRUE));
    pair.push(input, new_segment());
    pair.push(input, "x");
  }
  CHECK_EQ(pair.next(), "text/x-a:xx");
  CHECK_EQ(pair.events(), "flush-start flush-stop segment ");
}

TEST_CASE(seek_that_reaches_the_inputs_one_by_one_mixes_no_old_frames_with_new) {
  const Pair pair("concat", "text/x-a");
  pair.push(1, "old");
  const guint32 seqnum = gst_util_seqnum_next();
  for (const int input : {0, 1}) {
    for (GstEvent* event :
         {gst_event_new_flush_start(), gst_event_new_flush_stop(TRUE), new_segment()}) {
      gst_event_set_seqnum(event, seqnum);
      pair.push(input, event);
    }
    pair.push(input, "new");
  }
  CHECK_EQ(pair.next(), "text/x-a:newnew");
  CHECK_CONTAINS(pair.events(), "flush-start flush-stop");
}

TEST_CASE(segment_is_done_when_every_input_has_drained) {
  const Pair pair("concat", "text/x-a");
  pair.push(0, "a");
  pair.push(0, "b");
  pair.push(0, gst_event_new_segment_done(GST_FORMAT_TIME, 0));
  pair.push(1, "c");
  CHECK_EQ(pair.next(), "text/x-a:ac");
  CHECK_EQ(pair.events(), "stream-start caps segment ");
  pair.push(1, gst_event_new_segment_done(GST_FORMAT_TIME, 0));
  CHECK_EQ(pair.next(), "text/x-a:b");
  CHECK_EQ(pair.events(), "segment-done ");
}

TEST_CASE(lateness_of_sets_makes_no_input_drop_frames) {
  const Pair pair("first");
  const guint before = gst_harness_upstream_events_received(pair.input(1));
  gst_harness_push_upstream_event(pair.input(0),
                                  gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, GST_SECOND, 0));
  CHECK_EQ(gst_harness_upstream_events_received(pair.input(1)), before);
}

TEST_CASE(full_input_waits_until_its_pad_is_released) {
  const Pair pair("first");
  GstFlowReturn flow = GST_FLOW_OK;
  int taken = -1;
  std::thread source([&] {
    for (; flow == GST_FLOW_OK; ++taken)
      flow = gst_pad_push(pair.input(1)->srcpad, Harness::frame(0).release());
  });
  settle();
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pair.element(), "sink_1"));
  gst_element_release_request_pad(pair.element(), pad.get());
  source.join();
  CHECK_EQ(taken, 256);
  CHECK_EQ(flow, GST_FLOW_NOT_LINKED);
}

TEST_CASE(pads_are_numbered_and_bad_names_refused) {
  const ObjectPtr<GstElement> join = adopt(gst_element_factory_make("jitfuse", nullptr));
  const auto request = [&](const char* name) {
    const ObjectPtr<GstPad> pad(gst_element_request_pad_simple(join.get(), name));
    return std::string(pad ? GST_PAD_NAME(pad.get()) : "none");
  };
  CHECK_EQ(request("sink_%u"), "sink_0");
  CHECK_EQ(request("sink_10"), "sink_10");
  CHECK_EQ(request("sink_%u"), "sink_11");
  CHECK_EQ(request("sink_010"), "none");
  CHECK_EQ(request("sink_4294967295"), "none");
}

}  // namespace
}  // namespace jit::test

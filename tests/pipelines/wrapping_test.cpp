// SPDX-License-Identifier: LGPL-2.1-or-later

// jitsrc's `source` and jitfilter's `element`.

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

// The first error of a pipeline that must fail.
std::string failure_of(const std::string& description) {
  Rig rig(description);
  CHECK(rig.run_to_end(5));
  CHECK(!rig.messages(GST_MESSAGE_ERROR).empty());
  return text_of(rig.messages(GST_MESSAGE_ERROR).front());
}

TEST_CASE(owned_source_is_paced_and_takes_the_pipelines_eos) {
  Rig rig(
      "jitsrc name=gate source=\"" + camera() +
      "\" ! jitfilter element=\"videoconvert ! identity name=detector ! video/x-raw,format=RGB\""
      " ! fakesink name=sink");
  CHECK(GST_OBJECT_FLAG_IS_SET(rig.element("gate").get(), GST_ELEMENT_FLAG_SOURCE));
  rig.set_cost("detector", 100);
  rig.meter("sink");
  rig.run(4);
  CHECK_GE(rig.figures(1).fps, 9.7);
  CHECK_LE(rig.figures(1).worst_ms, 134);
  CHECK_CONTAINS(gst_structure_get_string(rig.stats("gate").get(), "bottleneck"), "detector");

  rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
  CHECK(rig.run_to_end(2));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(descriptions_may_end_in_pads_that_appear_later) {
  Rig rig(
      "jitsrc source=\"videotestsrc num-buffers=5 ! jpegenc ! decodebin\" ! jpegenc ! "
      "jitfilter element=decodebin ! fakesink name=sink");
  rig.meter("sink");
  CHECK(rig.run_to_end(2));
  CHECK_EQ(rig.shown().size(), 5U);

  rig.change_state(GST_STATE_READY);
  rig.run(1);
  CHECK_EQ(rig.shown().size(), 10U);
}

TEST_CASE(live_source_is_restarted_after_each_failure) {
  Rig rig(
      "jitsrc source=\"videotestsrc is-live=true ! identity error-after=31\" ! jitfilter ! "
      "fakesink name=sink sync=true");
  rig.meter("sink");
  CHECK(!rig.run_to_end(5));
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 4U);
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING)[0]), "restarted");
  CHECK_GE(rig.figures(0).fps, 26);
  CHECK_LE(rig.figures(0).worst_ms, 60);
}

TEST_CASE(live_source_that_ends_after_it_could_not_read_is_restarted) {
  Rig rig(
      "jitsrc source=\"videotestsrc name=camera is-live=true num-buffers=30\" ! fakesink "
      "name=sink");
  rig.meter("sink");
  rig.run(0.9);
  GST_ELEMENT_WARNING(rig.element("camera").get(), RESOURCE, READ, ("Connection closed."),
                      (nullptr));
  CHECK(rig.run_to_end(2));
  CHECK_EQ(rig.shown().size(), 60U);
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(1)), "restarted");
}

TEST_CASE(source_that_stays_away_is_retried_with_one_warning) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  const std::string device = std::string(folder.get()) + "/device";
  const std::string frames(std::size_t{10} * 16, 'x');
  const auto plug_in = [&] {
    CHECK(g_file_set_contents(device.c_str(), frames.c_str(), -1, nullptr));
  };
  plug_in();
  Rig rig("jitsrc live=true source=\"filesrc location=" + device +
          " blocksize=16 ! identity error-after=6\" ! fakesink name=sink");
  rig.meter("sink");
  rig.run(0.05);
  CHECK_EQ(std::remove(device.c_str()), 0);
  rig.run(10);
  rig.change_state(GST_STATE_PAUSED);
  rig.change_state(GST_STATE_PLAYING);
  CHECK_EQ(rig.shown().size(), 5U);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);

  plug_in();
  CHECK(!rig.run_to_end(2.1));
  CHECK_GE(rig.shown().size(), 10U);

  CHECK_EQ(std::remove(device.c_str()) + std::remove(folder.get()), 0);
  rig.run(1);
  rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
  CHECK(rig.run_to_end(1));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(failures_that_a_restart_cannot_mend_are_errors) {
  CHECK_CONTAINS(failure_of("jitsrc source=\"filesrc location=/nonexistent/file\" ! fakesink"),
                 "not found");
  CHECK_CONTAINS(failure_of("jitsrc source=\"videotestsrc ! identity error-after=5\" ! fakesink"),
                 "Failed after iterations");
  CHECK_CONTAINS(
      failure_of("jitsrc source=\"videotestsrc is-live=true\" ! identity error-after=5 ! fakesink"),
      "Failed after iterations");
}

TEST_CASE(bad_descriptions_name_the_cause) {
  for (const auto& [text, cause] : {std::pair("nonesuch", "no element \"nonesuch\""),
                                    {"videotestsrc nonesuch=1", "no property \"nonesuch\""},
                                    {"videotestsrc !", "syntax error"},
                                    {"videotestsrc ! fakesink", "could not link"},
                                    {"videoconvert", "no source"}}) {
    CHECK_CONTAINS(failure_of(std::string("jitsrc source=\"") + text + "\" ! fakesink"), cause);
  }
  for (const char* text : {"nonesuch", "fakesink", "videotestsrc", "( identity", " "}) {
    CHECK_CONTAINS(
        failure_of(std::string("videotestsrc ! jitfilter element=\"") + text + "\" ! fakesink"),
        "Cannot use element=");
  }
  CHECK_CONTAINS(failure_of("videotestsrc ! jitsrc source=videotestsrc ! fakesink"), "only one");
}

TEST_CASE(description_can_be_replaced_only_while_stopped) {
  Rig rig(
      "videotestsrc is-live=true ! jitfilter name=filter element=nonesuch ! fakesink name=sink");
  rig.meter("sink");
  const auto filter = rig.element("filter");
  g_object_set(filter.get(), "element", "valve drop=true", nullptr);
  rig.run(1);
  g_object_set(filter.get(), "element", nullptr, nullptr);
  rig.run(1);
  CHECK_EQ(rig.shown().size(), 0U);
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)), "NULL or READY");

  rig.change_state(GST_STATE_READY);
  g_object_set(filter.get(), "element", nullptr, nullptr);
  CHECK(!rig.run_to_end(1));
  CHECK_GE(rig.shown().size(), 30U);
}

}  // namespace
}  // namespace jit::test

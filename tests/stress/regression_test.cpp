// SPDX-License-Identifier: LGPL-2.1-or-later

// The faults that random abuse has found, where a fixed order of events shows them.

#include <atomic>
#include <filesystem>
#include <list>

#include "gst/base/probe.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

std::string microphone(int rate) {
  return "audiotestsrc name=source is-live=true wave=square freq=1 volume=0.5 samplesperbuffer=800 "
         "! "
         "capsfilter name=mode caps-change-mode=delayed "
         "caps=audio/x-raw,format=S16LE,channels=1,rate=" +
         std::to_string(rate);
}

void set(const Rig& rig, const char* element, const char* property, const char* value) {
  gst_util_set_object_arg(G_OBJECT(rig.element(element).get()), property, value);
}

ObjectPtr<GstPad> pad_of(const Rig& rig, const char* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(rig.element(element).get(), name));
}

void seek(Rig& rig) {
  rig.complete(
      [&] { CHECK(gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0)); });
}

/// Fails unless frames reach the meter, with no error.
void check_flow(Rig& rig) {
  const std::size_t before = rig.shown().size();
  rig.run(1);
  CHECK_GE(rig.shown().size() - before, 5U);
  CHECK_EQ(rig.messages(GST_MESSAGE_ERROR).size(), 0U);
}

TEST_CASE(mixer_works_after_a_stop) {
  Rig rig(camera() + " ! jitfuse element=compositor ! fakesink name=sink");
  rig.meter("sink");
  for (const GstState state : {GST_STATE_READY, GST_STATE_NULL}) {
    check_flow(rig);
    rig.change_state(state);
  }
  check_flow(rig);
}

TEST_CASE(audio_mixer_follows_the_rate_and_keeps_its_volume) {
  std::atomic<int> peak = 0;
  Rig rig(microphone(8000) +
          " ! jitfuse element=\"audiomixer sink_0::volume=0.5\" ! fakesink name=sink");
  rig.meter("sink");
  rig.on_buffer("sink", [&](GstBuffer* sound) {
    gint16 sample = 0;
    CHECK_EQ(gst_buffer_extract(sound, 0, &sample, 2), 2U);
    peak = std::max<int>(peak, sample);
  });
  check_flow(rig);
  set(rig, "mode", "caps", "audio/x-raw,format=S16LE,channels=1,rate=16000");
  check_flow(rig);
  rig.change_state(GST_STATE_READY);
  set(rig, "mode", "caps", "audio/x-raw,format=S16LE,channels=1,rate=8000");
  check_flow(rig);
  CHECK_EQ((peak + 512) / 1024, 8);
}

TEST_CASE(audio_mixer_leaves_resampling_to_the_broker) {
  Rig rig(microphone(16000) +
          " ! jitfuse element=audiomixer ! typebroker ! audio/x-raw,format=F32LE,rate=11025 ! "
          "fakesink name=sink");
  rig.meter("sink");
  std::atomic<gsize> bytes = 0;
  rig.on_buffer("sink", [&](GstBuffer* sound) { bytes += gst_buffer_get_size(sound); });
  check_flow(rig);
  CHECK_GE(bytes.load(), 4 * 10000U);
}

TEST_CASE(flush_empties_a_brokers_resampler) {
  Rig rig(microphone(8000) + " ! typebroker name=b ! audio/x-raw,rate=11025 ! fakesink name=sink");
  rig.meter("sink");
  rig.run(1);
  const ObjectPtr<GstPad> input = pad_of(rig, "b", "sink");
  const CapsPtr caps(gst_caps_copy(CapsPtr(gst_pad_get_current_caps(input.get())).get()));
  gst_caps_set_simple(caps.get(), "rate", G_TYPE_INT, 16000, nullptr);
  const std::size_t before = rig.shown().size();
  gst_pad_send_event(input.get(), gst_event_new_flush_start());
  gst_pad_send_event(input.get(), gst_event_new_flush_stop(FALSE));
  gst_pad_send_event(input.get(), gst_event_new_caps(caps.get()));
  settle();
  CHECK_EQ(rig.shown().size(), before);
}

TEST_CASE(consumer_that_has_only_seen_the_end_gets_caps_first_after_a_seek) {
  Rig rig(
      "videotestsrc num-buffers=1000 ! video/x-raw,width=8,height=8 ! typebroker name=b ! fakesink "
      "fakesink name=sink async=false sync=true");
  rig.meter("sink");
  rig.change_state(GST_STATE_PAUSED);
  CHECK(gst_element_seek(rig.element("b").get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                         GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, GST_SECOND));
  rig.change_state(GST_STATE_PLAYING);
  rig.run(1);
  CHECK(gst_element_link(rig.element("b").get(), rig.element("sink").get()));
  rig.run(1);
  CHECK_EQ(rig.shown().size(), 0U);
  seek(rig);
  check_flow(rig);
}

TEST_CASE(sound_that_ends_within_a_sample_does_no_harm) {
  for (const char* user : {"typebroker ! audio/x-raw,format=F32LE", "jitfuse element=audiomixer"}) {
    Rig rig(microphone(8000) + " ! identity name=cut ! " + user + " ! fakesink name=sink");
    rig.meter("sink");
    rig.on_buffer("cut", [](GstBuffer* sound) {
      if (sound->offset == 1600) gst_buffer_set_size(sound, 1599);
    });
    check_flow(rig);
  }
}

TEST_CASE(failed_consumer_is_tried_again_after_a_seek) {
  Rig rig(
      "videotestsrc ! video/x-raw,width=8,height=8 ! typebroker name=b ! fakesink sync=true "
      "b. ! identity name=fault ! fakesink name=sink sync=true");
  rig.meter("sink");
  rig.run(0.5);
  {
    const Probe fault(pad_of(rig, "fault", "src").get(), GST_PAD_PROBE_TYPE_BUFFER,
                      [](GstPad*, GstPadProbeInfo* info) {
                        gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
                        GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_ERROR;
                        return GST_PAD_PROBE_HANDLED;
                      });
    rig.run(0.5);
  }
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)), "has failed");
  seek(rig);
  check_flow(rig);
}

TEST_CASE(only_a_kept_scale_overrides_the_order_of_a_wish_that_needs_a_conversion) {
  for (const auto& [wish, given] :
       {std::pair("audio/x-raw,rate=16000,channels=2;audio/x-raw,rate=16000,channels=1",
                  "channels=(int)1"),
        {"audio/x-raw,channels=2,rate=16000;audio/x-raw,channels=2,rate=8000",
         "rate=(int)16000"}}) {
    Rig rig(microphone(8000) + " ! typebroker ! capsfilter name=wish ! fakesink name=sink");
    set(rig, "wish", "caps", wish);
    rig.run(1);
    const CapsPtr caps(gst_pad_get_current_caps(pad_of(rig, "sink", "sink").get()));
    CHECK_CONTAINS(std::string(StringPtr(gst_caps_to_string(caps.get())).get()), given);
  }
}

TEST_CASE(join_of_nothing_but_gaps_prerolls) {
  const std::string input =
      " videotestsrc num-buffers=3 ! valve drop=true drop-mode=transform-to-gap ! identity name=";
  for (const std::string element : {"", " element=compositor"}) {
    Rig rig("jitfuse name=join" + element + " ! videoconvert ! fakesink" + input + "a ! join." +
            input + "b ! join.");
    std::list<Probe> endless;
    for (const char* name : {"a", "b"}) {
      endless.emplace_back(pad_of(rig, name, "src").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                           [](GstPad*, const GstPadProbeInfo* info) {
                             return GST_EVENT_TYPE(info->data) == GST_EVENT_EOS ? GST_PAD_PROBE_DROP
                                                                                : GST_PAD_PROBE_OK;
                           });
    }
    rig.change_state(GST_STATE_PAUSED);
    rig.advance(0.1);
    CHECK_EQ(gst_element_get_state(rig.get(), nullptr, nullptr, 0), GST_STATE_CHANGE_SUCCESS);
  }
}

TEST_CASE(first_set_leaves_once_a_decoder_has_linked_elsewhere) {
  Rig rig(
      "videotestsrc num-buffers=3 ! jitfuse ! fakesink name=sink async=false "
      "videotestsrc num-buffers=1 ! jpegenc ! identity name=late ! decodebin ! fakesink "
      "async=false");
  rig.set_cost("late", 205);
  rig.meter("sink");
  rig.run(0.2);
  CHECK_EQ(rig.shown().size(), 0U);
  rig.run(0.006);
  CHECK_EQ(rig.shown().size(), 3U);
}

#ifdef HAVE_LINKS
TEST_CASE(file_loses_no_frame_to_a_subscriber_that_is_refused) {
  const StringPtr folder(g_dir_make_tmp("jit-XXXXXX", nullptr));
  const std::string place = " uri=jit:///file directory=" + std::string(folder.get());
  {
    const Pipeline file("videotestsrc num-buffers=5 ! video/x-raw,width=8,height=8 ! brokersink" +
                        place);
    file.set_state(GST_STATE_PLAYING);
    Pipeline refused("brokersrc" + place + " ! text/x-impossible ! fakesink");
    refused.set_state(GST_STATE_PLAYING);
    while (!refused.serve_bus(GST_SECOND)) {
    }
    CHECK_CONTAINS(text_of(refused.messages(GST_MESSAGE_ERROR).at(0)), "cannot be met");
    Pipeline served("brokersrc" + place + " ! fakesink name=sink");
    served.meter("sink");
    served.set_state(GST_STATE_PLAYING);
    while (!served.serve_bus(GST_SECOND)) {
    }
    CHECK_EQ(served.shown().size(), 5U);
  }
  std::filesystem::remove_all(folder.get());
}
#endif

}  // namespace
}  // namespace jit::test

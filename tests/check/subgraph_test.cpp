// SPDX-License-Identifier: LGPL-2.1-or-later

// Descriptions that are called as functions: what they hold, their contexts, and allocation.

#include <filesystem>
#include <fstream>

#include "gst/jit/jit.h"
#include "gst/runtime/graph/description.hpp"
#include "tests/support/pictures.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr int kFrames = 12;
constexpr const char* kAll = "0 1 2 3 4 5 6 7 8 9 10 11 ";
constexpr GstClockTime kPeriod = 100 * GST_MSECOND;
constexpr GstClockTime kStart = 50 * GST_SECOND;

// Its one edge, from I420 to Y444, has these keys.
class MapFile {
 public:
  explicit MapFile(const std::string& keys) {
    std::ofstream(path()) << R"(version = 1
      type = [{ name = "a", caps = "video/x-raw,format=I420" }, { name = "b", caps = "video/x-raw,format=Y444" }]
      edge = [{ kind = "child", from = "a", to = "b", )"
                          << keys << "}]";
  }
  ~MapFile() { std::filesystem::remove_all(folder_.get()); }
  MapFile(const MapFile&) = delete;
  MapFile& operator=(const MapFile&) = delete;

  // Frames that are numbered in their first row, their PTS and the id of a box go through it.
  [[nodiscard]] std::string pipeline() const {
    return "videotestsrc pattern=black num-buffers=" + std::to_string(kFrames) +
           " timestamp-offset=" + std::to_string(kStart) +
           " ! video/x-raw,format=I420,width=32,height=32,framerate=10/1 ! identity name=numbers"
           " ! typebroker typemap=" +
           path() + " ! video/x-raw,format=Y444 ! fakesink name=sink";
  }

 private:
  [[nodiscard]] std::string path() const { return std::string(folder_.get()) + "/own.toml"; }

  StringPtr folder_{g_dir_make_tmp(nullptr, nullptr)};
};

int number_of(GstBuffer* picture) {
  guint8 level = 0;
  gst_buffer_extract(picture, 0, &level, 1);
  return (level - 12) / 16;
}

// The numbers of the pictures that arrive, each checked against its PTS and its box.
std::string numbers_through(const std::string& keys) {
  const MapFile map(keys);
  std::string numbers;
  Rig rig(map.pipeline());
  rig.on_buffer("numbers", [](GstBuffer* frame) {
    gst_buffer_memset(frame, 0, 20 + 16 * frame->offset, gsize{32} * 32);
    gst_buffer_add_video_region_of_interest_meta(frame, "box", 0, 0, 8, 8)->id =
        static_cast<gint>(frame->offset);
  });
  rig.on_buffer("sink", [&](GstBuffer* picture) {
    const int number = number_of(picture);
    // GStreamer 1.28's videorate repeats the last picture at EOS.
    if (numbers == kAll && number == kFrames - 1 && picture->pts == kStart + kFrames * kPeriod)
      return;
    CHECK_EQ(picture->pts, kStart + number * kPeriod);
    CHECK(gst_buffer_get_video_region_of_interest_meta_id(picture, number) != nullptr);
    CHECK_EQ(gst_buffer_get_n_meta(picture, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 1U);
    CHECK(gst_buffer_get_reference_timestamp_meta(picture, nullptr) == nullptr);
    numbers += std::to_string(number) + " ";
  });
  CHECK(rig.run_to_end(1));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty() && rig.messages(GST_MESSAGE_WARNING).empty());
  return numbers;
}

TEST_CASE(transform_that_holds_frames_or_has_a_thread_delivers_each_as_its_own) {
  for (const std::string middle :
       {"videorate", "queue", "queue ! videorate ! queue", "jpegenc ! jpegparse ! jpegdec",
        "x264enc threads=1 bframes=2 rc-lookahead=3 ! avdec_h264 max-threads=1"}) {
    CHECK_EQ(numbers_through("element = '" + middle + " ! videoconvert'"), kAll);
  }
}

TEST_CASE(stateful_transform_gives_up_what_it_holds_at_eos) {
  for (const std::string middle : {"videorate", "videorate ! queue"})
    CHECK_EQ(numbers_through("stateful = true, element = '" + middle + " ! videoconvert'"), kAll);
}

TEST_CASE(frame_that_a_transform_drops_takes_no_other_with_it) {
  const std::string numbers =
      numbers_through("element = 'identity drop-buffer-flags=discont ! videorate ! videoconvert'");
  CHECK_EQ("0 " + numbers, kAll);
}

TEST_CASE(transform_that_swallows_eos_is_refused) {
  const MapFile map("element = 'videoconvert ! valve drop=true'");
  Rig rig(map.pipeline());
  CHECK(rig.run_to_end(6));
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)), "neither the frame nor EOS");
}

TEST_CASE(outputs_name_the_call_that_they_are_made_from) {
  Description description("element", Description::Role::kFilter);
  description.set("videorate ! video/x-raw,framerate=60/1");
  Subgraph subgraph(nullptr, description.build().get(), {[] { return parse_caps("ANY"); }});
  CHECK(subgraph.play_alone());
  std::size_t late = 0;
  for (guint64 call = 1; call < 6; ++call) {
    Sample input{BufferPtr(gst_buffer_new_allocate(nullptr, 16, nullptr)), video("GRAY8", 4, 4)};
    gst_buffer_memset(input.buffer.get(), 0, 20 + 16 * call, 16);
    input.buffer->pts = call * GST_SECOND / 30;
    for (const Subgraph::Output& output : subgraph.call(std::move(input)).outputs) {
      if (!output.sample.buffer) continue;
      CHECK_EQ(output.call, static_cast<guint64>(number_of(output.sample.buffer.get())));
      late += output.call < call ? 1 : 0;
    }
  }
  // A later videorate sends one of them sooner.
  constexpr std::size_t kLate = GST_CHECK_VERSION(1, 24, 0) ? 5 : 6;
  CHECK_GE(late, kLate);
}

TEST_CASE(transform_gets_the_contexts_of_the_pipeline) {
  const ObjectPtr<GstElement> pipeline = adopt(gst_pipeline_new(nullptr));
  GstElement* owner = gst_element_factory_make("identity", nullptr);
  gst_bin_add(GST_BIN(pipeline.get()), owner);
  GstContext* context = gst_context_new("test.display", TRUE);
  gst_element_set_context(pipeline.get(), context);
  gst_context_unref(context);

  Description description("element", Description::Role::kFilter);
  description.set("identity name=user");
  const ObjectPtr<GstElement> bin = description.build();
  Subgraph subgraph(owner, bin.get(), {[] { return parse_caps("ANY"); }});
  CHECK(subgraph.play_alone());
  const ObjectPtr<GstElement> user(gst_bin_get_by_name(GST_BIN(bin.get()), "user"));
  context = gst_element_get_context(user.get(), "test.display");
  CHECK(context != nullptr);
  gst_context_unref(context);

  // One that comes later is there for the next frame.
  context = gst_context_new("test.late", TRUE);
  gst_element_set_context(pipeline.get(), context);
  gst_context_unref(context);
  subgraph.call(Sample{BufferPtr(gst_buffer_new()), parse_caps("test/x-a")});
  context = gst_element_get_context(user.get(), "test.late");
  CHECK(context != nullptr);
  gst_context_unref(context);

  // An application makes one when it is asked to.
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline.get()));
  gst_element_post_message(user.get(),
                           gst_message_new_need_context(GST_OBJECT(user.get()), "test.other"));
  const MessagePtr need(gst_bus_pop_filtered(bus.get(), GST_MESSAGE_NEED_CONTEXT));
  CHECK(need && GST_MESSAGE_SRC(need.get()) == GST_OBJECT(user.get()));
}

// Allocation

constexpr const char* kDmaBuf =
    "video/x-raw(memory:DMABuf),format=NV12,width=64,height=48,framerate=30/1";

HarnessPtr harness_of(const std::string& element, const char* caps) {
  HarnessPtr harness(gst_harness_new_parse(("identity ! " + element + " ! identity").c_str()));
  gst_harness_set_live(harness.get(), FALSE);
  gst_harness_set_src_caps_str(harness.get(), caps);
  return harness;
}

QueryPtr ask_allocation(const HarnessPtr& harness, const char* caps) {
  QueryPtr query(gst_query_new_allocation(parse_caps(caps).get(), TRUE));
  CHECK(gst_pad_peer_query(harness->srcpad, query.get()));
  return query;
}

TEST_CASE(video_meta_is_offered_for_device_memory_only_if_downstream_reads_it) {
  for (const char* element : {"jitfuse", "jitfilter element=identity replicas=2"}) {
    for (const bool reads : {false, true}) {
      const HarnessPtr harness = harness_of(element, kDmaBuf);
      if (reads)
        gst_harness_add_propose_allocation_meta(harness.get(), GST_VIDEO_META_API_TYPE, nullptr);
      CHECK_EQ(gst_query_find_allocation_meta(ask_allocation(harness, kDmaBuf).get(),
                                              GST_VIDEO_META_API_TYPE, nullptr) != FALSE,
               reads);
    }
  }
}

TEST_CASE(held_buffers_count_in_the_min_of_a_pool) {
  const char* raw = "video/x-raw,format=NV12,width=64,height=48,framerate=30/1";
  const auto min_of = [](const QueryPtr& answer) {
    guint min = 0;
    if (gst_query_get_n_allocation_pools(answer.get()) > 0)
      gst_query_parse_nth_allocation_pool(answer.get(), 0, nullptr, nullptr, &min, nullptr);
    return min;
  };
  const std::string replicas = "jitfilter element=identity replicas=8";
  CHECK_GE(min_of(ask_allocation(harness_of(replicas, kDmaBuf), kDmaBuf)), 16U);
  // videoconvert proposes a pool.
  CHECK_GE(min_of(ask_allocation(
               harness_of(replicas + " ! videoconvert ! video/x-raw,format=RGB", raw), raw)),
           16U);
  CHECK_GE(min_of(ask_allocation(harness_of("jitfuse", kDmaBuf), kDmaBuf)), 4U);
  // Any entry would turn off v4l2src's copying.
  for (const std::string& element : {std::string("jitfuse"), replicas})
    CHECK_EQ(gst_query_get_n_allocation_pools(ask_allocation(harness_of(element, raw), raw).get()),
             0U);
}

TEST_CASE(join_offers_no_device_memory_that_downstream_cannot_use) {
  const CapsPtr offer = parse_caps("video/x-raw(memory:CUDAMemory);video/x-raw");
  for (const auto& [wanted, structures] :
       {std::pair("video/x-raw", 1U), {"video/x-raw(memory:CUDAMemory)", 2U}}) {
    const HarnessPtr first(gst_harness_new_with_padnames("jitfuse", "sink_0", "src"));
    const HarnessPtr second(gst_harness_new_with_element(first->element, "sink_1", nullptr));
    gst_harness_set_sink_caps_str(first.get(), wanted);
    CHECK_EQ(gst_caps_get_size(CapsPtr(gst_pad_peer_query_caps(second->srcpad, offer.get())).get()),
             structures);
  }
}

TEST_CASE(waiting_join_and_busy_replicas_leave_a_small_pool_its_buffers) {
  for (const char* description : {"jitfuse name=join timeout=100000000000 ! fakesink async=false "
                                  "identity name=in ! join. appsrc ! join.",
                                  "identity name=in ! jitfilter replicas=6 element=\"identity\" ! "
                                  "identity name=slow ! fakesink async=false",
                                  "identity name=in ! jitfilter replicas=2 element=\"identity "
                                  "name=slow\" ! fakesink async=false"}) {
    Rig rig(description);
    // Of the copies, only one is slow. The others' results wait for it.
    if (std::string(description).starts_with("identity")) rig.set_cost("slow", 1000);
    const ObjectPtr<GstPad> source = adopt(gst_pad_new("src", GST_PAD_SRC));
    gst_pad_set_active(source.get(), TRUE);
    gst_pad_link(
        source.get(),
        ObjectPtr<GstPad>(gst_element_get_static_pad(rig.element("in").get(), "sink")).get());
    rig.run(0.01);
    const CapsPtr caps = video("GRAY8", 4, 4);
    gst_check_setup_events(source.get(), rig.get(), caps.get(), GST_FORMAT_TIME);

    const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool.get());
    gst_buffer_pool_config_set_params(config, caps.get(), 16, 4, 4);
    CHECK(gst_buffer_pool_set_config(pool.get(), config) &&
          gst_buffer_pool_set_active(pool.get(), TRUE));
    for (guint number = 0; number < kFrames; ++number) {
      GstBufferPoolAcquireParams at_once{};
      at_once.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
      GstBuffer* frame = nullptr;
      CHECK_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &frame, &at_once), GST_FLOW_OK);
      frame->pts = number * kPeriod;
      CHECK_EQ(gst_pad_push(source.get(), frame), GST_FLOW_OK);
      rig.run(0.03);
    }
    rig.change_state(GST_STATE_NULL);
    gst_buffer_pool_set_active(pool.get(), FALSE);
  }
}

}  // namespace
}  // namespace jit::test

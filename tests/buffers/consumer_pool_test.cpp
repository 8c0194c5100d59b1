// SPDX-License-Identifier: LGPL-2.1-or-later

// A branch converts into the pool that its consumer offers.

#include "tests/buffers/frames.hpp"

namespace jit::test {
namespace {

constexpr guint kPadding = 24;

// Answers for that element with a pool of 3 buffers, whose rows are longer than the picture's.
class PoolOffer {
 public:
  PoolOffer(const Pipeline& pipeline, const char* element)
      : probe_(sink_pad_of(pipeline, element).get(),
               GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH,
               [this](GstPad*, GstPadProbeInfo* info) {
                 GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
                 if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
                 answer(query);
                 return GST_PAD_PROBE_HANDLED;
               }) {}

  [[nodiscard]] GstBufferPool* pool() const { return pool_.get(); }

 private:
  void answer(GstQuery* query) {
    GstCaps* caps = nullptr;
    gst_query_parse_allocation(query, &caps, nullptr);
    pool_.reset(gst_video_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool());
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
    GstVideoAlignment alignment{};
    alignment.padding_right = kPadding;
    gst_buffer_pool_config_set_video_alignment(config, &alignment);
    const guint size = info_of(CapsPtr(gst_caps_ref(caps))).size;
    gst_buffer_pool_config_set_params(config, caps, size, 0, 3);
    gst_buffer_pool_set_config(pool(), config);
    gst_query_add_allocation_pool(query, pool(), size, 0, 3);
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  }

  ObjectPtr<GstBufferPool> pool_;
  Probe probe_;
};

constexpr const char* kRgb = "video/x-raw,format=RGB,width=32,height=32,pixel-aspect-ratio=1/1";

std::string with_consumers(const std::string& other) {
  return "videotestsrc is-live=true pattern=solid-color foreground-color=0xff14a0be ! "
         "video/x-raw,format=I420,width=64,height=32,framerate=30/1 ! typebroker name=b  b. ! " +
         (kRgb + (" ! fakesink name=own enable-last-sample=false  b. ! " + other));
}

void check_picture(const Sample& frame) {
  CHECK_LE(error_of(frame, [](int, int y) { return y < 8 || y >= 24 ? kBlack : kTeal; }), 4);
}

TEST_CASE(sole_consumer_gets_its_own_buffers_beside_a_slow_one) {
  Rig rig(with_consumers("identity name=slow ! fakesink async=false"));
  rig.set_cost("slow", 400);
  const PoolOffer offer(rig, "own");
  int frames = 0;
  int own = 0;
  rig.on_buffer("own", [&](GstBuffer* frame) {
    ++frames;
    check_picture({BufferPtr(gst_buffer_ref(frame)), parse_caps(caps_at(rig, "own"))});
    if (frame->pool != offer.pool()) return;
    ++own;
    CHECK_EQ(gst_buffer_get_video_meta(frame)->stride[0], static_cast<int>(3 * (32 + kPadding)));
  });
  rig.run(1);
  CHECK_GE(frames, 29);
  CHECK_EQ(own, frames - 1);  // The pool is asked for once the first frame has told the caps.
  rig.change_state(GST_STATE_READY);
  CHECK(!gst_buffer_pool_is_active(offer.pool()));
}

TEST_CASE(consumer_that_keeps_all_its_buffers_holds_up_nobody) {
  Rig rig(with_consumers("fakesink name=other"));
  const PoolOffer offer(rig, "own");
  const Kept own(rig, "own");
  const Kept other(rig, "other");
  rig.run(1);
  CHECK_GE(other.frames().size(), 29U);
  CHECK_EQ(own.frames().size(), other.frames().size());
  CHECK_EQ(std::ranges::count(own.frames(), offer.pool(),
                              [](const Sample& each) { return each.buffer->pool; }),
           3);
  for (const Sample& each : own.frames()) check_picture(each);
}

TEST_CASE(conversion_that_comes_to_be_shared_leaves_the_pool) {
  Rig rig(with_consumers("fakesink"));
  const PoolOffer offer(rig, "own");
  bool pooled = false;
  rig.on_buffer("own", [&](GstBuffer* frame) { pooled = frame->pool == offer.pool(); });
  rig.run(0.2);
  CHECK(pooled);
  const Consumer twin(rig, kRgb + std::string(" ! fakesink name=twin async=false"));
  const Kept kept(rig, "twin");
  rig.run(0.2);
  CHECK(!pooled && !gst_buffer_pool_is_active(offer.pool()));
  check_picture(kept.frames().at(0));
  rig.complete([&] { twin.leave(); });
  rig.run(0.2);
  CHECK(pooled);
}

}  // namespace
}  // namespace jit::test

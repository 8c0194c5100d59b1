// SPDX-License-Identifier: LGPL-2.1-or-later

// Video in DMABuf, for which a memfd stands in, and maps that add a memory.

#include <gst/allocators/allocators.h>
#include <gst/app/gstappsrc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gst/runtime/broker/broker_maps.hpp"
#include "tests/buffers/frames.hpp"

namespace jit::test {
namespace {

constexpr const char* kDma = "video/x-raw(memory:DMABuf),width=64,height=48,framerate=30/1,";
constexpr const char* kLinear = "format=DMA_DRM,drm-format=NV12";
constexpr const char* kTiled = "format=DMA_DRM,drm-format=NV12:0x0100000000000002";

// NV12 of 64 by 48 with rows of 96 bytes.
BufferPtr dmabuf_frame(GstVideoFormat format_in_meta = GST_VIDEO_FORMAT_NV12) {
  const Sample wide = paint(video("NV12", 96, 48), corner(64, 48));
  GstVideoInfo info = info_of(wide.caps);
  const int descriptor = memfd_create("frame", MFD_CLOEXEC);
  CHECK_EQ(ftruncate(descriptor, static_cast<off_t>(info.size)), 0);
  const ObjectPtr<GstAllocator> allocator(gst_dmabuf_allocator_new());
  BufferPtr frame(gst_buffer_new());
  gst_buffer_append_memory(frame.get(),
                           gst_dmabuf_allocator_alloc(allocator.get(), descriptor, info.size));
  std::vector<guint8> bytes(info.size);
  gst_buffer_extract(wide.buffer.get(), 0, bytes.data(), bytes.size());
  gst_buffer_fill(frame.get(), 0, bytes.data(), bytes.size());
  gst_buffer_add_video_meta_full(frame.get(), {}, format_in_meta, 64, 48, 2, info.offset,
                                 info.stride);
  frame->pts = 0;
  return frame;
}

class Exporter : public Rig {
 public:
  Exporter(const std::string& format, const std::string& consumers)
      : Rig("appsrc name=source format=time caps=\"" + (kDma + format) + "\" ! typebroker name=b " +
            consumers) {}

  void send(BufferPtr frame) {
    run(0);
    gst_app_src_push_buffer(GST_APP_SRC(element("source").get()), frame.release());
    run(1.0 / 30);
  }
};

Probe reading_strides(const Pipeline& pipeline, const char* element) {
  return {sink_pad_of(pipeline, element).get(),
          GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH,
          [](GstPad*, GstPadProbeInfo* info) {
            GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
            if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
            gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
            return GST_PAD_PROBE_HANDLED;
          }};
}

bool is_dmabuf(const Sample& frame) {
  return gst_is_dmabuf_memory(gst_buffer_peek_memory(frame.buffer.get(), 0)) != FALSE;
}

TEST_CASE(dmabuf_is_read_in_place_and_its_own_consumers_get_it_as_it_is) {
  for (const std::string format : {"format=NV12", kLinear}) {
    Exporter rig(format,
                 "b. ! video/x-raw,format=NV12 ! fakesink name=plain "
                 "b. ! video/x-raw,format=RGB,width=32 ! fakesink name=rgb "
                 "b. ! video/x-raw(memory:DMABuf) ! fakesink name=device");
    const Probe strides = reading_strides(rig, "plain");
    const Kept plain(rig, "plain");
    const Kept rgb(rig, "rgb");
    const Kept device(rig, "device");
    // 1.22 has no GST_VIDEO_FORMAT_DMA_DRM, but any other format must be replaced alike.
    const GstVideoFormat told = format == kLinear ? GST_VIDEO_FORMAT_NV21 : GST_VIDEO_FORMAT_NV12;
    rig.send(dmabuf_frame(told));
    CHECK_EQ(warnings(rig), "");
    CHECK(is_dmabuf(plain.frames().at(0)));
    CHECK(are_equal(plain.frames()[0].caps.get(), video("NV12", 64, 48).get()));
    CHECK_LE(error_of(plain.frames()[0], corner(64, 48)), 1);
#ifdef WITHOUT_LIBYUV
    // The stock elements blur the edge of the colours, and round them more.
    CHECK_LE(error_of(rgb.frames().at(0), corner(32, 24, 4)), 5);
#else
    CHECK_LE(error_of(rgb.frames().at(0), corner(32, 24, 1)), 4);
#endif
    CHECK(are_equal(device.frames().at(0).caps.get(), parse_caps(kDma + format).get()));
    CHECK_EQ(gst_buffer_get_video_meta(device.frames()[0].buffer.get())->format, told);
  }
}

TEST_CASE(dmabuf_that_cannot_be_read_gives_no_pixels_and_a_reason) {
  for (const auto& [format, reason] :
       {std::pair(kTiled, "cannot read DMABuf with drm-format=NV12:0x0100000000000002"),
        {"format=NV12", "cannot be mapped"}}) {
    Exporter rig(format,
                 "b. ! video/x-raw,format=RGB ! fakesink name=rgb async=false "
                 "b. ! fakesink name=device");
    const Kept rgb(rig, "rgb");
    const Kept device(rig, "device");
    BufferPtr frame = dmabuf_frame();
    if (format != kTiled)
      GST_MINI_OBJECT_FLAG_SET(gst_buffer_peek_memory(frame.get(), 0),
                               GST_MEMORY_FLAG_NOT_MAPPABLE);
    rig.send(std::move(frame));
    CHECK_CONTAINS(warnings(rig), reason);
    CHECK(rgb.frames().empty());
    CHECK_EQ(device.frames().size(), 1U);
  }
}

TEST_CASE(consumer_that_keeps_its_frames_leaves_the_device_its_buffers) {
  Exporter rig("format=NV12", "b. ! video/x-raw,format=NV12 ! fakesink name=plain sync=false");
  const Kept plain(rig, "plain");
  const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
  const Sample picture = paint(video("NV12", 64, 48), flat(kTeal));
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  gst_buffer_pool_config_set_params(config, nullptr, info_of(picture.caps).size, 4, 4);
  gst_buffer_pool_set_config(pool.get(), config);
  gst_buffer_pool_set_active(pool.get(), TRUE);
  GstBufferPoolAcquireParams at_once{};
  at_once.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
  for (int i = 0; i < 10; ++i) {
    GstBuffer* frame = nullptr;
    CHECK_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &frame, &at_once), GST_FLOW_OK);
    frame->pts = i * GST_SECOND / 30;
    rig.send(BufferPtr(frame));
  }
  CHECK_EQ(plain.frames().size(), 10U);
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

std::string mode_for(const std::string& offers, const std::vector<std::string>& consumers) {
  auto wishes = std::make_shared<std::vector<WishPtr>>();
  for (const std::string& each : consumers)
    wishes->push_back(std::make_shared<ConsumerWish>("pad", parse_caps(each)));
  return to_text(BrokerMaps{Catalog(""), nullptr}.choose(parse_caps(offers), wishes).get());
}

TEST_CASE(source_is_asked_for_system_memory_and_else_for_what_can_be_read) {
  const std::string tiled = kDma + std::string(kTiled);
  const std::string linear = kDma + std::string(kLinear);
  const std::string rgb = "video/x-raw,format=RGB";
  CHECK(mode_for(tiled + ";" + linear + ";video/x-raw,format=NV12", {rgb})
            .starts_with("video/x-raw,"));
  CHECK(
      are_equal(parse_caps(mode_for(tiled + ";" + linear, {rgb})).get(), parse_caps(linear).get()));
  CHECK_CONTAINS(mode_for(linear + ";" + tiled, {tiled}), "NV12:0x01");
}

std::string fault_of(const std::string& memory) try {
  parse_map("version = 1\n[[memory]]\nname = 'Own'\nfunction = 'jit-read'\n" + memory,
            load_base_map);
  return "";
} catch (const types::MapError& error) {
  return std::to_string(error.line) + ": " + error.what();
}

TEST_CASE(map_that_adds_a_memory_is_checked) {
  const std::string own = "\ncaps = 'video/x-raw(memory:Own)'";
  CHECK_EQ(fault_of("map = 'video'" + own), "");
  CHECK_CONTAINS(fault_of("map = 'absent'" + own), "5: cannot build on 'absent'");
  CHECK_CONTAINS(fault_of("map = '/etc/video.toml'" + own), "not a path");
  CHECK_CONTAINS(fault_of("map = 'dmabuf'" + own), "cannot add a memory itself");
  CHECK_CONTAINS(fault_of("map = 'audio'" + own), "has no type of that media type");
  for (const std::string caps : {"video/x-raw", "video/x-raw(memory:Own),width=4", "ANY", "(("})
    CHECK_CONTAINS(fault_of("map = 'video'\ncaps = '" + caps + "'"), "6: 'caps' must be");
}

TEST_CASE(memory_whose_elements_are_not_installed_is_in_no_map) {
  GstRegistry* registry = gst_registry_get();
  if (const ObjectPtr<GstPluginFeature> element{
          gst_registry_lookup_feature(registry, "gldownload")})
    gst_registry_remove_feature(registry, element.get());
  const Catalog catalog("");
  CHECK(catalog.map_of(to_type(parse_caps("video/x-raw(memory:GLMemory)").get())) == nullptr);
  CHECK_EQ(catalog.faults(), "");
}

}  // namespace
}  // namespace jit::test

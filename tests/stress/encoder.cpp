// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/encoder.hpp"

#include <gst/gst.h>

#include <memory>
#include <string>
#include <vector>

#include "gst/base/probe.hpp"
#include "tests/stress/supervisor.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::stress {
namespace {

struct EncodedFrame {
  std::string bytes;
  bool delta;
  GstClockTime reordering;
};

std::vector<EncodedFrame>& encoded_loop() {
  static std::vector<EncodedFrame> frames;
  return frames;
}

void encode_part(const std::string& width, const std::string& options) {
  test::Pipeline pipeline("videotestsrc num-buffers=24 ! video/x-raw,format=I420,height=24,width=" +
                          width + ",framerate=500/1 ! x264enc threads=1 key-int-max=8 " + options +
                          " ! video/x-h264,stream-format=byte-stream ! fakesink name=end");
  pipeline.on_buffer("end", [](GstBuffer* frame) {
    std::string bytes(gst_buffer_get_size(frame), 0);
    gst_buffer_extract(frame, 0, bytes.data(), bytes.size());
    encoded_loop().push_back({std::move(bytes),
                              GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_DELTA_UNIT),
                              frame->pts - frame->dts});
  });
  pipeline.set_state(GST_STATE_PLAYING);
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline.get()));
  gst_message_unref(gst_bus_timed_pop_filtered(
      bus.get(), GST_CLOCK_TIME_NONE, GstMessageType(GST_MESSAGE_EOS | GST_MESSAGE_ERROR)));
}

void start_replacing(GTypeInstance* element, gpointer /*klass*/) {
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(GST_ELEMENT(element), "src"));
  add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER,
            [count = std::make_shared<std::size_t>()](GstPad*, GstPadProbeInfo* info) {
              const EncodedFrame& next = encoded_loop().at((*count)++ % encoded_loop().size());
              const BufferPtr raw(GST_PAD_PROBE_INFO_BUFFER(info));
              GstBuffer* frame = gst_buffer_new_memdup(next.bytes.data(), next.bytes.size());
              frame->dts = raw->pts;
              frame->pts = raw->pts + (GST_BUFFER_PTS_IS_VALID(raw.get()) ? next.reordering : 0);
              frame->duration = raw->duration;
              if (next.delta) GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_DELTA_UNIT);
              info->data = frame;
              return GST_PAD_PROBE_OK;
            });
}

}  // namespace

void register_encoder() {
  encode_part("32", "bframes=0");
  encode_part("32", "bframes=2 b-adapt=false");
  encode_part("48", "bframes=2 b-adapt=false option-string=open-gop=1");
  if (encoded_loop().empty()) fail("x264enc has made no frames");
  const ObjectPtr<GstElement> identity = adopt(gst_element_factory_make("identity", nullptr));
  GTypeQuery parent;
  g_type_query(G_OBJECT_TYPE(identity.get()), &parent);
  gst_element_register(
      nullptr, "stressenc", GST_RANK_NONE,
      g_type_register_static_simple(parent.type, "StressEncoder", parent.class_size, nullptr,
                                    parent.instance_size, start_replacing, {}));
}

}  // namespace jit::stress

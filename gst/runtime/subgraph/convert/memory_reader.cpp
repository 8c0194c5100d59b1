// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/memory_reader.hpp"

#include <string>
#include <utility>

#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

const gchar* text_field(const GstCaps* caps, const char* name) {
  return gst_structure_get_string(gst_caps_get_structure(caps, 0), name);
}

bool is_dma_drm(const GstCaps* caps) {
  return g_strcmp0(text_field(caps, "format"), "DMA_DRM") == 0;
}

bool can_map(GstMemory* memory) {
  GstMapInfo map;
  if (GST_MEMORY_IS_NOT_MAPPABLE(memory) || !gst_memory_map(memory, &map, GST_MAP_READ))
    return false;
  gst_memory_unmap(memory, &map);
  return true;
}

class MemoryReader : public Converter {
 public:
  explicit MemoryReader(CapsPtr target) : target_(std::move(target)) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (input.caps != input_caps_) follow(input);
    BufferPtr frame = share(input.buffer);
    const GstVideoMeta* meta = gst_buffer_get_video_meta(frame.get());
    // From 1.24 the meta may say DMA_DRM too, and then nothing can map the frame.
    if (meta != nullptr && meta->format != format_ && is_dma_drm(input.caps.get())) {
      if (!make_editable(frame)) frame.reset(gst_buffer_make_writable(frame.release()));
      if (GstVideoMeta* own = gst_buffer_get_video_meta(frame.get())) own->format = format_;
    }
    // The device has made buffers only for the consumers of its own memory.
    outputs.push_back({guard_.lend(std::move(frame), nullptr), share(output_caps_)});
  }

 private:
  void follow(const Sample& first) {
    output_caps_ = in_system_memory(first.caps.get());
    if (is_dma_drm(first.caps.get())) {
      const gchar* format = text_field(target_.get(), "format");
      const gchar* layout = text_field(first.caps.get(), "drm-format");
      if (format == nullptr) {
        throw CannotConvert("the CPU cannot read DMABuf with drm-format=" +
                            std::string(layout != nullptr ? layout : "") +
                            ". Have the source send a linear format or system memory");
      }
      gst_caps_set_simple(output_caps_.get(), "format", G_TYPE_STRING, format, nullptr);
    }
    format_ = raw_video_info(output_caps_.get()).finfo->format;
    for (guint i = 0; i < gst_buffer_n_memory(first.buffer.get()); ++i) {
      if (!can_map(gst_buffer_peek_memory(first.buffer.get(), i))) {
        throw CannotConvert("the memory of " + to_text(first.caps.get()) +
                            " cannot be mapped. Have the source send system memory");
      }
    }
    input_caps_ = share(first.caps);
  }

  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr output_caps_;
  GstVideoFormat format_ = GST_VIDEO_FORMAT_UNKNOWN;
  PoolGuard guard_;
};

}  // namespace

std::unique_ptr<Converter> make_memory_reader(CapsPtr target) {
  return std::make_unique<MemoryReader>(std::move(target));
}

}  // namespace jit

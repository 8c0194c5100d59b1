// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/picture_adapter.hpp"

#include <span>
#include <utility>

#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"

namespace jit {
namespace {

bool has_boxes(const BufferPtr& buffer) {
  return gst_buffer_get_meta(buffer.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) != nullptr;
}

GstBuffer* writable(BufferPtr& buffer) {
  buffer.reset(gst_buffer_make_writable(buffer.release()));
  return buffer.get();
}

void remove_meta(BufferPtr& buffer, GType api) {
  if (gst_buffer_get_meta(buffer.get(), api) == nullptr) return;
  GstMeta* meta = gst_buffer_get_meta(writable(buffer), api);
  if (meta != nullptr && !GST_META_FLAG_IS_SET(meta, GST_META_FLAG_LOCKED))
    gst_buffer_remove_meta(buffer.get(), meta);
}

void remove_stale_layout(Sample& output) {
  remove_meta(output.buffer, GST_VIDEO_CROP_META_API_TYPE);
  const GstVideoMeta* meta = gst_buffer_get_video_meta(output.buffer.get());
  if (meta == nullptr) return;
  const std::optional<GstVideoInfo> info = picture_info(output.caps.get());
  if (!info || meta->format != info->finfo->format ||
      std::cmp_not_equal(meta->width, info->width) ||
      std::cmp_not_equal(meta->height, info->height))
    remove_meta(output.buffer, GST_VIDEO_META_API_TYPE);
}

// A transform gives the same picture in another type, so one of another shape has borders. Codecs
// copy boxes well, but videoscale loses their parameters and forgets its borders.
void restore_boxes(Sample& output, const Sample& input) {
  if (!has_boxes(input.buffer)) return;
  const std::optional<GstVideoInfo> from = picture_info(input.caps.get());
  const std::optional<GstVideoInfo> to = picture_info(output.caps.get());
  if (!from || !to || (size_of(*from) == size_of(*to) && has_boxes(output.buffer))) return;
  remove_boxes(writable(output.buffer));
  copy_boxes(output.buffer.get(), input.buffer.get(),
             {picture::Rect::of(size_of(*from)), area_in(*to, *from, size_of(*from))});
}

class PictureAdapter : public Converter {
 public:
  PictureAdapter(std::unique_ptr<Converter> inner, bool stateful)
      : inner_(std::move(inner)), stateful_(stateful) {}

  void convert(const Sample& input, Samples& outputs) override {
    const Sample packed{packer_.pack(share(input.buffer), input.caps), share(input.caps)};
    const std::size_t before = outputs.size();
    inner_->convert(packed, outputs);
    for (Sample& output : std::span(outputs).subspan(before)) {
      remove_stale_layout(output);
      if (!stateful_) restore_boxes(output, packed);
    }
  }

  void drain(Samples& outputs) override {
    const std::size_t before = outputs.size();
    inner_->drain(outputs);
    for (Sample& output : std::span(outputs).subspan(before)) remove_stale_layout(output);
  }

 private:
  std::unique_ptr<Converter> inner_;
  bool stateful_;
  Packer packer_;
};

}  // namespace

std::unique_ptr<Converter> adapt_pictures(std::unique_ptr<Converter> inner, bool stateful) {
  return std::make_unique<PictureAdapter>(std::move(inner), stateful);
}

}  // namespace jit

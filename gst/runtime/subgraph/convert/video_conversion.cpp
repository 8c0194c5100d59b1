// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

class VideoConverter : public Converter {
 public:
  explicit VideoConverter(CapsPtr target) : target_(std::move(target)) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (!are_equal(input_caps_.get(), input.caps.get())) {
      conversion_.reset();
      from_ = raw_video_info(input.caps.get());
      input_caps_ = share(input.caps);
    }
    const Cropping cropping = Cropping::of(input.buffer.get(), from_);
    if (!conversion_ || conversion_->cropping() != cropping) {
      const CapsPtr visible(gst_caps_copy(input.caps.get()));
      gst_caps_set_simple(visible.get(), "width", G_TYPE_INT, cropping.visible.width, "height",
                          G_TYPE_INT, cropping.visible.height, nullptr);
      output_caps_ = settle_video_caps(visible.get(), target_.get());
      GST_CAT_DEBUG(subgraph_log(), "jit-video turns %" GST_PTR_FORMAT " into %" GST_PTR_FORMAT,
                    visible.get(), output_caps_.get());
      conversion_.emplace(from_, cropping, raw_video_info(output_caps_.get()));
    }
    outputs.push_back({conversion_->changes_nothing() ? share(input.buffer)
                                                      : conversion_->run(input.buffer.get()),
                       share(output_caps_)});
  }

 private:
  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr output_caps_;
  GstVideoInfo from_{};
  std::optional<VideoConversion> conversion_;
};

}  // namespace

std::unique_ptr<Converter> make_video_converter(CapsPtr target) {
  return std::make_unique<VideoConverter>(std::move(target));
}

void copy_plain_metadata(GstBuffer* to, GstBuffer* from) {
  gst_buffer_copy_into(
      to, from, static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS),
      0, -1);
  constexpr std::array kOtherTags{GST_META_TAG_MEMORY_STR, GST_META_TAG_MEMORY_REFERENCE_STR,
                                  GST_META_TAG_VIDEO_COLORSPACE_STR, GST_META_TAG_VIDEO_SIZE_STR};
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &position)) {
    const GstMetaInfo* info = meta->info;
    const auto has = [info](const char* tag) {
      return gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(tag));
    };
    if (info->transform_func == nullptr || std::ranges::any_of(kOtherTags, has)) continue;
    GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
    info->transform_func(to, meta, from, _gst_meta_transform_copy, &whole);
  }
}

VideoConversion::VideoConversion(const GstVideoInfo& from, const Cropping& cropping,
                                 const GstVideoInfo& to)
    : cropping_(cropping),
      from_(reshaped(from, from.finfo->format, cropping.stored)),
      to_(reshaped(to, to.finfo->format, size_of(to))),
      placement_{cropping.visible, area_in(to, from, cropping.visible.size())},
      passes_(from_, to_, placement_),
      pool_(to_.size) {}

bool VideoConversion::changes_nothing() const {
  const auto whole = picture::Rect::of(size_of(to_));
  return placement_.from == whole && placement_.to == whole && size_of(from_) == size_of(to_) &&
         from_.finfo == to_.finfo && have_same_levels(from_, to_);
}

BufferPtr VideoConversion::run(GstBuffer* input) {
  BufferPtr output = pool_.acquire();
  {
    const MappedFrame from(from_, input, GST_MAP_READ);
    MappedFrame to(to_, output.get(), GST_MAP_WRITE);
    passes_.run(from, to);
  }
  copy_plain_metadata(output.get(), input);
  copy_results(output.get(), to_, input, from_, placement_);
  return output;
}

}  // namespace jit

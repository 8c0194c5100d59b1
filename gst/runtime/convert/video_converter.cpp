// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/convert/video_converter.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "gst/jit/internal/caps_types.hpp"
#include "gst/runtime/convert/fast_video.hpp"
#include "gst/runtime/convert/video_caps.hpp"

namespace jit {
namespace {

// A frame of 16384 by 16384 in four bytes a pixel.
constexpr gsize kLargestFrame = gsize{1} << 30U;
// The width of the widest filter that GStreamer scales with by default.
constexpr int kMostTaps = 128;

class MappedFrame : public GstVideoFrame {
 public:
  MappedFrame(const GstVideoInfo& format, GstBuffer* content, GstMapFlags access)
      : GstVideoFrame{} {
    const GstVideoMeta* layout = gst_buffer_get_video_meta(content);
    const bool fits = layout != nullptr ? layout->format == format.finfo->format &&
                                              std::cmp_greater_equal(layout->width, format.width) &&
                                              std::cmp_greater_equal(layout->height, format.height)
                                        : gst_buffer_get_size(content) >= format.size;
    if (!fits || !gst_video_frame_map(this, &format, content, access))
      throw BadFrame("a frame does not have the size that its caps say");
    // A meta may tell of padding beyond the picture.
    info.width = format.width;
    info.height = format.height;
  }
  ~MappedFrame() { gst_video_frame_unmap(this); }
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;
};

// A pool throws away a buffer that comes back while a copy still shares its memory, as each
// consumer's does. So results only borrow the pool's buffers, until their memory is freed.
class FramePool {
 public:
  explicit FramePool(gsize size) : pool_(gst_buffer_pool_new()) {
    GstStructure* config = gst_buffer_pool_get_config(pool_.get());
    gst_buffer_pool_config_set_params(config, nullptr, size, 0, 0);
    gst_buffer_pool_set_config(pool_.get(), config);
    gst_buffer_pool_set_active(pool_.get(), TRUE);
  }
  ~FramePool() { gst_buffer_pool_set_active(pool_.get(), FALSE); }
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  BufferPtr acquire() {
    struct Loan {
      BufferPtr buffer;
      GstMapInfo map{};
    };
    GstBuffer* pooled = nullptr;
    if (gst_buffer_pool_acquire_buffer(pool_.get(), &pooled, nullptr) != GST_FLOW_OK)
      throw BadFrame("there is no memory for a frame");
    auto* loan = new Loan{BufferPtr(pooled)};
    gst_buffer_map(pooled, &loan->map, GST_MAP_READWRITE);
    return BufferPtr(gst_buffer_new_wrapped_full(
        {}, loan->map.data, loan->map.size, 0, loan->map.size, loan, [](gpointer data) {
          const std::unique_ptr<Loan> over(static_cast<Loan*>(data));
          gst_buffer_unmap(over->buffer.get(), &over->map);
        }));
  }

 private:
  ObjectPtr<GstBufferPool> pool_;
};

// Where the picture goes within the output, so that it keeps its shape.
GstVideoRectangle place(const GstVideoInfo& from, const GstVideoInfo& to) {
  const auto aspect = [](const GstVideoInfo& info) {
    return 1.0 * info.width * info.par_n / info.par_d / info.height;
  };
  const double widening = aspect(to) / aspect(from);
  const auto fit = [](int side, double share) {
    const int length = static_cast<int>(std::lround(side * std::min(1.0, share)));
    return side - length <= 1 ? side : std::max(length, 1);
  };
  const int width = fit(to.width, 1 / widening);
  const int height = fit(to.height, widening);
  return {(to.width - width) / 2, (to.height - height) / 2, width, height};
}

using GeneralConversion = std::unique_ptr<GstVideoConverter, Releaser<gst_video_converter_free>>;

GeneralConversion make_general(const GstVideoInfo& from, GstVideoInfo to,
                               const GstVideoRectangle& area) {
  // GStreamer's converter takes the frame rates to be equal.
  to.fps_n = from.fps_n;
  to.fps_d = from.fps_d;
  GstStructure* options = gst_structure_new(
      "options", GST_VIDEO_CONVERTER_OPT_RESAMPLER_METHOD, GST_TYPE_VIDEO_RESAMPLER_METHOD,
      GST_VIDEO_RESAMPLER_METHOD_LINEAR, GST_VIDEO_CONVERTER_OPT_DEST_X, G_TYPE_INT, area.x,
      GST_VIDEO_CONVERTER_OPT_DEST_Y, G_TYPE_INT, area.y, GST_VIDEO_CONVERTER_OPT_DEST_WIDTH,
      G_TYPE_INT, area.w, GST_VIDEO_CONVERTER_OPT_DEST_HEIGHT, G_TYPE_INT, area.h, nullptr);
  // It scales packed luma and chroma with one filter, and asserts if that is wider than the chroma.
  const int chroma = GST_VIDEO_INFO_COMP_WIDTH(&from, GST_VIDEO_COMP_U);
  if (GST_VIDEO_INFO_N_PLANES(&from) == 1 && chroma < std::min(from.width, kMostTaps))
    gst_structure_set(options, GST_VIDEO_RESAMPLER_OPT_MAX_TAPS, G_TYPE_INT, chroma, nullptr);
  return GeneralConversion(gst_video_converter_new(&from, &to, options));
}

// Metas with no tags hold for any picture, and those that know how can follow a scaling.
void copy_metas(GstBuffer* to, GstBuffer* from, GstVideoMetaTransform scaling) {
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &position)) {
    const GstMetaInfo* info = meta->info;
    if (info->transform_func == nullptr || info->api == GST_PARENT_BUFFER_META_API_TYPE) continue;
    const auto has = [info](const char* tag) {
      return gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(tag));
    };
    if (has(GST_META_TAG_MEMORY_STR) || has(GST_META_TAG_VIDEO_COLORSPACE_STR)) continue;
    if (has(GST_META_TAG_VIDEO_SIZE_STR)) {
      info->transform_func(to, meta, from, gst_video_meta_transform_scale_get_quark(), &scaling);
    } else {
      GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
      info->transform_func(to, meta, from, _gst_meta_transform_copy, &whole);
    }
  }
}

// From one set of caps to another.
class Conversion {
 public:
  Conversion(CapsPtr input, const GstCaps* target)
      : input_(std::move(input)), output_(settle_video_caps(input_.get(), target)) {
    gst_video_info_from_caps(&from_, input_.get());
    gst_video_info_from_caps(&to_, output_.get());
    if (to_.size > kLargestFrame) throw CannotConvert("a frame would be larger than 1 GiB");
    const GstVideoRectangle area = place(from_, to_);
    const bool whole = area.w == to_.width && area.h == to_.height;
    const bool same_colours = from_.colorimetry.matrix == to_.colorimetry.matrix &&
                              from_.colorimetry.range == to_.colorimetry.range;
    if (whole && same_colours && from_.finfo == to_.finfo && from_.width == to_.width &&
        from_.height == to_.height)
      return;

    pool_.emplace(to_.size);
    if (whole) fast_ = find_fast_conversion(from_, to_);
    if (fast_) return;
    general_ = make_general(from_, to_, area);
    if (!general_) throw CannotConvert("GStreamer has no conversion to " + to_text(output_.get()));
  }

  [[nodiscard]] const CapsPtr& input() const { return input_; }

  Sample run(const BufferPtr& input) {
    if (!pool_) return {share(input), share(output_)};
    BufferPtr output = pool_->acquire();
    {
      MappedFrame from(from_, input.get(), GST_MAP_READ);
      MappedFrame to(to_, output.get(), GST_MAP_WRITE);
      fast_ ? fast_(from, to) : gst_video_converter_frame(general_.get(), &from, &to);
    }
    gst_buffer_copy_into(
        output.get(), input.get(),
        static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS), 0, -1);
    copy_metas(output.get(), input.get(), {&from_, &to_});
    return {std::move(output), share(output_)};
  }

 private:
  CapsPtr input_;
  CapsPtr output_;
  GstVideoInfo from_{};
  GstVideoInfo to_{};
  std::optional<FramePool> pool_;  ///< Nothing if only the caps change.
  FastConversion fast_;
  GeneralConversion general_;
};

class VideoConverter : public Converter {
 public:
  explicit VideoConverter(CapsPtr target) : target_(std::move(target)) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (!conversion_ || !are_equal(conversion_->input().get(), input.caps.get()))
      conversion_.emplace(share(input.caps), target_.get());
    outputs.push_back(conversion_->run(input.buffer));
  }

 private:
  CapsPtr target_;
  std::optional<Conversion> conversion_;
};

}  // namespace

std::unique_ptr<Converter> make_video_converter(CapsPtr target) {
  return std::make_unique<VideoConverter>(std::move(target));
}

}  // namespace jit

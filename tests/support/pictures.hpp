// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Paints and reads pictures by the formulas of BT.601, BT.709, BT.2020 and JFIF. Of GStreamer it
// uses only the packing of samples and the JPEG codec, which do no arithmetic on colours.

#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"
#include "tests/support/check.hpp"

namespace jit::test {

/// Red, green and blue, from 0 to 255.
using Colour = std::array<double, 3>;
using Scene = std::function<Colour(int x, int y)>;

inline CapsPtr parse_caps(const std::string& text) {
  return CapsPtr(gst_caps_from_string(text.c_str()));
}

/// The format may be "JPEG".
inline CapsPtr video(const std::string& format, int width, int height,
                     const std::string& more = "") {
  return parse_caps((format == "JPEG" ? "image/jpeg" : "video/x-raw,format=" + format) +
                    ",framerate=30/1,width=" + std::to_string(width) +
                    ",height=" + std::to_string(height) + more);
}

inline GstVideoInfo info_of(const CapsPtr& caps) {
  GstVideoInfo info;
  CHECK(gst_video_info_from_caps(&info, caps.get()));
  return info;
}

/// One frame through a launch description, to a consumer that does not say that it reads metas.
inline Sample through(const std::string& description, const Sample& input) {
  const HarnessPtr harness(
      gst_harness_new_parse(("identity ! " + description + " ! identity").c_str()));
  gst_harness_set_live(harness.get(), FALSE);
  gst_harness_set_src_caps(harness.get(), share(input.caps).release());
  BufferPtr output(gst_harness_push_and_pull(harness.get(), share(input.buffer).release()));
  return {std::move(output), CapsPtr(gst_pad_get_current_caps(harness->sinkpad))};
}

/// How the samples of some caps stand for colours. They are counted as 8-bit levels.
class Coding {
 public:
  explicit Coding(const GstVideoInfo& info)
      : rgb_(GST_VIDEO_INFO_IS_RGB(&info)), grey_(GST_VIDEO_INFO_IS_GRAY(&info)) {
    if (info.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT709) weights_ = {0.2126, 0.0722};
    if (info.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT2020) weights_ = {0.2627, 0.0593};
    limited_ = info.colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235;
  }

  [[nodiscard]] Colour encode(const Colour& colour) const {
    const auto [red, green, blue] = colour;
    const auto level = [this](double value) { return limited_ ? 16 + value * 219 / 255 : value; };
    if (rgb_) return {level(red), level(green), level(blue)};
    const auto [kr, kb] = weights_;
    const double luma = kr * red + (1 - kr - kb) * green + kb * blue;
    const double swing = grey_ ? 0 : (limited_ ? 224.0 / 255 : 1) / 2;
    return {level(luma), 128 + swing * (blue - luma) / (1 - kb),
            128 + swing * (red - luma) / (1 - kr)};
  }

 private:
  bool rgb_;
  bool grey_;
  bool limited_ = false;
  std::pair<double, double> weights_{0.299, 0.114};
};

/// A row of a frame, in samples of 8 or 16 bits with alpha first.
class Row {
 public:
  Row(const Sample& picture, GstMapFlags access) {
    const GstVideoInfo info = info_of(picture.caps);
    CHECK(gst_video_frame_map(
        &frame_, &info, picture.buffer.get(),
        static_cast<GstMapFlags>(access | int{GST_VIDEO_FRAME_MAP_FLAG_NO_REF})));
    deep_ = gst_video_format_get_info(info.finfo->unpack_format)->bits > 8;
    // White is 65535 at full range, and 235 * 256 otherwise.
    unit_ = GST_VIDEO_INFO_IS_YUV(&info) || info.colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235
                ? 256
                : 257;
    bytes_.assign(4 * (info.width + std::size_t{8}), 0xff);
    words_.assign(bytes_.size(), 0xffff);
  }
  ~Row() { gst_video_frame_unmap(&frame_); }
  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;

  void set(std::size_t x, const Colour& levels) {
    for (std::size_t c = 0; c < 3; ++c) {
      bytes_[4 * x + c + 1] = std::clamp(std::lround(levels.at(c)), 0L, 0xffL);
      words_[4 * x + c + 1] = std::clamp(std::lround(levels.at(c) * unit_), 0L, 0xffffL);
    }
  }
  [[nodiscard]] double level(std::size_t x, std::size_t c) const {
    return deep_ ? words_[4 * x + c + 1] / unit_ : bytes_[4 * x + c + 1];
  }
  void write(int y) {
    frame_.info.finfo->pack_func(frame_.info.finfo, {}, samples(), 0, frame_.data,
                                 frame_.info.stride, {}, y, frame_.info.width);
  }
  void read(int y) {
    frame_.info.finfo->unpack_func(frame_.info.finfo, GST_VIDEO_PACK_FLAG_NONE, samples(),
                                   frame_.data, frame_.info.stride, 0, y, frame_.info.width);
  }

 private:
  void* samples() { return deep_ ? static_cast<void*>(words_.data()) : bytes_.data(); }

  GstVideoFrame frame_{};
  bool deep_ = false;
  double unit_ = 1;
  std::vector<guint8> bytes_;
  std::vector<guint16> words_;
};

constexpr const char* kJfif = ",colorimetry=1:4:0:0";

inline bool is_jpeg(const CapsPtr& caps) { return to_type(caps.get()).domain == "image/jpeg"; }

inline Sample paint(const CapsPtr& caps, const Scene& scene) {
  const GstVideoInfo info = info_of(caps);
  if (is_jpeg(caps)) {
    const Sample raw = paint(video("I420", info.width, info.height, kJfif), scene);
    return {through("jpegenc quality=100", raw).buffer, share(caps)};
  }
  Sample picture{BufferPtr(gst_buffer_new_allocate(nullptr, info.size, nullptr)), share(caps)};
  gst_buffer_memset(picture.buffer.get(), 0, 0, info.size);
  picture.buffer->pts = 0;
  const Coding coding(info);
  Row row(picture, GST_MAP_WRITE);
  for (int y = 0; y < info.height; ++y) {
    // Some formats pack six pixels at a time.
    for (int x = 0; x < info.width + 6; ++x)
      row.set(x, coding.encode(scene(std::min(x, info.width - 1), y)));
    row.write(y);
  }
  return picture;
}

inline Scene flat(const Colour& colour) {
  return [colour](int, int) { return colour; };
}

/// By how many levels the worst sample of the picture differs from what the scene has there.
/// Pixels are left out where the scene is NaN.
inline double error_of(const Sample& picture, const Scene& scene) {
  if (is_jpeg(picture.caps)) {
    Sample raw = through("jpegdec", picture);
    const GstVideoInfo info = info_of(raw.caps);
    raw.caps = video(info.finfo->name, info.width, info.height, kJfif);
    return error_of(raw, scene);
  }
  const GstVideoInfo info = info_of(picture.caps);
  const Coding coding(info);
  Row row(picture, GST_MAP_READ);
  double worst = 0;
  for (int y = 0; y < info.height; ++y) {
    row.read(y);
    for (int x = 0; x < info.width; ++x) {
      const Colour right = coding.encode(scene(x, y));
      for (std::size_t c = 0; c < (GST_VIDEO_INFO_IS_GRAY(&info) ? 1U : 3U); ++c)
        worst = std::fmax(worst, std::abs(row.level(x, c) - right.at(c)));
    }
  }
  return worst;
}

}  // namespace jit::test

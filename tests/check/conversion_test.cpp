// SPDX-License-Identifier: LGPL-2.1-or-later

// Every conversion that has vector code, against videoconvertscale.

#include <gst/video/video.h>

#include <cmath>
#include <cstdint>
#include <set>
#include <string>

#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/fast_video.hpp"
#include "tests/support/pictures.hpp"

namespace jit::test {
namespace {

constexpr std::array kFormats{"I420",  "YV12", "Y42B", "Y444", "NV12", "NV21", "YUY2", "UYVY",
                              "GRAY8", "BGR",  "RGB",  "BGRx", "RGBx", "BGRA", "RGBA"};

// GStreamer's 8-bit matrices round down by up to 4 levels.
constexpr double kLevels = 5;

Sample by_stock(const Sample& input, const CapsPtr& caps) {
  const HarnessPtr harness(gst_harness_new("videoconvertscale"));
  gst_harness_set_caps(harness.get(), share(input.caps).release(), share(caps).release());
  BufferPtr output(gst_harness_push_and_pull(harness.get(), share(input.buffer).release()));
  return {std::move(output), CapsPtr(gst_pad_get_current_caps(harness->sinkpad))};
}

Sample by_broker(const Sample& input, CapsPtr caps) {
  Samples outputs;
  make_video_converter(std::move(caps))->convert(input, outputs);
  return std::move(outputs.at(0));
}

// Smooth, so that filters may differ, and with full colours in its corners, so that matrices may
// not.
Sample picture(const CapsPtr& caps) {
  const GstVideoInfo info = info_of(caps);
  std::vector<std::uint8_t> pixels;
  for (int y = 0; y < info.height; ++y) {
    for (int x = 0; x < info.width; ++x)
      pixels.insert(pixels.end(), {static_cast<std::uint8_t>(255 * x / info.width),
                                   static_cast<std::uint8_t>(255 * y / info.height),
                                   static_cast<std::uint8_t>(255 - 255 * x / info.width), 255});
  }
  return by_stock({BufferPtr(gst_buffer_new_memdup(pixels.data(), pixels.size())),
                   video("RGBA", info.width, info.height)},
                  caps);
}

Sample solid(std::uint32_t rgba, const CapsPtr& caps) {
  const GstVideoInfo info = info_of(caps);
  const std::vector<std::uint32_t> pixels(static_cast<std::size_t>(info.width) * info.height,
                                          GUINT32_TO_BE(rgba));
  return by_stock({BufferPtr(gst_buffer_new_memdup(pixels.data(), 4 * pixels.size())),
                   video("RGBA", info.width, info.height)},
                  caps);
}

// The same picture with padding around it, which only its meta tells of.
Sample padded(const Sample& plain) {
  GstVideoInfo info = info_of(plain.caps);
  GstVideoFrame from;
  GstVideoFrame to;
  CHECK(gst_video_frame_map(&from, &info, plain.buffer.get(), GST_MAP_READ));
  GstVideoAlignment alignment{2, 4, 6, 30, {}};
  gst_video_info_align(&info, &alignment);
  BufferPtr buffer(gst_buffer_new_allocate(nullptr, info.size, nullptr));
  gst_buffer_memset(buffer.get(), 0, 0x55, info.size);
  gst_buffer_add_video_meta_full(buffer.get(), {}, info.finfo->format, info.width, info.height,
                                 info.finfo->n_planes, info.offset, info.stride);
  CHECK(gst_video_frame_map(&to, &info, buffer.get(), GST_MAP_WRITE) &&
        gst_video_frame_copy(&to, &from));
  gst_video_frame_unmap(&from);
  gst_video_frame_unmap(&to);
  return {std::move(buffer), share(plain.caps)};
}

// The mean difference of the component that differs most.
double difference(const Sample& a, const Sample& b) {
  const GstVideoInfo info = info_of(a.caps);
  GstVideoFrame first;
  GstVideoFrame second;
  CHECK(gst_video_frame_map(&first, &info, a.buffer.get(), GST_MAP_READ) &&
        gst_video_frame_map(&second, &info, b.buffer.get(), GST_MAP_READ));
  const auto at = [](const GstVideoFrame& frame, guint c, std::ptrdiff_t x, std::ptrdiff_t y) {
    return GST_VIDEO_FRAME_COMP_DATA(&frame, c)[y * GST_VIDEO_FRAME_COMP_STRIDE(&frame, c) +
                                                x * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, c)];
  };
  double worst = 0;
  for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS(&info); ++c) {
    const int width = GST_VIDEO_INFO_COMP_WIDTH(&info, c);
    const int height = GST_VIDEO_INFO_COMP_HEIGHT(&info, c);
    double sum = 0;
    for (int i = 0; i < width * height; ++i)
      sum += std::abs(at(first, c, i % width, i / width) - at(second, c, i % width, i / width));
    worst = std::max(worst, sum / width / height);
  }
  gst_video_frame_unmap(&first);
  gst_video_frame_unmap(&second);
  return worst;
}

// Returns whether it has vector code. Only then is it compared.
bool check_if_fast(const Sample& input, CapsPtr target) {
  const Sample ours = by_broker(padded(input), share(target));
  if (!find_fast_conversion(info_of(input.caps), info_of(ours.caps))) return false;
  const double levels = difference(ours, by_stock(input, target));
  if (levels > kLevels)
    CHECK_EQ(to_text(input.caps.get()) + " to " + to_text(ours.caps.get()), std::to_string(levels));
  return true;
}

bool has_libyuv() {
  return static_cast<bool>(
      find_fast_conversion(info_of(video("YUY2", 2, 2)), info_of(video("I420", 2, 2))));
}

void check_count(std::size_t fast, std::size_t with_libyuv) {
  CHECK_GE(fast, has_libyuv() ? with_libyuv : 0);
}

TEST_CASE(formats_with_strides_odd_sizes_matrices_and_ranges) {
  std::set<std::string> fast;
  for (const std::string from : kFormats) {
    const bool yuv = (gst_video_format_get_info(gst_video_format_from_string(from.c_str()))->flags &
                      GST_VIDEO_FORMAT_FLAG_YUV) != 0;
    for (const std::string colours : {"bt601", "bt709", "bt2020", "1:4:7:1", "1:3:5:1"}) {
      const int odd = colours.ends_with('1') ? 1 : 0;
      const Sample input =
          picture(video(from, 160 + odd, 120 + odd, yuv ? ",colorimetry=" + colours : ""));
      for (const std::string to : kFormats) {
        if (to != from && check_if_fast(input, video(to, 160 + odd, 120 + odd)))
          fast.insert(from + to);
      }
    }
  }
  check_count(fast.size(), 90);
}

TEST_CASE(comparison_would_notice_a_wrong_matrix_or_range) {
  const Sample input = picture(video("I420", 160, 120, ",colorimetry=bt709"));
  const Sample right = by_stock(input, video("RGB", 160, 120));
  for (const std::string wrong : {"bt601", "1:3:5:1"}) {
    const Sample mislabelled{share(input.buffer), video("I420", 160, 120, ",colorimetry=" + wrong)};
    CHECK_GE(difference(by_broker(mislabelled, share(right.caps)), right), kLevels + 1);
  }
}

TEST_CASE(sizes_down_up_and_odd) {
  std::size_t fast = 0;
  for (const char* format : kFormats) {
    const Sample input = picture(video(format, 321, 241));
    for (const auto& [width, height] : {std::pair(160, 120), {213, 161}, {101, 200}, {640, 481}})
      fast += check_if_fast(input, video(format, width, height)) ? 1 : 0;
  }
  for (const char* format : {"I420", "Y42B", "GRAY8"}) {
    fast += check_if_fast(picture(video(format, 300, 222)), video(format, 200, 148)) ? 1 : 0;
  }
  fast += check_if_fast(picture(video("YV12", 321, 241)), video("Y444", 160, 120)) ? 1 : 0;
  check_count(fast, 48);
}

TEST_CASE(slivers_keep_their_colour) {
  constexpr std::uint32_t kOrange = 0xE08020FFU;
  for (const char* format : kFormats) {
    for (const int from : {1, 2, 3, 9, 64, 254, 256}) {
      for (const int to : {1, 2, 3, 4, 5, 16}) {
        const Sample ours = by_broker(solid(kOrange, video(format, from, 8)), video(format, to, 8));
        CHECK_LE(difference(ours, solid(kOrange, video(format, to, 8))), kLevels);
      }
    }
  }
}

TEST_CASE(full_blue_is_full_in_every_matrix) {
  for (const std::string colours : {"bt601", "bt709", "bt2020"}) {
    const Sample input = solid(0x0000FFFFU, video("I420", 32, 8, ",colorimetry=" + colours));
    for (const auto& [format, offset] : {std::pair("BGR", 0), {"RGB", 2}}) {
      std::uint8_t level = 0;
      gst_buffer_extract(by_broker(input, video(format, 32, 8)).buffer.get(), offset, &level, 1);
      CHECK_GE(int{level}, 249);
    }
  }
}

#if defined(__x86_64__) || defined(__i386__) || defined(__ARM_NEON)
// The video map prices all of these as vector code.
TEST_CASE(every_matrix_and_range_goes_to_rgb_on_vector_code_with_true_colours) {
  // Squares of 2 by 2 pixels, with each mix of 0, 85, 170 and 255. Rows of 34 pixels end in a part
  // of a vector.
  const Scene chart = [](int x, int y) {
    const int square = y / 2 * 17 + x / 2;
    const auto level = [square](int step) { return 85.0 * (square / step % 4); };
    return Colour{level(1), level(4), level(16)};
  };
  for (const char* from : {"I420", "YV12", "Y42B", "Y444", "NV12", "NV21"}) {
    for (const std::string colours :
         {"bt601", "bt709", "bt2020", "1:4:7:1", "1:3:5:1", "1:6:11:7"}) {
      const Sample input = paint(video(from, 34, 8, ",colorimetry=" + colours), chart);
      for (const char* to : {"BGR", "RGB", "BGRx", "RGBx", "BGRA", "RGBA"}) {
        const Sample output = by_broker(input, video(to, 34, 8));
        const bool fast =
            static_cast<bool>(find_fast_conversion(info_of(input.caps), info_of(output.caps)));
        CHECK_EQ(fast, has_libyuv());
        // GStreamer's converter blends the chroma of neighbouring squares.
        if (fast) CHECK_LE(error_of(output, chart), 3);
      }
    }
  }
}
#endif

TEST_CASE(open_fields_keep_colorimetry_and_display_aspect) {
  const Sample input = picture(video("I420", 1280, 720, ",colorimetry=bt709"));
  const GstVideoInfo squeezed = info_of(by_broker(input, video("I420", 320, 240)).caps);
  CHECK(squeezed.par_n == 4 && squeezed.par_d == 3 &&
        squeezed.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT709);
  const CapsPtr square = video("I420", 320, 240, ",pixel-aspect-ratio=1/1");
  CHECK_LE(difference(by_broker(input, share(square)), by_stock(input, square)), 3);
}

}  // namespace
}  // namespace jit::test

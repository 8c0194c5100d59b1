// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/nal.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace jit {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::array<std::uint8_t, 3> kStartCode{0, 0, 1};

// ITU-T H.264, table 7-1: types 1 to 4 are parts of other pictures, and 5 is an IDR slice.
std::optional<NalPicture> h264_slice(std::uint8_t header) {
  constexpr unsigned kIdr = 5;
  const unsigned type = header & 0x1fU;
  if (type < 1 || type > kIdr) return std::nullopt;
  return NalPicture{.dependent = type != kIdr, .flag_is_recovery_point = true};
}

// ITU-T H.265, table 7-1: types 0 to 31 are slices, and 16 to 23 those of random-access points.
std::optional<NalPicture> h265_slice(std::uint8_t header) {
  enum : std::uint8_t {
    kRaslN = 8,
    kRaslR = 9,
    kFirstRandomAccess = 16,
    kCra = 21,
    kLastRandomAccess = 23,
    kLastSlice = 31
  };
  const unsigned type = (header & 0x7eU) >> 1U;
  if (type > kLastSlice) return std::nullopt;
  return NalPicture{.dependent = type < kFirstRandomAccess || type > kLastRandomAccess,
                    .open_gop = type == kCra,
                    .leading = type == kRaslN || type == kRaslR};
}

struct Codec {
  const char* media_type;
  gsize length_size_offset;  ///< Of lengthSizeMinusOne in its codec_data. See ISO/IEC 14496-15.
  std::optional<NalPicture> (*slice)(std::uint8_t header);
};

constexpr std::array kCodecs{Codec{"video/x-h264", 4, h264_slice},
                             Codec{"video/x-h265", 21, h265_slice}};

// How many bytes of length stand before each NAL unit. Zero for a stream with start codes.
std::size_t length_size(const Codec& codec, const GstStructure* fields) {
  const GValue* value = gst_structure_get_value(fields, "codec_data");
  if (value == nullptr || !GST_VALUE_HOLDS_BUFFER(value) ||
      g_strcmp0(gst_structure_get_string(fields, "stream-format"), "byte-stream") == 0)
    return 0;
  std::uint8_t byte = 0;
  gst_buffer_extract(gst_value_get_buffer(value), codec.length_size_offset, &byte, 1);
  return (byte & 3U) + 1;
}

NalPicture first_slice(const Codec& codec, Bytes rest, std::size_t length_size) {
  while (rest.size() > length_size) {
    std::size_t length = 0;
    if (length_size == 0) {
      rest = Bytes(std::ranges::search(rest, kStartCode).end(), rest.end());
      if (rest.empty()) break;
    } else {
      for (const std::uint8_t byte : rest.first(length_size)) length = length << 8U | byte;
      rest = rest.subspan(length_size);
      if (length == 0) continue;
    }
    if (const std::optional<NalPicture> picture = codec.slice(rest[0])) return *picture;
    rest = rest.subspan(std::min(length, rest.size()));
  }
  return {};
}

}  // namespace

NalPicture read_nal_picture(GstBuffer* buffer, const GstCaps* caps) {
  if (caps == nullptr || gst_caps_get_size(caps) != 1) return {};
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  for (const Codec& codec : kCodecs) {
    GstMapInfo map;
    if (!gst_structure_has_name(fields, codec.media_type) ||
        !gst_buffer_map(buffer, &map, GST_MAP_READ))
      continue;
    const NalPicture picture = first_slice(codec, {map.data, map.size}, length_size(codec, fields));
    gst_buffer_unmap(buffer, &map);
    return picture;
  }
  return {};
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/h264.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace jit {
namespace {

using Bytes = std::span<const std::uint8_t>;

// ITU-T H.264, table 7-1: types 1 to 4 are parts of other pictures, and 5 is an IDR slice.
constexpr unsigned kNalTypeMask = 0x1f;
constexpr unsigned kIdrSlice = 5;
constexpr std::array<std::uint8_t, 3> kStartCode{0, 0, 1};

// How many bytes of length stand before each NAL unit. Zero for a stream with start codes.
std::size_t length_size(const GstStructure* fields) {
  const GValue* value = gst_structure_get_value(fields, "codec_data");
  if (value == nullptr || !GST_VALUE_HOLDS_BUFFER(value)) return 0;
  constexpr gsize kOffset = 4;
  std::uint8_t byte = 0;
  gst_buffer_extract(gst_value_get_buffer(value), kOffset, &byte, 1);
  return (byte & 3U) + 1;
}

std::optional<unsigned> first_slice_type(Bytes rest, std::size_t length_size) {
  while (rest.size() > length_size) {
    std::size_t length = 0;
    if (length_size == 0) {
      rest = Bytes(std::ranges::search(rest, kStartCode).end(), rest.end());
      if (rest.empty()) break;
    } else {
      for (const std::uint8_t byte : rest.first(length_size)) length = length << 8U | byte;
      rest = rest.subspan(length_size);
    }
    if (const unsigned type = rest[0] & kNalTypeMask; type >= 1 && type <= kIdrSlice) return type;
    rest = rest.subspan(std::min(length, rest.size()));
  }
  return std::nullopt;
}

}  // namespace

bool is_h264_without_idr(GstBuffer* buffer, const GstCaps* caps) {
  if (caps == nullptr || !gst_caps_is_fixed(caps)) return false;
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  GstMapInfo map;
  if (!gst_structure_has_name(fields, "video/x-h264") ||
      !gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    return false;
  }
  const std::optional<unsigned> type = first_slice_type({map.data, map.size}, length_size(fields));
  gst_buffer_unmap(buffer, &map);
  return type && *type != kIdrSlice;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/nal.hpp"

#include <gst/base/gstbitreader.h>

#include <algorithm>
#include <array>
#include <span>

namespace jit {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::array<std::uint8_t, 3> kStartCode{0, 0, 1};
// H.264 allows 32 SPS and 256 PPS. Cameras have one of each, of some tens of bytes.
constexpr std::size_t kMostParameterSets = 64;
constexpr std::size_t kLargestParameterSet = 4096;

// ITU-T H.264, table 7-1.
enum H264Unit : std::uint8_t { kH264Idr = 5, kH264Sei, kH264Sps, kH264Pps, kH264Delimiter };
// ITU-T H.265, table 7-1.
enum H265Unit : std::uint8_t {
  kRaslN = 8,
  kRaslR = 9,
  kLastNonReference = 14,
  kFirstRandomAccess = 16,
  kCra = 21,
  kLastRandomAccess = 23,
  kH265Vps = 32,
  kH265Sps = 33,
  kH265Pps = 34,
  kH265Delimiter = 35,
};

// The bits of nal_unit_type in a unit's first byte, and of nuh_temporal_id_plus1 in its second.
constexpr unsigned kH264TypeBits = 0x1f;
constexpr unsigned kH265TypeBits = 0x7e;
constexpr unsigned kH265LayerBits = 0x07;
// Those of sps_max_sub_layers_minus1 in the third byte of an SPS.
constexpr unsigned kH265TopLayerBits = 0x0e;

// How a stream's caps say that its units are packed.
struct NalFormat {
  bool h265 = false;
  std::size_t length_size = 0;  ///< Bytes of length before each unit. Zero for start codes.
  std::optional<unsigned> top_layer = {};

  [[nodiscard]] unsigned type(Bytes unit) const {
    return h265 ? (unit[0] & kH265TypeBits) >> 1U : unit[0] & kH264TypeBits;
  }
  [[nodiscard]] bool is_slice(Bytes unit) const {
    return h265 ? type(unit) < kH265Vps : type(unit) >= 1 && type(unit) <= kH264Idr;
  }

  [[nodiscard]] bool is_parameter_set(Bytes unit) const {
    return h265 ? type(unit) >= kH265Vps && type(unit) <= kH265Pps
                : type(unit) == kH264Sps || type(unit) == kH264Pps;
  }
};

// ISO/IEC 14496-15 has lengthSizeMinusOne in byte 4 of avcC and byte 21 of hvcC, and there also
// numTemporalLayers.
std::optional<NalFormat> nal_format(const GstCaps* caps) {
  if (caps == nullptr || gst_caps_get_size(caps) != 1) return std::nullopt;
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  NalFormat format{gst_structure_has_name(fields, "video/x-h265") != FALSE};
  if (!format.h265 && !gst_structure_has_name(fields, "video/x-h264")) return std::nullopt;
  if (!format.h265) format.top_layer = 0;
  const GValue* value = gst_structure_get_value(fields, "codec_data");
  if (value == nullptr || !GST_VALUE_HOLDS_BUFFER(value) ||
      g_strcmp0(gst_structure_get_string(fields, "stream-format"), "byte-stream") == 0)
    return format;
  constexpr gsize kHvccByte = 21;
  std::uint8_t byte = 0;
  gst_buffer_extract(gst_value_get_buffer(value), format.h265 ? kHvccByte : 4, &byte, 1);
  format.length_size = (byte & 3U) + 1;
  if (const unsigned layers = (byte & 0x38U) >> 3U; format.h265 && layers > 0)
    format.top_layer = layers - 1;
  return format;
}

// Shows `see` each unit and the offset of its end, up to the first slice. That one runs to the end
// of the buffer, since to find its own would take a search through all the picture's data.
template <class See>
void read_units(GstBuffer* buffer, const NalFormat& format, const See& see) {
  GstMapInfo map;
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ)) return;
  for (Bytes rest(map.data, map.size); rest.size() > format.length_size;) {
    std::size_t length = 0;
    for (const std::uint8_t byte : rest.first(format.length_size)) length = length << 8U | byte;
    rest = format.length_size > 0 ? rest.subspan(format.length_size)
                                  : Bytes(std::ranges::search(rest, kStartCode).end(), rest.end());
    if (rest.empty() || (format.length_size > 0 && length == 0)) continue;
    if (format.is_slice(rest)) {
      see(rest, map.size);
      break;
    }
    if (format.length_size == 0)
      length = std::ranges::search(rest, kStartCode).begin() - rest.begin();
    Bytes unit = rest.first(std::min(length, rest.size()));
    rest = rest.subspan(unit.size());
    while (!unit.empty() && unit.back() == 0) unit = unit.first(unit.size() - 1);
    if (!unit.empty()) see(unit, static_cast<gsize>(unit.data() - map.data) + unit.size());
  }
  gst_buffer_unmap(buffer, &map);
}

// An Exp-Golomb number, as in section 9.1 of H.264.
std::optional<guint32> read_golomb(GstBitReader& bits) {
  constexpr guint kMostZeros = 31;
  guint zeros = 0;
  guint32 value = 0;
  while (zeros < kMostZeros && gst_bit_reader_get_bits_uint32(&bits, &value, 1) && value == 0)
    ++zeros;
  if (value == 0 || !gst_bit_reader_get_bits_uint32(&bits, &value, zeros)) return std::nullopt;
  return (1U << zeros) - 1 + value;
}

// Section 7.3.3: first_mb_in_slice, and then a slice_type of 2 or 7.
bool is_intra_slice(Bytes unit) {
  constexpr std::size_t kTwoNumbersBytes = 16;
  constexpr guint32 kSliceTypes = 5;
  GstBitReader bits;
  gst_bit_reader_init(&bits, unit.data() + 1, std::min(unit.size() - 1, kTwoNumbersBytes));
  return read_golomb(bits) && read_golomb(bits).value_or(0) % kSliceTypes == 2;
}

enum class Recovery : std::uint8_t { kNone, kGradual, kAtOnce };

// Sections 7.3.2.3 and D.1.8: a message of type 6, and whether its recovery_frame_cnt is 0.
Recovery read_recovery(Bytes unit) {
  constexpr std::size_t kRecoveryPoint = 6;
  constexpr std::uint8_t kGoesOn = 0xff;
  constexpr unsigned kGolombZero = 0x80;
  std::vector<std::uint8_t> sei;
  for (std::size_t i = 1; i < unit.size(); ++i) {
    const bool escapes = i > 2 && unit[i] == 3 && unit[i - 1] == 0 && unit[i - 2] == 0;
    if (!escapes) sei.push_back(unit[i]);
  }
  std::size_t at = 0;
  const auto number = [&] {
    std::size_t sum = 0;
    for (std::uint8_t last = kGoesOn; last == kGoesOn && at < sei.size(); sum += last)
      last = sei[at++];
    return sum;
  };
  while (at < sei.size()) {
    const std::size_t type = number();
    const std::size_t size = number();
    if (type == kRecoveryPoint && at < sei.size())
      return (sei[at] & kGolombZero) != 0 ? Recovery::kAtOnce : Recovery::kGradual;
    at += size;
  }
  return Recovery::kNone;
}

NalPicture h264_picture(Bytes slice, Recovery recovery) {
  const bool referenced = (slice[0] & 0x60U) != 0;
  return {.dependent = (slice[0] & kH264TypeBits) != kH264Idr,
          .flag_is_recovery_point = true,
          .recovery_point = recovery != Recovery::kNone,
          .intra = recovery == Recovery::kAtOnce && is_intra_slice(slice),
          .unreferenced_in = referenced ? std::nullopt : std::optional(0U)};
}

NalPicture h265_picture(Bytes slice, unsigned type) {
  const bool unreferenced = type <= kLastNonReference && type % 2 == 0 && slice.size() > 1;
  return {.dependent = type < kFirstRandomAccess || type > kLastRandomAccess,
          .open_gop = type == kCra,
          .leading = type == kRaslN || type == kRaslR,
          .unreferenced_in =
              unreferenced ? std::optional((slice[1] & kH265LayerBits) - 1) : std::nullopt};
}

}  // namespace

NalPicture read_nal_picture(GstBuffer* buffer, const GstCaps* caps) {
  const std::optional<NalFormat> format = nal_format(caps);
  NalPicture picture;
  if (!format) return picture;
  Recovery recovery = Recovery::kNone;
  read_units(buffer, *format, [&, &own = *format](Bytes unit, gsize) {
    if (own.is_slice(unit)) {
      picture = own.h265 ? h265_picture(unit, own.type(unit)) : h264_picture(unit, recovery);
    } else if (!own.h265 && own.type(unit) == kH264Sei) {
      recovery = std::max(recovery, read_recovery(unit));
    }
  });
  return picture;
}

// A later set takes the place of an earlier one with its id as they are decoded in order, so the
// ids need not be read.
bool ParameterSets::read(GstBuffer* buffer, const GstCaps* caps) {
  const std::optional<NalFormat> known = nal_format(caps);
  if (!known) return false;
  const NalFormat& format = *known;
  if (format.top_layer) top_layer_ = format.top_layer;
  std::size_t count = 0;
  read_units(buffer, format, [&](Bytes unit, gsize) {
    if (!format.is_parameter_set(unit) || unit.size() > kLargestParameterSet) return;
    if (format.h265 && format.type(unit) == kH265Sps && unit.size() > 2)
      top_layer_ = (unit[2] & kH265TopLayerBits) >> 1U;
    const std::vector set(unit.begin(), unit.end());
    std::erase(sets_, set);
    // A PPS is read with its SPS, whose type is lower.
    const auto type = [&](const auto& each) { return format.type(each); };
    if (sets_.size() == kMostParameterSets) {
      const auto oldest = std::ranges::find(sets_, type(set), type);
      sets_.erase(oldest != sets_.end() ? oldest : sets_.end() - 1);
    }
    sets_.insert(std::ranges::upper_bound(sets_, type(set), {}, type), set);
    ++count;
  });
  last_has_all_ = count >= sets_.size();
  if (count == 0) return false;

  std::vector<std::uint8_t> bytes;
  for (const auto& set : sets_) {
    const std::size_t prefix = format.length_size > 0 ? set.size() : 1;
    for (std::size_t left = format.length_size > 0 ? format.length_size : 4; left-- > 0;)
      bytes.push_back(static_cast<std::uint8_t>(prefix >> (8 * left)));
    bytes.insert(bytes.end(), set.begin(), set.end());
  }
  all_.reset(gst_buffer_new_memdup(bytes.data(), bytes.size()));
  return true;
}

// An access unit delimiter must stay first.
BufferPtr with_parameter_sets(GstBuffer* frame, const GstCaps* caps, GstBuffer* sets) {
  gsize split = 0;
  if (const std::optional<NalFormat> format = nal_format(caps)) {
    read_units(frame, *format, [&, &own = *format](Bytes unit, gsize end) {
      if (own.type(unit) == (own.h265 ? unsigned{kH265Delimiter} : unsigned{kH264Delimiter}))
        split = end;
    });
  }
  BufferPtr whole(gst_buffer_new());
  gst_buffer_copy_into(whole.get(), frame, GST_BUFFER_COPY_METADATA, 0, -1);
  if (split > 0) gst_buffer_copy_into(whole.get(), frame, GST_BUFFER_COPY_MEMORY, 0, split);
  gst_buffer_copy_into(whole.get(), sets, GST_BUFFER_COPY_MEMORY, 0, -1);
  gst_buffer_copy_into(whole.get(), frame, GST_BUFFER_COPY_MEMORY, split, -1);
  return whole;
}

}  // namespace jit

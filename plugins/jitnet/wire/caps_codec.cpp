// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/caps_codec.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

constexpr std::size_t kMostStructures = 256;
constexpr std::size_t kMostFields = 256;
constexpr std::size_t kMostValues = 1024;

enum class Tag : std::uint8_t {
  kInt = 1,
  kIntRange,
  kDouble,
  kDoubleRange,
  kFraction,
  kFractionRange,
  kUint,
  kInt64,
  kUint64,
  kBoolean,
  kString,
  kBitmask,
  kFlagSet,
  kBuffer,
  kList,
  kArray,
  // Caps have none of these.
  kFloat,
  kStructure,
};

/// Where a value stands.
struct Place {
  int depth = 0;
  bool in_caps = true;

  [[nodiscard]] Place inside() const { return {depth + 1, in_caps}; }
  /// A parameter may be an embedding.
  [[nodiscard]] std::size_t max_values() const { return in_caps ? kMostValues : G_MAXUINT16; }
};

struct Value : GValue {
  Value() : GValue() {}
  ~Value() {
    if (G_IS_VALUE(this)) g_value_unset(this);
  }
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
};

// GStreamer meets the names of its 0.10 series with a warning, which an application may make fatal.
bool is_structure_name(std::string_view name) {
  return untrusted::is_media_type(name) && !name.starts_with("video/x-raw-") &&
         !name.starts_with("audio/x-raw-");
}

void put(Writer& out, Tag tag, const auto&... values) {
  out.take(static_cast<std::uint8_t>(tag));
  (out.take(values), ...);
}

bool write_value(Writer& out, const GValue* value, Place place);
std::string write_structure(const GstStructure* structure, Place place);

bool write_values(Writer& out, const GValue* values, Place place) {
  const bool list = GST_VALUE_HOLDS_LIST(values);
  const guint count = list ? gst_value_list_get_size(values) : gst_value_array_get_size(values);
  std::vector<const GValue*> kept;
  for (guint i = 0; i < count; ++i) {
    const GValue* each =
        list ? gst_value_list_get_value(values, i) : gst_value_array_get_value(values, i);
    // A list that mixes numbers and ranges is narrowed to the first kind.
    if (i == 0 || G_VALUE_TYPE(each) == G_VALUE_TYPE(kept[0])) kept.push_back(each);
  }
  if (place.depth == untrusted::kMaxListDepth || kept.size() > place.max_values() ||
      (!list && kept.size() < count))
    return false;
  put(out, list ? Tag::kList : Tag::kArray, static_cast<std::uint16_t>(kept.size()));
  return std::ranges::all_of(
      kept, [&](const GValue* each) { return write_value(out, each, place.inside()); });
}

bool write_value_of_meta(Writer& out, const GValue* value, Place place) {
  if (G_VALUE_HOLDS_FLOAT(value) && std::isfinite(g_value_get_float(value))) {
    put(out, Tag::kFloat, double{g_value_get_float(value)});
    return true;
  }
  const GstStructure* inner =
      GST_VALUE_HOLDS_STRUCTURE(value) ? gst_value_get_structure(value) : nullptr;
  if (inner == nullptr || place.depth == untrusted::kMaxListDepth || !can_encode(inner))
    return false;
  put(out, Tag::kStructure, std::string_view(write_structure(inner, place.inside())));
  return true;
}

bool write_value(Writer& out, const GValue* value, Place place) {
  const GType type = G_VALUE_TYPE(value);
  if (type == GST_TYPE_LIST || type == GST_TYPE_ARRAY) return write_values(out, value, place);
  if (type == G_TYPE_INT) {
    put(out, Tag::kInt, g_value_get_int(value));
  } else if (type == GST_TYPE_INT_RANGE) {
    put(out, Tag::kIntRange, gst_value_get_int_range_min(value), gst_value_get_int_range_max(value),
        gst_value_get_int_range_step(value));
  } else if (type == G_TYPE_DOUBLE && std::isfinite(g_value_get_double(value))) {
    put(out, Tag::kDouble, g_value_get_double(value));
  } else if (type == GST_TYPE_DOUBLE_RANGE) {
    put(out, Tag::kDoubleRange, gst_value_get_double_range_min(value),
        gst_value_get_double_range_max(value));
  } else if (type == GST_TYPE_FRACTION) {
    put(out, Tag::kFraction, gst_value_get_fraction_numerator(value),
        gst_value_get_fraction_denominator(value));
  } else if (type == GST_TYPE_FRACTION_RANGE) {
    const GValue* least = gst_value_get_fraction_range_min(value);
    const GValue* most = gst_value_get_fraction_range_max(value);
    put(out, Tag::kFractionRange, gst_value_get_fraction_numerator(least),
        gst_value_get_fraction_denominator(least), gst_value_get_fraction_numerator(most),
        gst_value_get_fraction_denominator(most));
  } else if (type == G_TYPE_UINT) {
    put(out, Tag::kUint, g_value_get_uint(value));
  } else if (type == G_TYPE_INT64) {
    put(out, Tag::kInt64, g_value_get_int64(value));
  } else if (type == G_TYPE_UINT64) {
    put(out, Tag::kUint64, g_value_get_uint64(value));
  } else if (type == G_TYPE_BOOLEAN) {
    put(out, Tag::kBoolean, g_value_get_boolean(value) != FALSE);
  } else if (type == G_TYPE_STRING && g_value_get_string(value) != nullptr) {
    put(out, Tag::kString, std::string_view(g_value_get_string(value)));
  } else if (type == GST_TYPE_BITMASK) {
    put(out, Tag::kBitmask, gst_value_get_bitmask(value));
  } else if (GST_VALUE_HOLDS_FLAG_SET(value)) {
    put(out, Tag::kFlagSet, gst_value_get_flagset_flags(value), gst_value_get_flagset_mask(value));
  } else if (type == GST_TYPE_BUFFER && gst_value_get_buffer(value) != nullptr) {
    std::string bytes(gst_buffer_get_size(gst_value_get_buffer(value)), '\0');
    gst_buffer_extract(gst_value_get_buffer(value), 0, bytes.data(), bytes.size());
    put(out, Tag::kBuffer, std::string_view(bytes));
  } else {
    return !place.in_caps && write_value_of_meta(out, value, place);
  }
  return true;
}

std::string write_structure(const GstStructure* structure, Place place) {
  std::string fields;
  std::uint16_t count = 0;
  for (gint i = 0; i < gst_structure_n_fields(structure) && count < kMostFields; ++i) {
    const gchar* name = gst_structure_nth_field_name(structure, i);
    Writer field;
    field.take(std::string_view(name));
    if (!is_valid_name(name) ||
        !write_value(field, gst_structure_get_value(structure, name), place))
      continue;
    fields += field.bytes();
    ++count;
  }
  Writer head;
  head.take(std::string_view(gst_structure_get_name(structure)));
  head.take(count);
  return head.bytes() + fields;
}

untrusted::Fraction read_fraction(Reader& in) {
  const untrusted::Fraction value{in.get<gint>(), in.get<gint>()};
  Reader::require(untrusted::is_fraction(value), "a bad fraction");
  return value;
}

void read_range(Reader& in, Tag tag, GValue* value) {
  constexpr const char* kBadRange = "a bad range";
  if (tag == Tag::kIntRange) {
    const auto least = in.get<gint>();
    const auto most = in.get<gint>();
    const auto step = in.get<gint>();
    Reader::require(untrusted::is_int_range(least, most, step), kBadRange);
    gst_value_set_int_range_step(g_value_init(value, GST_TYPE_INT_RANGE), least, most, step);
  } else if (tag == Tag::kDoubleRange) {
    const auto least = in.get<double>();
    const auto most = in.get<double>();
    Reader::require(least < most, kBadRange);
    gst_value_set_double_range(g_value_init(value, GST_TYPE_DOUBLE_RANGE), least, most);
  } else {
    const auto [a, b] = read_fraction(in);
    const auto [c, d] = read_fraction(in);
    Reader::require(untrusted::is_fraction_range({a, b}, {c, d}), kBadRange);
    gst_value_set_fraction_range_full(g_value_init(value, GST_TYPE_FRACTION_RANGE), a, b, c, d);
  }
}

void read_scalar(Reader& in, Tag tag, GValue* value) {
  switch (tag) {
    case Tag::kInt:
      g_value_set_int(g_value_init(value, G_TYPE_INT), in.get<gint>());
      break;
    case Tag::kDouble:
      g_value_set_double(g_value_init(value, G_TYPE_DOUBLE), in.get<double>());
      break;
    case Tag::kFraction: {
      const auto [numerator, denominator] = read_fraction(in);
      gst_value_set_fraction(g_value_init(value, GST_TYPE_FRACTION), numerator, denominator);
      break;
    }
    case Tag::kUint:
      g_value_set_uint(g_value_init(value, G_TYPE_UINT), in.get<guint>());
      break;
    case Tag::kInt64:
      g_value_set_int64(g_value_init(value, G_TYPE_INT64), in.get<gint64>());
      break;
    case Tag::kUint64:
      g_value_set_uint64(g_value_init(value, G_TYPE_UINT64), in.get<guint64>());
      break;
    case Tag::kBoolean:
      g_value_set_boolean(g_value_init(value, G_TYPE_BOOLEAN), in.get<bool>());
      break;
    case Tag::kString: {
      const auto text = in.get<std::string>();
      Reader::require(g_utf8_validate_len(text.data(), text.size(), nullptr), "bad UTF-8");
      g_value_set_string(g_value_init(value, G_TYPE_STRING), text.c_str());
      break;
    }
    case Tag::kBitmask:
      gst_value_set_bitmask(g_value_init(value, GST_TYPE_BITMASK), in.get<guint64>());
      break;
    case Tag::kFlagSet: {
      const auto flags = in.get<guint>();
      gst_value_set_flagset(g_value_init(value, GST_TYPE_FLAG_SET), flags, in.get<guint>());
      break;
    }
    case Tag::kBuffer: {
      const auto bytes = in.get<std::string_view>();
      // NOLINTNEXTLINE(misc-const-correctness): the value takes it over.
      GstBuffer* buffer =
          bytes.empty() ? gst_buffer_new() : gst_buffer_new_memdup(bytes.data(), bytes.size());
      g_value_take_boxed(g_value_init(value, GST_TYPE_BUFFER), buffer);
      break;
    }
    default:
      throw Nonsense("a value of an unknown type");
  }
}

StructurePtr read_structure(Reader& in, Place place);

void read_value_of_meta(Reader& in, Tag tag, GValue* value, Place place) {
  if (tag == Tag::kFloat) {
    const auto number = in.get<double>();
    Reader::require(std::abs(number) <= G_MAXFLOAT, "a number that is too large");
    g_value_set_float(g_value_init(value, G_TYPE_FLOAT), static_cast<float>(number));
    return;
  }
  Reader::require(place.depth < untrusted::kMaxListDepth, "a structure that is too deep");
  Reader inner(in.get<std::string_view>());
  g_value_take_boxed(g_value_init(value, GST_TYPE_STRUCTURE),
                     read_structure(inner, place.inside()).release());
}

// Returns its shape: its tag, and those of what it holds. GStreamer 1.22 cannot compare a list
// whose values differ in that.
std::string read_value(Reader& in, GValue* value, Place place) {
  const auto tag = static_cast<Tag>(in.get<std::uint8_t>());
  std::string shape(1, static_cast<char>(tag));
  if (!place.in_caps && (tag == Tag::kFloat || tag == Tag::kStructure)) {
    read_value_of_meta(in, tag, value, place);
    return shape;
  }
  if (tag != Tag::kList && tag != Tag::kArray) {
    const bool range =
        tag == Tag::kIntRange || tag == Tag::kDoubleRange || tag == Tag::kFractionRange;
    range ? read_range(in, tag, value) : read_scalar(in, tag, value);
    return shape;
  }
  const auto count = in.get<std::uint16_t>();
  Reader::require(place.depth < untrusted::kMaxListDepth && count <= place.max_values(),
                  "a list that is too long or too deep");
  Reader::require(count > 0 || tag == Tag::kArray, "an empty list");
  g_value_init(value, tag == Tag::kList ? GST_TYPE_LIST : GST_TYPE_ARRAY);
  std::string common;
  for (unsigned i = 0; i < count; ++i) {
    Value each;
    const std::string own = read_value(in, &each, place.inside());
    Reader::require(i == 0 || common == own, "a list of mixed types");
    common = own;
    (tag == Tag::kList ? gst_value_list_append_value : gst_value_array_append_value)(value, &each);
  }
  return shape + common;
}

StructurePtr read_structure(Reader& in, Place place) {
  const auto name = in.get<std::string_view>();
  Reader::require(is_structure_name(name), "a bad media type");
  StructurePtr structure(gst_structure_new_empty(intern_name(name)));
  const auto count = in.get<std::uint16_t>();
  Reader::require(count <= kMostFields, "caps with too many fields");
  for (unsigned i = 0; i < count; ++i) {
    const char* field = intern_name(in.get<std::string_view>());
    Value value;
    read_value(in, &value, place);
    gst_structure_set_value(structure.get(), field, &value);
  }
  return structure;
}

}  // namespace

const char* intern_name(std::string_view name) {
  const std::string text(name);
  Reader::require(is_valid_name(text), "a bad name");
  const char* interned = untrusted::intern(text);
  Reader::require(interned != nullptr, "one new name too many");
  return interned;
}

bool can_encode(const GstStructure* structure) {
  const std::string name = gst_structure_get_name(structure);
  return is_structure_name(name) && is_valid_name(name);
}

std::string encode_structure(const GstStructure* structure) {
  return write_structure(structure, {.in_caps = false});
}

StructurePtr decode_structure(std::string_view bytes) {
  Reader in(bytes);
  return read_structure(in, {.in_caps = false});
}

std::string encode_caps(const GstCaps* caps) {
  Writer head;
  head.take(gst_caps_is_any(caps) != FALSE);
  const std::size_t room = kLargestCaps - head.bytes().size() - sizeof(std::uint16_t);
  std::string structures;
  std::uint16_t count = 0;
  for (; count < std::min<std::size_t>(gst_caps_get_size(caps), kMostStructures); ++count) {
    const std::string next = write_structure(gst_caps_get_structure(caps, count), {});
    if (structures.size() + next.size() <= room) {
      structures += next;
    } else if (count > 0) {
      break;
    } else {
      throw NetError("Caps of over " + std::to_string(kLargestCaps) + " bytes cannot be sent.");
    }
  }
  head.take(count);
  return head.bytes() + structures;
}

CapsPtr decode_caps(std::string_view bytes) {
  Reader::require(bytes.size() <= kLargestCaps, "caps that are too large");
  Reader in(bytes);
  if (in.get<bool>()) return CapsPtr(gst_caps_new_any());
  const auto count = in.get<std::uint16_t>();
  Reader::require(count <= kMostStructures, "caps with too many structures");
  CapsPtr caps(gst_caps_new_empty());
  for (unsigned i = 0; i < count; ++i)
    gst_caps_append_structure(caps.get(), read_structure(in, {}).release());
  return caps;
}

}  // namespace jit::net

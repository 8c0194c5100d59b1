// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/untrusted_caps.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <map>
#include <optional>
#include <string_view>

namespace jit::untrusted {
namespace {

constexpr std::size_t kMaxNewNames = 20'000;
// A picture of that size with four bytes a pixel is as large as a link's frame may be.
constexpr const char* kWishLimits =
    "limits, width=[1,8192], height=[1,8192], framerate=[0/1,1000/1], "
    "pixel-aspect-ratio=[1/4,4/1], rate=[1,768000], channels=[1,64]";

bool is_word_character(char each) {
  return g_ascii_isalnum(each) || std::string_view("_-+/:.").find(each) != std::string_view::npos;
}

// G_TYPE_INVALID unless it is a usual one.
GType type_named(std::string_view name) {
  static const std::map<std::string_view, GType> types{
      {"s", G_TYPE_STRING},
      {"str", G_TYPE_STRING},
      {"string", G_TYPE_STRING},
      {"i", G_TYPE_INT},
      {"int", G_TYPE_INT},
      {"gint", G_TYPE_INT},
      {"uint", G_TYPE_UINT},
      {"guint", G_TYPE_UINT},
      {"gint64", G_TYPE_INT64},
      {"guint64", G_TYPE_UINT64},
      {"b", G_TYPE_BOOLEAN},
      {"bool", G_TYPE_BOOLEAN},
      {"boolean", G_TYPE_BOOLEAN},
      {"f", G_TYPE_FLOAT},
      {"float", G_TYPE_FLOAT},
      {"d", G_TYPE_DOUBLE},
      {"double", G_TYPE_DOUBLE},
      {"fraction", GST_TYPE_FRACTION},
      {"bitmask", GST_TYPE_BITMASK},
      {"buffer", GST_TYPE_BUFFER},
      {"GstVideoMultiviewFlagsSet", GST_TYPE_VIDEO_MULTIVIEW_FLAGSET}};
  const auto found = types.find(name);
  return found == types.end() ? G_TYPE_INVALID : found->second;
}

// In decimal, and one that can be negated. GStreamer would take a leading zero for octal.
std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (number == G_MININT || std::to_string(number) != text) return std::nullopt;
  return number;
}

std::optional<Fraction> ratio(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto above = whole_number(text.substr(0, slash));
  const auto below = slash == std::string_view::npos ? 1 : whole_number(text.substr(slash + 1));
  if (!above || !below || !is_fraction({*above, *below})) return std::nullopt;
  return Fraction{*above, *below};
}

bool matches(const char* pattern, std::string_view text) {
  return g_regex_match_simple(pattern, std::string(text).c_str(), G_REGEX_RAW,
                              GRegexMatchFlags{}) != FALSE;
}

bool reads_as(GType type, std::string_view text) {
  GValue value{};
  const bool read =
      gst_value_deserialize(g_value_init(&value, type), std::string(text).c_str()) != FALSE;
  g_value_unset(&value);
  return read;
}

// With no type, GStreamer guesses one.
bool is_plain_value(GType type, std::string_view text) {
  if (text.empty() || text == "NULL") return false;
  if (type == G_TYPE_INVALID)
    return g_ascii_isalpha(text[0]) || text.find('/') == std::string_view::npos || ratio(text);
  if (type == GST_TYPE_FRACTION) return ratio(text).has_value();
  if (type == GST_TYPE_BUFFER) return matches(R"(^(?:[[:xdigit:]]{2})++\z)", text);
  return reads_as(type, text);
}

// GStreamer's parser passes over a bad feature or a stray bracket, meets bad names, ranges and
// fractions with a failed assertion, leaks a list with a bad member, recurses at each bracket, and
// loads plugins for types that it does not know. So it gets only what passes this.
class CapsChecker {
 public:
  CapsChecker(std::string_view text, Author author) : rest_(text), author_(author) { advance(0); }

  bool caps() {
    while (structure()) {
      const bool ended = take(';');
      if (rest_.empty() || !ended) return rest_.empty();
    }
    return false;
  }

 private:
  bool structure() {
    const std::string_view name = word();
    if (!is_media_type(name) || !takes_name(name)) return false;
    if (rest_.starts_with('(') && (name.end() != rest_.begin() || !features())) return false;
    while (take(',')) {
      if (!takes_name(word()) || !take('=') || !value(G_TYPE_INVALID, 0)) return false;
    }
    return true;
  }

  [[nodiscard]] bool takes_name(std::string_view name) const {
    return !name.empty() && (author_ == Author::kUser || intern(std::string(name)) != nullptr);
  }

  bool features() {
    const std::size_t end = rest_.find(')');
    if (end == std::string_view::npos ||
        !matches(R"(^(?:ANY|( *[A-Za-z]+:[A-Za-z][A-Za-z0-9]*)(?:,(?1))*+)\z)",
                 rest_.substr(1, end - 1)))
      return false;
    advance(end + 1);
    return true;
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kMaxListDepth.
  bool value(GType type, int depth) {
    if (take('(')) {
      type = type_named(word());
      if (type == G_TYPE_INVALID || !take(')')) return false;
    }
    if (take('[')) return range(type);
    if (rest_.starts_with('"')) return quoted(type);
    const bool is_list = take('{');
    if (!is_list && !take('<')) return is_plain_value(type, word());
    if (depth == kMaxListDepth) return false;
    if (!is_list && take('>')) return true;
    while (value(type, depth + 1)) {
      if (!take(',')) return take(is_list ? '}' : '>');
    }
    return false;
  }

  bool range(GType type) {
    const std::string least(word());
    const std::string most(take(',') ? word() : "");
    if (type == G_TYPE_DOUBLE) {
      return reads_as(type, least) && reads_as(type, most) &&
             g_ascii_strtod(least.c_str(), nullptr) < g_ascii_strtod(most.c_str(), nullptr) &&
             take(']');
    }
    const std::optional<Fraction> low = ratio(least);
    const std::optional<Fraction> high = ratio(most);
    if (type == GST_TYPE_FRACTION)
      return low && high && is_fraction_range(*low, *high) && take(']');
    const int step = take(',') ? whole_number(word()).value_or(0) : 1;
    const std::optional<int> min = whole_number(least);
    const std::optional<int> max = whole_number(most);
    return (type == G_TYPE_INVALID || type == G_TYPE_INT) && min && max &&
           is_int_range(*min, *max, step) && take(']');
  }

  bool quoted(GType type) {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size() || !reads_as(G_TYPE_STRING, rest_.substr(0, end + 1))) return false;
    const std::string_view inside = rest_.substr(1, end);
    // With no type, GStreamer still tries it as a fraction.
    const bool is_text =
        type == G_TYPE_STRING ||
        (type == G_TYPE_INVALID &&
         (g_ascii_isalpha(inside[0]) || inside.find_first_of("/\\") == std::string_view::npos));
    advance(end + 1);
    return is_text;
  }

  std::string_view word() {
    const std::string_view found(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    advance(found.size());
    return found;
  }

  bool take(char mark) {
    if (!rest_.starts_with(mark)) return false;
    advance(1);
    return true;
  }

  void advance(std::size_t count) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n", count), rest_.size()));
  }

  std::string_view rest_;
  Author author_;
};

bool holds_range(const GValue* value) {
  return GST_VALUE_HOLDS_INT_RANGE(value) || GST_VALUE_HOLDS_FRACTION_RANGE(value);
}

// Returns the field that is beyond its limits, if any.
const char* narrow_to_limits(GstStructure* wished, const GstStructure* limits) {
  for (gint i = 0; i < gst_structure_n_fields(limits); ++i) {
    const char* field = gst_structure_nth_field_name(limits, i);
    const GValue* value = gst_structure_get_value(wished, field);
    const GValue* allowed = gst_structure_get_value(limits, field);
    if (value == nullptr) continue;
    GValue common = G_VALUE_INIT;
    if (!gst_value_intersect(&common, value, allowed)) return field;
    // Within a range, a consumer gets no more than the source has.
    holds_range(value) ? g_value_unset(&common) : gst_structure_take_value(wished, field, &common);
  }
  return nullptr;
}

}  // namespace

bool is_media_type(std::string_view name) {
  return !name.empty() && g_ascii_isalpha(name[0]) && std::ranges::all_of(name, is_word_character);
}

bool is_fraction(Fraction value) { return value.numerator > G_MININT && value.denominator > 0; }

bool is_fraction_range(Fraction min, Fraction max) {
  return gint64{min.numerator} * max.denominator < gint64{max.numerator} * min.denominator;
}

bool is_int_range(int min, int max, int step) {
  return min < max && step > 0 && min % step == 0 && max % step == 0;
}

const char* intern(const std::string& name) {
  static std::atomic<std::size_t> new_names = 0;
  if (g_quark_try_string(name.c_str()) == 0 && ++new_names > kMaxNewNames) return nullptr;
  return g_intern_string(name.c_str());
}

GQuark intern_label(const std::string& label) {
  static std::atomic<std::size_t> new_labels = 0;
  const bool fits = g_quark_try_string(label.c_str()) != 0 || ++new_labels <= kMaxNewNames;
  return g_quark_from_string(fits ? label.c_str() : "unknown");
}

CapsPtr parse_caps(const std::string& text, Author author) {
  const bool is_safe = text.find('\0') == std::string::npos && CapsChecker(text, author).caps();
  return CapsPtr(is_safe ? gst_caps_from_string(text.c_str()) : nullptr);
}

std::optional<std::string> limit_wish(CapsPtr& wish) {
  if (gst_caps_get_size(wish.get()) == 0) return std::nullopt;
  const StructurePtr limits(gst_structure_new_from_string(kWishLimits));
  CapsPtr kept(gst_caps_new_empty());
  std::string excess;
  for (guint i = 0; i < gst_caps_get_size(wish.get()); ++i) {
    StructurePtr each(gst_structure_copy(gst_caps_get_structure(wish.get(), i)));
    // Other media may mean other things by these names.
    const std::string type = gst_structure_get_name(each.get());
    const bool limited =
        type.starts_with("video/") || type.starts_with("image/") || type.starts_with("audio/");
    if (const char* field = limited ? narrow_to_limits(each.get(), limits.get()) : nullptr) {
      excess = field;
    } else {
      gst_caps_append_structure(kept.get(), each.release());
    }
  }
  wish = std::move(kept);
  if (!gst_caps_is_empty(wish.get())) return std::nullopt;
  const StringPtr allowed(
      gst_value_serialize(gst_structure_get_value(limits.get(), excess.c_str())));
  return "The " + excess + " that is wished for is not within " + allowed.get() + ".";
}

}  // namespace jit::untrusted

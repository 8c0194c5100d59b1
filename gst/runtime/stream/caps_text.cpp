// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/caps_text.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string_view>

namespace jit {
namespace {

using namespace std::string_view_literals;

constexpr int kDeepestList = 2;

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

std::optional<double> ratio(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto above = whole_number(text.substr(0, slash));
  const auto below = slash == std::string_view::npos ? 1 : whole_number(text.substr(slash + 1));
  if (!above || !below || *below <= 0) return std::nullopt;
  return 1.0 * *above / *below;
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
  explicit CapsChecker(std::string_view text) : rest_(text) { advance(0); }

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
    if (name.empty() || !g_ascii_isalpha(name[0])) return false;
    if (rest_.starts_with('(') && (name.end() != rest_.begin() || !features())) return false;
    while (take(',')) {
      if (word().empty() || !take('=') || !value(G_TYPE_INVALID, 0)) return false;
    }
    return true;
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

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepestList.
  bool value(GType type, int depth) {
    if (take('(')) {
      type = type_named(word());
      if (type == G_TYPE_INVALID || !take(')')) return false;
    }
    if (take('[')) return range(type);
    if (rest_.starts_with('"')) return quoted(type);
    const bool is_list = take('{');
    if (!is_list && !take('<')) return is_plain_value(type, word());
    if (depth == kDeepestList) return false;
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
    if (!ratio(least) || !(ratio(least) < ratio(most))) return false;
    if (type == GST_TYPE_FRACTION) return take(']');
    const int step = take(',') ? whole_number(word()).value_or(0) : 1;
    const auto is_on_step = [step](const std::optional<int>& end) {
      return end && *end % step == 0;
    };
    return (type == G_TYPE_INVALID || type == G_TYPE_INT) && step > 0 &&
           is_on_step(whole_number(least)) && is_on_step(whole_number(most)) && take(']');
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
    const auto* const end = std::ranges::find_if_not(rest_, [](char each) {
      return g_ascii_isalnum(each) || "_-+/:."sv.find(each) != std::string_view::npos;
    });
    const std::string_view found(rest_.begin(), end);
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
};

}  // namespace

CapsPtr parse_caps_safely(const std::string& text) {
  const bool is_safe = text.find('\0') == std::string::npos && CapsChecker(text).caps();
  return CapsPtr(is_safe ? gst_caps_from_string(text.c_str()) : nullptr);
}

}  // namespace jit

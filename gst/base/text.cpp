// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/text.hpp"

#include "gst/base/handles.hpp"

namespace jit {
namespace {

// `replace` gets each character as its code point and as its bytes.
template <class Replace>
std::string map_characters(std::string_view text, const Replace& replace) {
  const std::string valid = valid_utf8(text);
  std::string mapped;
  for (const char* at = valid.c_str(); *at != '\0';) {
    const char* next = g_utf8_find_next_char(at, nullptr);
    mapped += replace(g_utf8_get_char(at), std::string(at, next));
    at = next;
  }
  return mapped;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return text.empty() ? "" : StringPtr(g_utf8_make_valid(text.data(), std::ssize(text))).get();
}

std::string shortened(std::string_view text, std::size_t max_characters) {
  std::string valid = valid_utf8(text);
  const auto max = static_cast<glong>(max_characters);
  if (g_utf8_strlen(valid.c_str(), -1) <= max) return valid;
  return StringPtr(g_utf8_substring(valid.c_str(), 0, max - 1)).get() + std::string("…");
}

std::string truncated(std::string_view text, std::size_t max_bytes) {
  const std::string head = valid_utf8(text).substr(0, max_bytes);
  const gchar* end = nullptr;
  g_utf8_validate(head.c_str(), -1, &end);
  return {head.c_str(), end};
}

std::string printable(std::string_view text) {
  return map_characters(text, [](gunichar each, const std::string& bytes) {
    return g_unichar_isprint(each) ? bytes : " ";
  });
}

std::string percent_escaped(std::string_view text, bool ascii_only) {
  return map_characters(text, [&](gunichar each, const std::string& bytes) {
    const bool is_safe = g_ascii_isprint(bytes[0]) ||
                         (!ascii_only && g_unichar_isprint(each) && !g_unichar_isspace(each));
    return is_safe ? bytes : StringPtr(g_uri_escape_string(bytes.c_str(), nullptr, FALSE)).get();
  });
}

// XML has no way to write control characters.
std::string xml_escaped(std::string_view text) {
  return StringPtr(g_markup_escape_text(printable(text).c_str(), -1)).get();
}

std::string dot_quoted(std::string_view text) {
  const auto escape = [](gunichar each, const std::string& bytes) -> std::string {
    if (each == '&') return "&amp;";
    return each == '"' || each == '\\' ? '\\' + bytes : bytes;
  };
  return '"' + map_characters(text, escape) + '"';
}

}  // namespace jit

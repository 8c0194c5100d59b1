// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/entry_format.hpp"

#include <glib.h>

#include <algorithm>

#include "gst/base/handles.hpp"

namespace jit::net {
namespace {

using KeyFilePtr = std::unique_ptr<GKeyFile, Releaser<g_key_file_unref>>;

constexpr const char* kSection = "jit-stream";
constexpr const char* kVersion = "1";
// 128 bits rule collisions out, and leave most of a socket's path to the folder.
constexpr std::size_t kIdLength = 32;

bool is_text(std::string_view text) {
  return text.empty() || g_utf8_validate_len(text.data(), text.size(), nullptr);
}

bool is_valid_caps(const std::string& caps) {
  return caps.size() <= kLongestListedCaps && is_text(caps);
}

bool is_valid_key(const std::string& key) {
  return key.size() <= kLongestListedKey &&
         std::ranges::all_of(key, [](char each) { return g_ascii_isgraph(each); });
}

NetError bad_caps(const std::string& name) {
  return NetError{"The caps of \"" + name + "\" cannot be listed: they must be UTF-8 of at most " +
                  std::to_string(kLongestListedCaps) + " bytes."};
}

}  // namespace

std::string entry_id(const std::string& name) {
  const StringPtr hash(g_compute_checksum_for_data(
      G_CHECKSUM_SHA256, reinterpret_cast<const guchar*>(name.data()), name.size()));
  return {hash.get(), kIdLength};
}

bool is_entry_id(std::string_view text) {
  return text.size() == kIdLength &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string encode_entry(const Entry& entry) {
  const std::string& name = entry.address.name;
  if (!is_valid_name(name) || !(entry.service.empty() || is_valid_name(entry.service))) {
    throw NetError("A stream needs a name of 1 to " + std::to_string(kLongestName) +
                   " bytes of UTF-8, with no control characters.");
  }
  const std::string uri = entry.address.uri();
  if (Address::parse(uri) != entry.address)
    throw NetError("The stream \"" + name + "\" has an address that is not a URI.");
  if (!is_valid_caps(entry.caps)) throw bad_caps(name);
  if (!is_valid_key(entry.key)) {
    throw NetError("The key of \"" + name + "\" cannot be listed: it must be at most " +
                   std::to_string(kLongestListedKey) + " printable ASCII characters.");
  }
  const KeyFilePtr file(g_key_file_new());
  g_key_file_set_string(file.get(), kSection, "version", kVersion);
  g_key_file_set_string(file.get(), kSection, "uri", uri.c_str());
  g_key_file_set_string(file.get(), kSection, "caps", entry.caps.c_str());
  g_key_file_set_string(file.get(), kSection, "key", entry.key.c_str());
  if (!entry.service.empty())
    g_key_file_set_string(file.get(), kSection, "service", entry.service.c_str());
  return StringPtr(g_key_file_to_data(file.get(), nullptr, nullptr)).get();
}

std::optional<Entry> decode_entry(std::string_view text, const std::string& id) {
  if (text.empty() || text.size() > kLongestEntry || !is_text(text)) return std::nullopt;
  const KeyFilePtr file(g_key_file_new());
  if (!g_key_file_load_from_data(file.get(), text.data(), text.size(), G_KEY_FILE_NONE, nullptr))
    return std::nullopt;
  bool is_whole = true;
  const auto field = [&](const char* key) -> std::string {
    // Some versions of GLib return a value as well as an error for a bad escape.
    GError* error = nullptr;
    const StringPtr value(g_key_file_get_string(file.get(), kSection, key, &error));
    if (ErrorPtr(error) == nullptr && value) return value.get();
    is_whole = false;
    return "";
  };
  if (field("version") != kVersion) return std::nullopt;
  try {
    Entry entry{Address::parse(field("uri")), field("caps"), field("key")};
    if (g_key_file_has_key(file.get(), kSection, "service", nullptr)) {
      entry.service = field("service");
      if (!is_valid_name(entry.service)) return std::nullopt;
    }
    if (!is_whole || !is_valid_caps(entry.caps) || !is_valid_key(entry.key) ||
        entry_id(entry.address.name) != id)
      return std::nullopt;
    return entry;
  } catch (const NetError&) {
    return std::nullopt;
  }
}

std::optional<Entry> decode_fleet_entry(std::string_view text, const std::string& id) {
  std::optional<Entry> entry = decode_entry(text, id);
  return entry && !entry->address.host.empty() ? entry : std::nullopt;
}

Revision revise_entry(const std::string& name, Entry entry, bool needs_host) {
  entry.address.name = name;
  if (needs_host && entry.address.host.empty()) return {std::nullopt, needs_a_host(name).what()};
  std::string trouble;
  // Unknown caps are better than stale ones.
  if (!is_valid_caps(entry.caps)) {
    entry.caps.clear();
    trouble = bad_caps(name).what();
  }
  try {
    return {encode_entry(entry), trouble};
  } catch (const NetError& error) {
    return {std::nullopt, error.what()};
  }
}

NetError name_is_taken(const std::string& name, const std::string& place) {
  return NetError{"The name \"" + name + "\" is taken by another publisher in " + place + "."};
}

NetError needs_a_host(const std::string& name) {
  return NetError{"Other hosts cannot reach the stream \"" + name +
                  "\". For a NATS directory, publish it as jit://HOST:PORT/NAME."};
}

}  // namespace jit::net

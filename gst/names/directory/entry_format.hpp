// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// An entry as both directories store it. docs/directory.md describes the format.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "gst/names/directory/directory.hpp"

namespace jit::net {

constexpr std::size_t kLongestListedCaps = std::size_t{64} * 1024;
constexpr std::size_t kLongestListedKey = 128;
/// Escapes can double the caps, and the rest is small.
constexpr std::size_t kLongestEntry = 2 * kLongestListedCaps + 4096;

/// What an entry is filed under: a hash of its name, which is safe in a path and in a subject.
std::string entry_id(const std::string& name);
bool is_entry_id(std::string_view text);

/// Throws NetError if the entry is past a limit, or could not be read back.
std::string encode_entry(const Entry& entry);
/// Nothing if the text is malformed, of another version, or filed under another name's id.
std::optional<Entry> decode_entry(std::string_view text, const std::string& id);
/// Nothing for an entry with no host, too.
std::optional<Entry> decode_fleet_entry(std::string_view text, const std::string& id);

/// Registration::update() cannot throw, so it lists what it can and reports the rest.
struct Revision {
  std::optional<std::string> text;  ///< Nothing if the old entry must stay.
  std::string trouble;              ///< Empty if all of it is listed.
};
Revision revise_entry(const std::string& name, Entry entry, bool needs_host);

NetError name_is_taken(const std::string& name, const std::string& place);
NetError needs_a_host(const std::string& name);

}  // namespace jit::net

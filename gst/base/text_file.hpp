// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Reads the files that users write: type maps, traces and keys.

#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <optional>
#include <string>
#include <system_error>

#include "gst/base/handles.hpp"

namespace jit {

/// Stops soon after `largest` bytes, which tells a file that is too large even if it has no end.
/// Throws std::system_error.
inline std::string read_bytes(const std::string& path, std::size_t largest) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, BUFSIZ> block{}; file && bytes.size() <= largest;) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file.is_open() || file.bad()) throw std::system_error(errno, std::generic_category());
  return bytes;
}

/// Converts UTF-16 with a byte order mark, as PowerShell and Notepad save it, and leaves all else
/// as it is. Nothing if it only begins as UTF-16.
inline std::optional<std::string> from_utf16(std::string bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  gsize length = 0;
  const StringPtr text(
      g_convert(bytes.data(), std::ssize(bytes), "UTF-8", "UTF-16", nullptr, &length, nullptr));
  return text ? std::optional(std::string(text.get(), length)) : std::nullopt;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Makes text from users, peers and files safe to show. Each function takes any bytes, and returns
// valid UTF-8.

#include <cstddef>
#include <string>
#include <string_view>

namespace jit {

/// With U+FFFD for each byte that is not UTF-8.
std::string valid_utf8(std::string_view text);
/// At most that many characters, the last of which is an ellipsis if some were cut.
std::string shortened(std::string_view text, std::size_t max_characters);
/// The whole characters that fit in that many bytes.
std::string truncated(std::string_view text, std::size_t max_bytes);

/// For a terminal: control and formatting characters, such as ESC and U+202E, become spaces.
std::string printable(std::string_view text);
/// For a terminal too, but they become %XX, so a URI still means the same. With `ascii_only`, so
/// does all else beyond ASCII.
std::string percent_escaped(std::string_view text, bool ascii_only = false);
/// As text in XML or HTML, or in a quoted attribute.
std::string xml_escaped(std::string_view text);
/// As a string of Graphviz, with its quotes.
std::string dot_quoted(std::string_view text);

}  // namespace jit

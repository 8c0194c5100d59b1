// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

namespace jit::tool {

/// Any bytes as text in XML or HTML, or in a quoted attribute. `longest` counts characters.
std::string xml_text(const std::string& text, std::size_t longest = std::string::npos);

}  // namespace jit::tool

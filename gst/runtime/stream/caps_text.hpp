// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

#include "gst/base/handles.hpp"

namespace jit {

/// For text that anyone may have written. Null unless the caps are well formed, and have only the
/// usual types.
CapsPtr parse_caps_safely(const std::string& text);

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

namespace jit::net {

/// A peer's text, made safe for a terminal. Control, formatting and invalid characters become %XX,
/// so a URI still means the same. With `ascii_only`, so does all else beyond ASCII.
std::string printable(const std::string& text, bool ascii_only = false);

}  // namespace jit::net

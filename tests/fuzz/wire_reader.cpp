// SPDX-License-Identifier: LGPL-2.1-or-later

// The decoder of links.

#include "tests/fuzz/reader.hpp"
#include "tests/support/wire_samples.hpp"

namespace jit::fuzz {

std::vector<std::string> seeds() { return test::wire_samples(); }

bool feed(std::string_view bytes) { return test::digest(bytes); }

}  // namespace jit::fuzz

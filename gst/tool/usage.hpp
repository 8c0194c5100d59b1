// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <stdexcept>

namespace jit::tool {

/// Its text is empty or a whole line.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace jit::tool

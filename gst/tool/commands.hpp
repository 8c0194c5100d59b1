// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "gst/tool/options.hpp"

namespace jit::tool {

struct Command {
  const char* name;
  const char* usage;
  /// Returns the exit code. If a pipeline fails, it reports what was measured and then throws.
  int (*run)(const Words& words);
};

extern const Command kTop;
extern const Command kReport;
extern const Command kSweep;
extern const Command kTypes;
extern const Command kLs;
extern const Command kKeygen;

}  // namespace jit::tool

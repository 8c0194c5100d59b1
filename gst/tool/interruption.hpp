// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>

namespace jit::tool {

/// From now on, Ctrl-C, SIGTERM and a closed terminal only set the flag that this returns, so that
/// what was measured can be kept.
const std::atomic<bool>& catch_interruptions();
/// 0 if there has been none, and else the code by which a shell reports a death by that signal.
int interruption_code();

}  // namespace jit::tool

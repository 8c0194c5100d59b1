// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// An exception that reaches C, or the end of a thread, ends the process. So whatever C calls, and
// the body of each thread, runs under guarded().

#include <gst/gst.h>

namespace jit {

/// Posts the exception that is being handled as an error of `owner`, which is an element or its
/// pad. With no such element, or no bus, it goes to GLib's log.
void report_exception(gpointer owner) noexcept;

/// Reports an exception from `action`, and then returns `fallback`.
template <class Result, class Action>
Result guarded(gpointer owner, Result fallback, const Action& action) noexcept {
  try {
    return action();
  } catch (...) {
    report_exception(owner);
    return fallback;
  }
}

template <class Action>
void guarded(gpointer owner, const Action& action) noexcept {
  guarded(owner, false, [&] { return action(), true; });
}

}  // namespace jit

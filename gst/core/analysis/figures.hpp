// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Numbers for people to read. They are the same in any locale.

#include <string>

#include "gst/core/time.hpp"

namespace jit {

/// Three significant digits, or all before the point.
std::string figure(double value);
double in_ms(Duration duration);
/// With its unit: milliseconds, or seconds from ten on.
std::string time_figure(Duration duration);
/// A share as whole percent, with the sign.
std::string percent(double share);

}  // namespace jit

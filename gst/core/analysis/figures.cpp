// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/figures.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace jit {

std::string figure(double value) {
  // 9.999 has two whole digits once it is rounded.
  constexpr double kRoundsUp = 1.0005;
  const int whole_digits =
      value > 0 ? static_cast<int>(std::floor(std::log10(value * kRoundsUp))) + 1 : 3;
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::fixed << std::setprecision(std::clamp(3 - whole_digits, 0, 3)) << value;
  return text.str();
}

double in_ms(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

std::string time_figure(Duration duration) {
  constexpr Duration kLong = 10s;
  return duration < kLong ? figure(in_ms(duration)) + " ms" : figure(to_seconds(duration)) + " s";
}

std::string percent(double share) { return std::to_string(std::lround(share * 100)) + "%"; }

}  // namespace jit

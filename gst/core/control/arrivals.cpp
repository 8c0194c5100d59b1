// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/arrivals.hpp"

#include <algorithm>
#include <utility>

#include "gst/core/control/messages.hpp"

namespace jit {
namespace {

// A gap of this many periods is a stall or a lost frame.
constexpr double kLongGap = 1.5;
// A shorter one is jitter, up to this many mean deviations or this share of the period.
constexpr int kGapDeviations = 3;
constexpr double kMinGapJitter = 0.15;

}  // namespace

void Arrivals::add(Time now, Time captured, Duration period) {
  const std::optional<Last> last = std::exchange(last_, Last{now, captured});
  in_burst_ = false;
  if (period > 0ns) period_.add(std::min(period, kLongestDuration));
  if (period > 0ns || !last) return;

  const Duration gap = std::min(now - last->arrived, kLongestDuration);
  const Duration usual = this->period();
  if (burst_) {
    const Burst longer{burst_->stall, burst_->span + gap, burst_->frames + 1};
    const Duration mean = burst_->span / burst_->frames;
    const bool quick = gap < usual / 2;
    if (burst_->frames == 1) catches_up_ = quick;
    if (gap < mean / 2 && longer.span / longer.frames >= usual / 2) {
      burst_ = longer;
      in_burst_ = quick;
      if (quick) gap_in_burst_ = gap;
      return;
    }
    period_.add(mean);
    burst_.reset();
  }
  if (!period_.known() || gap <= scale(this->period(), kLongGap)) {
    period_.add(gap);
    return;
  }
  burst_ = {gap};
  // Timestamps that were taken on arrival cannot tell a stall from a loss.
  in_burst_ = catches_up_ || captured - last->captured < gap / 2;
}

void Arrivals::flush() {
  last_.reset();
  burst_.reset();
  in_burst_ = false;
}

std::optional<Duration> Arrivals::burst_length() const {
  if (!in_burst_ || !burst_ || period() == 0ns) return std::nullopt;
  const std::int64_t owed = (burst_->span + period() / 2) / period() - burst_->frames;
  if (owed <= 0) return std::nullopt;
  return burst_->span - burst_->stall + bounded(gap_in_burst_, static_cast<double>(owed));
}

Duration Arrivals::longest_gap() const {
  const Duration jitter =
      std::max(kGapDeviations * period_.deviation(), scale(period(), kMinGapJitter));
  return std::min(period() + jitter, scale(period(), kLongGap));
}

}  // namespace jit

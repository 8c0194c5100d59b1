// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/frame_rates.hpp"

#include <algorithm>
#include <array>

#include "gst/runtime/source/source_control.hpp"

namespace jit {
namespace {

constexpr const char* kRateField = "framerate";
// Only frames show that the stages have become faster, so a slower camera would be slow to rise.
constexpr FrameRate kMinFrameRate{1, 1};
// From a range. Few steps mean few changes.
constexpr std::array kRateDivisors{2, 3, 6, 15, 30};

FrameRate to_frame_rate(const GValue* fraction) {
  return {gst_value_get_fraction_numerator(fraction), gst_value_get_fraction_denominator(fraction)};
}

void add_rate_steps(const GValue* offer, FrameRate full, std::vector<FrameRate>& rates) {
  if (GST_VALUE_HOLDS_FRACTION(offer)) rates.push_back(to_frame_rate(offer));
  if (!GST_VALUE_HOLDS_FRACTION_RANGE(offer)) return;
  const FrameRate min = to_frame_rate(gst_value_get_fraction_range_min(offer));
  const FrameRate max = to_frame_rate(gst_value_get_fraction_range_max(offer));
  for (const int divisor : kRateDivisors) {
    FrameRate rate;
    if (gst_util_fraction_multiply(full.frames, full.seconds, 1, divisor, &rate.frames,
                                   &rate.seconds) &&
        rate.value() >= min.value() && rate.value() <= max.value()) {
      rates.push_back(rate);
    }
  }
}

}  // namespace

std::optional<FrameRate> rate_of(const GstCaps* caps) {
  std::optional<FrameRate> common;
  for (guint i = 0; caps != nullptr && i < gst_caps_get_size(caps); ++i) {
    FrameRate rate;
    const GstStructure* fields = gst_caps_get_structure(caps, i);
    if (!gst_structure_get_fraction(fields, kRateField, &rate.frames, &rate.seconds) ||
        rate.frames <= 0 || common.value_or(rate) != rate) {
      return std::nullopt;
    }
    common = rate;
  }
  return common;
}

CapsPtr with_rate(const GstCaps* caps, FrameRate rate) {
  CapsPtr changed(gst_caps_copy(caps));
  gst_caps_set_simple(changed.get(), kRateField, GST_TYPE_FRACTION, rate.frames, rate.seconds,
                      nullptr);
  return changed;
}

std::vector<FrameRate> rates_up_to(const SourceControl& source, const GstCaps* type) {
  const std::optional<FrameRate> full = rate_of(type);
  if (!full) return {};
  if (full->value() <= kMinFrameRate.value()) return {*full};

  const CapsPtr slower(gst_caps_copy(type));
  gst_caps_set_simple(slower.get(), kRateField, GST_TYPE_FRACTION_RANGE, kMinFrameRate.frames,
                      kMinFrameRate.seconds, full->frames, full->seconds, nullptr);
  // Each value of a list gets a structure of its own.
  const CapsPtr offers(gst_caps_normalize(source.offers(slower.get()).release()));
  std::vector<FrameRate> rates{*full};
  for (guint i = 0; i < gst_caps_get_size(offers.get()); ++i) {
    const GValue* offer =
        gst_structure_get_value(gst_caps_get_structure(offers.get(), i), kRateField);
    if (offer != nullptr) add_rate_steps(offer, *full, rates);
  }
  std::erase_if(rates, [&](FrameRate rate) {
    return rate.value() < kMinFrameRate.value() || rate.value() > full->value();
  });
  std::ranges::sort(rates, {}, &FrameRate::value);
  rates.erase(std::ranges::unique(rates).begin(), rates.end());
  return rates;
}

}  // namespace jit

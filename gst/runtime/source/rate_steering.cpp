// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/rate_steering.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gst/runtime/source/source_control.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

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

// The one rate that these caps allow, if it is not the 0/1 of a variable rate. They may be null.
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

CapsPtr at_rate(const GstCaps* caps, FrameRate rate) {
  CapsPtr changed(gst_caps_copy(caps));
  gst_caps_set_simple(changed.get(), kRateField, GST_TYPE_FRACTION, rate.frames, rate.seconds,
                      nullptr);
  return changed;
}

// The rates at which the source can make frames of that type, ascending up to the type's own. Empty
// if it has none.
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

bool has_rate(const std::vector<FrameRate>& rates, const std::optional<FrameRate>& rate) {
  return std::ranges::any_of(rates, [&](FrameRate each) { return each == rate; });
}

// gst_pad_query() would show the query to the probe again.
bool query_past_probes(GstPad* sink_pad, GstQuery* query) {
  return GST_PAD_QUERYFUNC(sink_pad)(sink_pad, GST_OBJECT_PARENT(sink_pad), query) != FALSE;
}

bool downstream_accepts(GstPad* sink_pad, GstCaps* caps) {
  const QueryPtr query(gst_query_new_accept_caps(caps));
  gboolean accepts = TRUE;
  if (query_past_probes(sink_pad, query.get()))
    gst_query_parse_accept_caps_result(query.get(), &accepts);
  return accepts != FALSE;
}

}  // namespace

void RateSteering::reset() {
  law_ = {};
  const std::scoped_lock lock(mutex_);
  rates_ = {};
}

std::optional<FrameRate> RateSteering::steer(Time now,
                                             const std::optional<CaptureRate::Need>& need) {
  std::unique_lock lock(mutex_);
  if (!rates_.surveyed) {
    // A camera whose every frame is wanted is spared the query.
    if (!need || (need->bottleneck == 0ns && need->max_rate == 0)) return std::nullopt;
    rates_.surveyed = true;
    lock.unlock();
    steps_.clear();
    if (classify(pad_) == Media::kPictures && source_.steerable())
      steps_ = rates_up_to(source_, CapsPtr(gst_pad_get_current_caps(pad_)).get());
    std::vector<double> values(steps_.size());
    std::ranges::transform(steps_, values.begin(), &FrameRate::value);
    law_.restart(now, std::move(values));
    lock.lock();
  }
  const std::optional<std::size_t> step = law_.observe(now, need);
  if (!step || !rates_.surveyed) return std::nullopt;
  rates_.asked = steps_[*step];
  if (!has_rate(rates_.own, rates_.asked)) rates_.own.push_back(steps_[*step]);
  return rates_.asked;
}

GstPadProbeReturn RateSteering::see_caps(GstPadProbeInfo* info, GstCaps* caps) {
  const CapsPtr told = disguise(caps);
  const bool news =
      !are_equal(CapsPtr(gst_pad_get_current_caps(pad_)).get(), told ? told.get() : caps);

  std::unique_lock lock(mutex_);
  const Rates before = rates_;
  const std::optional<FrameRate> rate = rate_of(caps);
  const bool overtaken =
      !news && before.asked && before.asked != rate && has_rate(before.own, rate);
  if (!told && !overtaken) rates_ = {};
  rates_.hidden = told ? rate : std::nullopt;
  lock.unlock();
  if (before.own.empty()) return GST_PAD_PROBE_OK;
  // The camera has changed more than its rate, and must not be left at the one it was asked for.
  if (news && before.asked) {
    let_go();
    source_.renegotiate();
  }

  if (!news) return GST_PAD_PROBE_DROP;
  if (told) {
    const EventPtr replaced(GST_PAD_PROBE_INFO_EVENT(info));
    info->data = gst_event_new_caps(told.get());
  }
  return GST_PAD_PROBE_OK;
}

CapsPtr RateSteering::disguise(GstCaps* caps) const {
  const Rates known = rates();
  const std::optional<FrameRate> rate = rate_of(caps);
  if (!has_rate(known.own, rate)) return nullptr;
  const CapsPtr current(gst_pad_get_current_caps(pad_));
  const std::optional<FrameRate> full = rate_of(current.get());
  if (!full || full == rate) return nullptr;
  CapsPtr told = at_rate(caps, *full);
  if (known.asked && are_equal(current.get(), told.get())) return told;
  // Slow frames are still on their way after the camera has been let go.
  return downstream_accepts(pad_, caps) ? nullptr : std::move(told);
}

std::optional<bool> RateSteering::answer(GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) return answer_caps(query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) return answer_allocation(query);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) return std::nullopt;
  GstCaps* caps = nullptr;
  gst_query_parse_accept_caps(query, &caps);
  const CapsPtr told = disguise(caps);
  if (!told) return std::nullopt;
  gst_query_set_accept_caps_result(query, downstream_accepts(pad_, told.get()));
  return true;
}

std::optional<bool> RateSteering::answer_caps(GstQuery* query) {
  const Rates known = rates();
  const CapsPtr current(gst_pad_get_current_caps(pad_));
  const std::optional<FrameRate> full = rate_of(current.get());
  if (!full) return std::nullopt;
  GstCaps* filter = nullptr;
  gst_query_parse_caps(query, &filter);

  // One mode and no other: given the choice, v4l2src would trade the rate for a larger picture.
  if (known.asked) {
    const CapsPtr mode = at_rate(current.get(), *known.asked);
    if ((filter == nullptr || gst_caps_can_intersect(mode.get(), filter)) &&
        !gst_caps_is_empty(source_.offers(mode.get()).get())) {
      gst_query_set_caps_result(query, mode.get());
      return true;
    }
  }
  // An element in between asks on behalf of the frames that it still has.
  if (!known.hidden || rate_of(filter) != known.hidden) return std::nullopt;
  const QueryPtr disguised(gst_query_new_caps(at_rate(filter, *full).get()));
  GstCaps* taken = nullptr;
  if (query_past_probes(pad_, disguised.get()))
    gst_query_parse_caps_result(disguised.get(), &taken);
  if (taken == nullptr || gst_caps_is_empty(taken)) return std::nullopt;
  gst_query_set_caps_result(query, at_rate(taken, *known.hidden).get());
  return true;
}

// This query ends every negotiation, even one that changes nothing and so sends no caps.
std::optional<bool> RateSteering::answer_allocation(GstQuery* query) {
  GstCaps* borrowed = nullptr;
  gst_query_parse_allocation(query, &borrowed, nullptr);
  if (borrowed == nullptr) return std::nullopt;
  const CapsPtr caps(gst_caps_ref(borrowed));
  const Rates known = rates();
  if (!known.asked) let_go();
  const CapsPtr told = disguise(caps.get());
  if (!told) {
    // The slow rate is now what downstream wants.
    if (known.hidden && rate_of(caps.get()) == known.hidden)
      gst_pad_send_event(pad_, gst_event_new_caps(caps.get()));
    return std::nullopt;
  }
  const auto ask_about = [query](const CapsPtr& type) {
    gst_structure_set(gst_query_writable_structure(query), "caps", GST_TYPE_CAPS, type.get(),
                      nullptr);
  };
  ask_about(told);
  const bool answered = query_past_probes(pad_, query);
  ask_about(caps);
  return answered;
}

bool RateSteering::let_go() {
  const std::scoped_lock lock(mutex_);
  rates_.surveyed = false;
  return std::exchange(rates_.asked, std::nullopt).has_value();
}

RateSteering::Rates RateSteering::rates() const {
  const std::scoped_lock lock(mutex_);
  return rates_;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage_probes.hpp"

#include <algorithm>
#include <iterator>

#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// splitmuxsink holds even an out-of-band event until the frames behind it have come.
GstPadProbeReturn drop_messages(GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  return parse_bottleneck(event) || parse_instant(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

}  // namespace

void Surroundings::watch(const Reach& reach, bool skips, bool pooled) {
  decltype(appointments_) appointments;
  for (const auto& input : reach.appointments) {
    const std::pair key(input.get(), skips);
    auto known = appointments_.extract(key);
    appointments.emplace(
        key, known ? std::move(known.mapped()) : watch_appointments(key.first, key.second));
  }
  appointments_ = std::move(appointments);
  std::vector<Probe> probes;
  if (pooled) {
    for (const auto& input : reach.crossings)
      std::ranges::move(watch_crossing(input.get()), std::back_inserter(probes));
  }
  for (const auto& input : reach.sink_bins)
    probes.emplace_back(input.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, drop_messages);
  probes_.swap(probes);
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/demand.hpp"

#include <algorithm>
#include <cmath>

namespace jit {
namespace {

// A consumer is gone (unlinked, or behind a closed valve) once it has been silent both for this
// long past the time it wanted, and for this many of its usual outputs. Time alone would forget
// everything during a pause, and the restart would flood.
constexpr Duration kSilence = 1s;
constexpr double kSilentOutputs = 4;
// A far-off forecast excuses no more silence than this: even a busy stage reports each arrival.
constexpr Duration kLongestExcuse = 10s;

}  // namespace

bool Demand::receive(Time now, const Sync& sync, const Forecast& forecast) {
  auto consumer = std::ranges::find(consumers_, sync.origin,
                                    [](const Consumer& each) { return each.last.origin; });
  if (consumer == consumers_.end()) {
    if (consumers_.size() == kMostConsumers) return false;
    consumer = consumers_.emplace(consumers_.end());
    consumer->received = forecast.received - std::min<std::uint64_t>(forecast.received, 1);
  } else if (sync.sequence <= consumer->last.sequence) {
    return false;
  }

  if (forecast.received > consumer->received) {
    if (running_) consumer->from_running += forecast.received - consumer->received;
    consumer->barren = 0;
    consumer->received = forecast.received;
    consumer->gain.observe(inputs_, forecast.received);
  }
  consumer->last = sync;
  consumer->heard = now;
  consumer->wanted = now + forecast.wanted_in;
  consumer->aligned = forecast.aligned;
  consumer->unheard = 0;
  return true;
}

void Demand::input_started() {
  ++inputs_;
  running_ = true;
}

void Demand::input_finished(Time now) {
  running_ = false;
  last_finish_ = now;
  for (Consumer& consumer : consumers_) {
    if (consumer.from_running == 0) ++consumer.barren;
    consumer.from_running = 0;
    ++consumer.unheard;
  }
  std::erase_if(consumers_, [now](const Consumer& consumer) {
    const double missed =
        static_cast<double>(consumer.unheard) * std::min(1.0, consumer.gain.value());
    const Time excused =
        std::clamp(consumer.wanted, consumer.heard, consumer.heard + kLongestExcuse);
    return missed > kSilentOutputs && now > excused + kSilence;
  });
}

void Demand::flush() {
  for (Consumer& consumer : consumers_) {
    consumer.wanted = std::min(consumer.wanted, consumer.heard);
    consumer.last.frames = 0;
    consumer.barren = 0;
  }
}

Outlook Demand::outlook(const Plan& plan) const {
  Outlook outlook;
  for (const Consumer& consumer : consumers_) {
    const Time wanted = output_wanted(consumer, plan);
    outlook.output_wanted = std::max(outlook.output_wanted.value_or(wanted), wanted);
    const double gain = consumer.gain.value();
    outlook.period = std::max(outlook.period, bounded(consumer.last.bottleneck_time, gain));
    outlook.delay = std::max(outlook.delay, consumer.last.delay);
    outlook.frames = std::clamp(consumer.last.frames, outlook.frames, kMostFramesOnTheWay);
    outlook.aligned |= consumer.aligned;
  }
  return outlook;
}

// Inputs are spread evenly over the consumer's period, such that the one that yields an output is
// done just when the consumer wants it.
Time Demand::output_wanted(const Consumer& consumer, const Plan& plan) const {
  const double gain = consumer.gain.value();
  const Duration per_input = bounded(consumer.last.bottleneck_time, gain);
  const double barren_per_output = std::max(0.0, 1 / gain - 1);

  auto pending = static_cast<double>(plan.items);
  if (consumer.from_running > 0) {
    pending -= std::min(1.0, static_cast<double>(consumer.from_running) / gain);
  }

  // Where every input has had one output, silence is more likely a lost or late forecast than a
  // dropped frame. Elsewhere it is a drop, and the next input may be the one that passes.
  const bool one_to_one = std::abs(gain - 1) < 1e-9;
  auto finished = static_cast<double>(consumer.barren);
  if (!one_to_one) finished = std::min(finished, barren_per_output);

  const double ahead = finished + pending - barren_per_output;
  Time wanted = consumer.wanted + bounded(per_input, ahead);
  if (one_to_one && finished > 0) {
    wanted = std::max(wanted, last_finish_ + bounded(per_input, 1 + pending));
  }
  // A consumer that runs dry cannot start on an output before this stage has made it.
  if (const double due = std::min(ahead, std::floor(pending)); due > 0) {
    if (consumer.from_running == 0) {
      wanted = std::max(wanted, plan.first_done + bounded(per_input, due));
    }
    wanted = std::max(wanted, plan.last_done + bounded(per_input, std::min(due, 1.0)));
  }
  return wanted;
}

}  // namespace jit

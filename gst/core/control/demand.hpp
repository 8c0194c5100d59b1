// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gst/core/control/gain.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/control/schedule.hpp"

namespace jit {

/// What the stages behind a stage ask of it, counted in that stage's inputs.
struct Outlook {
  std::optional<Time> output_wanted;  ///< When its next input should be done. Nothing: any time.
  Duration period{};                  ///< The longest work that one input causes there.
  Duration delay{};                   ///< The longest path.
  std::uint32_t frames = 0;           ///< The most frames on one path.
  bool aligned = false;
};

/// The latest forecasts of the stages that one stage feeds directly.
///
/// A stage does not know which inputs yield outputs. It learns that from the consumers' counts, so
/// elements that drop, multiply or hold back frames need no special case.
class Demand {
 public:
  /// More consumers than this behind one stage are ignored.
  static constexpr std::size_t kMostConsumers = 1024;

  /// False if the forecast is a repeat or has been overtaken.
  bool receive(Time now, const Sync& sync, const Forecast& forecast);
  void input_started();
  void input_finished(Time now);
  /// Everything on the way has been flushed.
  void flush();

  /// The most exacting of the consumers, once the items in `plan` have reached them.
  [[nodiscard]] Outlook outlook(const Plan& plan) const;

 private:
  struct Consumer {
    Sync last;
    Time heard;
    Time wanted;
    std::uint64_t received = 0;
    bool aligned = false;
    Gain gain;
    std::uint64_t from_running = 0;  ///< Outputs of the running input that have arrived.
    std::uint64_t barren = 0;        ///< Inputs finished since the last one with an output.
    std::uint64_t unheard = 0;       ///< Inputs finished since the last forecast.
  };

  [[nodiscard]] Time output_wanted(const Consumer& consumer, const Plan& plan) const;

  std::vector<Consumer> consumers_;
  std::uint64_t inputs_ = 0;
  bool running_ = false;
  Time last_finish_;
};

}  // namespace jit

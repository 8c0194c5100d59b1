// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "gst/core/control/unit.hpp"

namespace jit {

/// The control unit of a link, at its sending end. To the stage that feeds it, it is the next
/// stage, and it speaks for all that is behind the link.
///
/// Its cost is the time for which a frame fills the wire. The way there and back only delays:
/// several frames can be on it, and the receiver's words are that much older when they come.
class Transit {
 public:
  /// The name is for people.
  Transit(UnitId id, std::string name) : name_(std::move(name)), forecaster_(id), consensus_(id) {}

  void set_pacing(std::optional<Pacing> pacing) { pacing_ = pacing; }
  void set_round_trip(Duration time) { round_trip_ = time; }

  /// `frame` is the gate's number for the item, if it bears one.
  Outbox send(Time now, std::optional<std::uint64_t> frame);
  /// The oldest item has arrived. It is not `typical` if the receiver was too busy to take it.
  Outbox arrived(Time now, bool typical);

  /// From behind the link.
  Outbox receive(Time now, const Sync& sync);
  /// From either side. True if it is news, and should go on.
  bool receive(Time now, const Bottleneck& claim) { return consensus_.receive(now, claim); }

  [[nodiscard]] Duration cost() const { return cost_.mean(); }
  /// Whether what has been sent keeps the wire busy until the next report of an arrival is here.
  [[nodiscard]] bool is_full() const { return cost() * (std::ssize(sent_) - 1) > round_trip_; }

 private:
  [[nodiscard]] bool under(Policy policy) const { return pacing_ && pacing_->policy == policy; }
  [[nodiscard]] Wish wish(Time now) const;
  std::optional<Sync> forecast(Time now, Forecaster::Occasion occasion);

  std::string name_;
  std::optional<Pacing> pacing_;
  Duration round_trip_{};
  Forecaster forecaster_;
  Consensus consensus_;

  std::deque<Time> sent_;  ///< Of the items that are not known to have arrived.
  Time last_done_;         ///< When the last of the others left the wire.
  Estimator cost_;
  ItemsPerFrame items_per_frame_;

  std::optional<Wish> receiver_;      ///< With `wanted` as the time to leave the wire.
  std::uint64_t receiver_count_ = 0;  ///< The items that it had had by then, on any link.
  std::size_t unforeseen_ = 0;        ///< Items that have arrived since it said so.
};

}  // namespace jit

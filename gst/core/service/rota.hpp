// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "gst/core/service/batching.hpp"
#include "gst/core/service/terms.hpp"
#include "gst/core/service/trial.hpp"

namespace jit::service {

using ClientId = std::uint64_t;

/// A server's order of work, and its forecast of that.
///
/// A camera books its next turn before the frame for it is captured, and is told when that will
/// be. Its gate then admits the frame just in time. Turns go by weighted fair queueing. Only frames
/// that are there are served, so a camera that misses its turn holds nobody up. Its booking is left
/// out of the forecast, and keeps its place.
class Rota {
 public:
  struct Key {
    ClientId client = 0;
    CallId call = 0;
    auto operator<=>(const Key&) const = default;
  };
  /// A worker that takes one batch at a time.
  using Lane = std::size_t;

  struct Batch {
    std::vector<Key> calls;
    std::optional<Time> retry;  ///< If it is empty because more frames are worth waiting for.
  };
  struct News {
    std::vector<std::pair<ClientId, Timetable>> timetables;
    std::optional<Time> review;  ///< When to ask again if nothing else happens.
  };

  explicit Rota(std::size_t lanes) : lanes_(lanes) {}

  void add_client(ClientId client) { clients_[client]; }
  void remove_client(ClientId client);
  void book(Time now, ClientId client, const Booking& booking);
  /// The frame of a firm booking is there. False if there is no such booking.
  bool arrive(Time now, Key key);
  /// True if the call had not begun, and is forgotten.
  bool cancel(Key key);
  [[nodiscard]] std::size_t calls_of(ClientId client) const;

  /// The lane has done its last batch, and can take up to `max` frames.
  Batch take(Time now, Lane lane, std::size_t max);
  /// The lane's batch says nothing about the cost.
  void spoil(Lane lane) { lanes_.at(lane).typical = false; }

  /// Call after any of the above.
  News plan(Time now);
  [[nodiscard]] const BatchCosts& costs() const { return costs_; }

 private:
  using CallerKey = std::pair<ClientId, CallerId>;
  enum class Phase : std::uint8_t { kBooked, kComing, kThere };

  struct Caller {
    std::size_t entries = 0;
    double last_tag = 0;
    bool paced = false;
    double weight = 1;
    std::uint64_t batch = 0;  ///< The last batch, planned or real, that has one of its frames.
  };
  struct Entry {
    Key key;
    std::map<CallerKey, Caller>::iterator caller;
    double tag = 0;   ///< In virtual time, in which a turn lasts 1 / weight.
    double rank = 0;  ///< The tag, unless that would displace a frame that has been admitted.
    Time ready = {};
    Phase phase = Phase::kBooked;
    std::optional<Time> held_until = {};  ///< A trial has no turn before then, nor beside another.
    std::optional<Time> due = {};         ///< Since when it could have been served.
    std::optional<Time> told = {};        ///< The turn that its client knows of.

    [[nodiscard]] bool paced() const { return caller->second.paced; }
    [[nodiscard]] bool on_trial() const { return caller->first.second == kOnTrial; }
    [[nodiscard]] bool is_absent(Time now) const;
    [[nodiscard]] bool is_silent(Time now) const;
  };
  struct Worker {
    std::optional<Time> started;
    std::size_t size = 0;
    bool typical = true;
    bool has_trial = false;
  };
  struct Client {
    std::size_t calls = 0;
    std::uint64_t bookings = 0;
    std::optional<Timetable> last = {};  ///< Without its turns.
    Time free = {};
  };
  struct Forecast {
    std::vector<std::pair<Entry*, Time>> turns;
    Time free;  ///< When another booking of weight 1 would have its turn.
  };
  class Line;

  [[nodiscard]] BatchSizes sizes() const;
  [[nodiscard]] Duration cost_of(std::size_t size) const;
  [[nodiscard]] std::vector<Time> free_times(Time now) const;
  [[nodiscard]] bool is_stuck(Time now) const;
  [[nodiscard]] std::vector<Time> coming(Time now, std::size_t most) const;
  void advance_virtual_time(Time now, double served, std::size_t turns);
  std::optional<Time> open_next_trial(Time now);
  Forecast forecast(Time now, const BatchSizes& sizes);
  void forget(std::list<Entry>::iterator entry);

  std::list<Entry> entries_;  ///< By rank, and then by age.
  std::map<Key, std::list<Entry>::iterator> by_key_;
  std::map<CallerKey, Caller> callers_;
  std::map<ClientId, Client> clients_;
  std::vector<Worker> lanes_;
  std::size_t max_ = 1;
  std::uint64_t batch_ = 0;
  double virtual_time_ = 0;
  /// The same without its steps, for a camera that comes from another server. Otherwise many tags
  /// are equal, and its wait behind those does not go by its weight.
  double smooth_time_ = 0;
  Duration first_cost_{};
  BatchCosts costs_;
};

}  // namespace jit::service

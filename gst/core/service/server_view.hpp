// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/service/terms.hpp"

namespace jit::service {

/// What a client knows of one server, from timetables that it does not trust. Its times are those
/// at which word of an event would reach the client.
class ServerView {
 public:
  static Duration sane(Duration told) { return std::clamp(told, 0ns, kLongestDuration); }

  void hear(Time now, const Timetable& table) {
    if (table.free_in > 0ns || !busy_at_) busy_at_ = now;
    free_ = now + sane(table.free_in);
    each_ = sane(table.each);
    cost_ = sane(table.cost);
    room_ = std::clamp<std::uint32_t>(table.room, 1, kMaxCallsOfCaller);
    shared_ = table.shared;
    for (; unheard_.size() > bookings_ - std::min(table.bookings, bookings_);
         unheard_.pop_front()) {
      round_trip_.add(now, unheard_.front().sent, 0ns);
      unheard_turns_ -= unheard_.front().is_new ? 1 : 0;
    }
  }
  /// `is_new` if the booking asks for another turn.
  void book(Time now, bool is_new) {
    ++bookings_;
    unheard_.push_back({now, is_new});
    unheard_turns_ += is_new ? 1 : 0;
    busy_at_ = now;
  }
  void answer(Time now, Time sent, Duration held) {
    late_ = false;
    overhead_.add(now, sent, sane(held));
  }
  /// A call has passed its deadline.
  void miss() { late_ = true; }

  [[nodiscard]] bool is_sound(Time now) const {
    const Duration patience = std::max(kLongestReply, kReplyOverheads * overhead());
    return !late_ && (unheard_.empty() || now - unheard_.front().sent < patience);
  }
  /// Nobody has used it for so long that it may have become faster.
  [[nodiscard]] bool is_rested(Time now) const {
    return now - busy_at_.value_or(now) > std::max(kLeastRest, kRestCosts * cost_);
  }
  /// When another booking would have its turn.
  [[nodiscard]] Time free() const {
    if (unheard_turns_ == 0) return free_;
    return std::max(free_, unheard_.front().sent + overhead()) + bounded(each_, unheard_turns_);
  }
  /// Converting a frame, and both ways.
  [[nodiscard]] Duration overhead() const { return overhead_.usual.mean(); }
  /// How much longer a frame takes to get there than a booking.
  [[nodiscard]] Duration frame_lag() const {
    return non_negative(overhead() - round_trip_.usual.mean());
  }
  // As in a Timetable.
  [[nodiscard]] Duration each() const { return each_; }
  [[nodiscard]] Duration cost() const { return cost_; }
  [[nodiscard]] std::uint32_t room() const { return room_; }
  [[nodiscard]] bool shared() const { return shared_; }

 private:
  // A server answers a booking at once, so one that takes this long, or 4 times the usual overhead,
  // has stopped.
  static constexpr Duration kLongestReply = 150ms;
  static constexpr int kReplyOverheads = 4;
  // Trying a slow server again holds up a camera's later results, for at most 1/30 of the time.
  static constexpr Duration kLeastRest = 10s;
  static constexpr int kRestCosts = 30;

  /// All replies after a freeze are late. So it takes one sample for each round trip, and lets that
  /// be at most twice the usual and 20 ms, or at first 1 s.
  struct Delay {
    Estimator usual;
    Time sampled;

    void add(Time now, Time sent, Duration held) {
      if (sent < sampled) return;
      sampled = now;
      usual.add(
          std::min<Duration>(now - sent - held, usual.known() ? 2 * usual.mean() + 20ms : 1s));
    }
  };
  struct Unheard {
    Time sent;
    bool is_new;
  };

  Time free_;
  Duration each_{};
  Duration cost_{};
  std::uint32_t room_ = 1;
  bool shared_ = false;
  std::optional<Time> busy_at_;
  std::uint64_t bookings_ = 0;
  std::deque<Unheard> unheard_;  ///< The bookings that its timetable lacks.
  int unheard_turns_ = 0;
  Delay overhead_;
  Delay round_trip_;
  bool late_ = false;
};

}  // namespace jit::service

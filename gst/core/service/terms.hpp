// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What callers and a server tell one another of their plans. Like all control messages, these hold
// durations and no clock readings.

#include <cstdint>
#include <vector>

#include "gst/core/time.hpp"

namespace jit::service {

/// Unique among the calls and the callers of one client, which is all of a process's callers of one
/// service.
using CallId = std::uint64_t;
using CallerId = std::uint64_t;

/// The most frames in a batch, and the most that one caller has with its servers.
constexpr std::uint32_t kMaxBatch = 256;
constexpr std::uint32_t kMaxCallsOfCaller = 256;

/// Asks for a turn, or changes the booking of that call, which then keeps its place.
struct Booking {
  CallId call = 0;
  CallerId caller = 0;
  double weight = 1;
  Duration ready_in{};  ///< The frame cannot be there sooner.
  bool firm = false;    ///< The frame is on its way. Otherwise it is yet to be captured.
  bool paced = false;   ///< A gate admits the frame for its turn, so the turn should not move.
};

/// A server's plan, for one client.
struct Timetable {
  struct Turn {
    CallId call = 0;
    Duration start_in{};
  };

  std::uint64_t bookings = 0;    ///< So many of the client's are in it, changes included.
  Duration free_in{};            ///< When another booking would have its turn.
  Duration each{};               ///< How much later each further one would.
  Duration cost{};               ///< Of a turn. Zero until it is known.
  std::uint32_t room = 1;        ///< The frames that it can work on at once.
  bool shared = false;           ///< It has more than one caller.
  std::vector<Turn> turns = {};  ///< Those that are news.
};

}  // namespace jit::service

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "gst/core/control/estimator.hpp"
#include "gst/core/control/forecaster.hpp"
#include "gst/core/service/gate_lead.hpp"
#include "gst/core/service/server_view.hpp"
#include "gst/core/service/terms.hpp"
#include "gst/core/service/told_turns.hpp"

namespace jit::service {

using ServerId = std::uint64_t;
/// A caller's own number for a frame. One that is tried again becomes another call.
using FrameId = std::uint64_t;

/// Decides, for all of a process's callers of one service, which server gets each frame and when
/// their next frames are wanted.
///
/// A frame goes to the server that will finish it first by the latest timetables. A server that
/// does not answer in time gets no more until it does. If it is lost, or another one is there, its
/// frames are dropped if a gate can admit fresher ones, and are otherwise tried once more.
/// See also kOnTrial.
class Dispatcher {
 public:
  struct Cancel {
    CallId call;
  };
  /// For the servers, in order.
  using Orders = std::vector<std::pair<ServerId, std::variant<Booking, Cancel>>>;

  /// What a caller's stream is like now.
  struct Stream {
    double weight = 1;
    bool paced = false;  ///< A gate admits only the frames that are asked for.
    Duration period{};   ///< The least time between its frames.
    Time taken = {};     ///< What follows the caller has no use for a result before this.
    Duration camera_period = period;  ///< Less than `period` if another stage is slower.
  };
  struct Assignment {
    FrameId frame;
    CallId call;
    ServerId server;
  };
  /// What a caller must do.
  struct Progress {
    std::vector<Assignment> assignments;  ///< Send these frames.
    std::vector<FrameId> dropped;
    std::vector<FrameId> refused;  ///< Two servers have failed with each, so no other gets it.
    bool pauses = false;           ///< That has happened to its frames as such, so it sends none.
    std::optional<Time> review;
  };
  using Callers = std::set<CallerId>;

  // These return the callers that should step().
  Callers hear(Time now, ServerId id, const Timetable& table);
  /// It has `failed` unless it has said goodbye.
  Callers remove_server(Time now, ServerId id, bool failed);
  /// The server has had the frame for `held`. Returns whose frame it was, unless that is of no more
  /// use.
  std::optional<std::pair<CallerId, FrameId>> answer(Time now, ServerId id, CallId call,
                                                     Duration held);

  /// Forgets its frames and its booking. It may go on afterwards.
  void remove_caller(CallerId id);
  void arrive(Time now, CallerId id, FrameId frame);
  /// An assigned frame will not be sent.
  void withdraw(CallId call);
  Progress step(Time now, CallerId id, const Stream& stream);
  /// When its next frame should come, after a step. `period` is its share of the service.
  [[nodiscard]] Wish wish(Time now, CallerId id);
  /// How many frames it should have on their way at most.
  [[nodiscard]] std::size_t window() const;
  [[nodiscard]] std::size_t servers() const { return servers_.size(); }
  /// Those that are booked or unanswered.
  [[nodiscard]] std::size_t calls() const { return calls_.size(); }
  /// The callers that have a frame or a booking for which no server will do.
  [[nodiscard]] const Callers& stalled() const { return stalled_; }

  Orders take_orders() { return std::exchange(orders_, {}); }

 private:
  struct Server : ServerView {
    std::size_t calls = 0;
  };
  struct Call {
    CallerId caller;
    ServerId server;
    Time start;                         ///< Its turn, as last heard.
    std::optional<FrameId> frame = {};  ///< Nothing while it is booked, and once it is given up.
    Time ready = {};
    std::optional<Time> sent = {};
    Time deadline = {};
    std::uint64_t number = 0;  ///< Among its caller's frames that are sent.
    bool on_trial = false;
    bool told = false;  ///< The server has told its turn.
    Time asked = {};    ///< When it was last booked.
  };
  struct Frame {
    Time arrived;
    std::optional<CallId> call = {};
    int failures = 0;
    bool lost = false;  ///< It has been with a server in vain.
  };
  struct Offer {
    ServerId server;
    Time start;
    Time finish;
  };
  struct Caller {
    Stream stream;
    std::map<FrameId, Frame> frames;
    std::optional<CallId> booked;
    int moves = 0;  ///< Of its booking to another server, since its last frame.
    Time last_arrival;
    GateLead lead;
    std::uint64_t sent = 0;
    ToldTurns turns;
    std::optional<Offer> last_turn;

    Estimator cycle;
    Time
        evenly;  ///< When its next frame would come if they came evenly at the rate of all servers.
    int failures = 0;  ///< Of servers that have had its frames, since its last answer.
    Time failed_at;
    Time paused_until;
    std::optional<Time> pause_is_news;  ///< From then on.

    /// Whether its next frame to be sent is.
    [[nodiscard]] bool on_trial() const;
  };

  [[nodiscard]] std::optional<Offer> best_offer(Time now, Time ready, const Caller& caller,
                                                bool for_frame) const;
  [[nodiscard]] Time deadline_of(const Call& call) const;
  [[nodiscard]] Duration least_period() const;
  [[nodiscard]] double weight_of(const Caller& caller) const;
  void review_call(Time now, Caller& caller, Frame& frame, Call& call, Progress& progress);
  void review_frames(Time now, Caller& caller, Progress& progress);
  void assign(Time now, CallerId id, Caller& caller, Progress& progress);
  void book_next(Time now, CallerId id, Caller& caller, Progress& progress);
  /// Has the caller's booking at that server, and returns whether it is a new one.
  bool move_booking(CallerId id, Caller& caller, const Offer& offer);
  void send(Time now, CallId id, const Caller& caller, bool is_new);
  void cancel_booking(Caller& caller);
  void erase_call(CallId id);
  static void note_failure(Time now, Caller& caller, Frame& frame, const Call& call, Time certain);

  std::map<ServerId, Server> servers_;
  std::map<CallerId, Caller> callers_;
  std::map<CallId, Call> calls_;
  Callers stalled_;
  CallId next_call_ = 1;
  Orders orders_;
};

}  // namespace jit::service

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/dispatcher.hpp"

#include <algorithm>
#include <ranges>

#include "gst/core/control/messages.hpp"

namespace jit::service {
namespace {

// A server answers a booking at once, so one that takes this long, or 4 times the usual overhead,
// has stopped.
constexpr Duration kLongestReply = 150ms;
constexpr int kReplyOverheads = 4;
// A call is late once it has taken this many times as long as foreseen, and this much more.
constexpr int kDeadlineFactor = 3;
constexpr Duration kDeadlineSlack = 250ms;
// A frame that no fresher one can replace is given so much longer before another server gets it.
constexpr Duration kRetryPatience = 5s;
// A frame that has waited this long for a server is of no use to a paced camera.
constexpr Duration kLongestUnserved = 1s;
// After this many failures in a row the frames are taken to be the cause.
constexpr int kMaxFailures = 2;
// A camera then pauses, and each further failure doubles that.
constexpr Duration kFirstPause = 10s;
constexpr int kMaxDoublings = 8;
// A frame leaves the turn that it has booked only if it gains this share of the cost.
constexpr double kSwitchShare = 0.25;
// The lead rises quickly and falls slowly, since a late frame misses its turn.
constexpr double kLeadRise = 0.5;
constexpr double kLeadFall = 0.03;
// A wanted time that moves by less is the same one.
constexpr Duration kWantedJitter = 2ms;

}  // namespace

Dispatcher::Callers Dispatcher::hear(Time now, ServerId id, const Timetable& table) {
  const bool is_new = !servers_.contains(id);
  Server& server = servers_[id];
  const bool was_sound = !is_new && is_sound(server, now);
  server.table = table;
  server.table.turns.clear();
  server.free = now + table.free_in;
  while (server.unheard.size() > server.bookings - std::min(table.bookings, server.bookings))
    server.unheard.pop_front();

  Callers concerned = was_sound ? Callers() : stalled_;
  for (const Timetable::Turn& turn : table.turns) {
    const auto call = calls_.find(turn.call);
    if (call == calls_.end() || call->second.server != id) continue;
    call->second.start = now + turn.start_in;
    const auto caller = callers_.find(call->second.caller);
    if (caller != callers_.end() && caller->second.booked == turn.call)
      concerned.insert(caller->first);
  }
  return concerned;
}

Dispatcher::Callers Dispatcher::remove_server(Time now, ServerId id, bool failed) {
  for (auto& [caller_id, caller] : callers_) {
    if (caller.booked && calls_.at(*caller.booked).server == id) caller.booked.reset();
    for (Frame& frame : caller.frames | std::views::values) {
      if (!frame.call || calls_.at(*frame.call).server != id) continue;
      if (failed) note_failure(now, caller, frame, calls_.at(*frame.call).sent);
      frame.call.reset();
      frame.lost = true;
    }
  }
  std::erase_if(calls_, [id](const auto& each) { return each.second.server == id; });
  std::erase_if(orders_, [id](const auto& each) { return each.first == id; });
  servers_.erase(id);
  const auto all = callers_ | std::views::keys;
  return {all.begin(), all.end()};
}

// Servers that fail together, with frames that were sent before either had, count once.
void Dispatcher::note_failure(Time now, Caller& caller, Frame& frame, Time sent) {
  ++frame.failures;
  if (caller.failures > 0 && sent <= caller.failed_at) return;
  caller.failed_at = now;
  if (++caller.failures < kMaxFailures || !caller.stream.paced) return;
  caller.paused_until =
      now + kFirstPause * (1 << std::min(caller.failures - kMaxFailures, kMaxDoublings));
  caller.newly_paused = true;
}

std::optional<std::pair<CallerId, FrameId>> Dispatcher::answer(Time now, ServerId id, CallId call,
                                                               Duration held) {
  const auto found = calls_.find(call);
  if (found == calls_.end() || found->second.server != id || found->second.sent == Time())
    return std::nullopt;
  const Call done = found->second;
  calls_.erase(found);
  Server& server = servers_.at(id);
  if (!std::exchange(server.late, false)) server.overhead.add(non_negative(now - done.sent - held));
  if (!done.frame) return std::nullopt;
  Caller& caller = callers_.at(done.caller);
  caller.frames.erase(*done.frame);
  caller.failures = 0;
  return std::pair(done.caller, *done.frame);
}

// A frame that has been sent is still answered, which shows that its server works.
void Dispatcher::remove_caller(CallerId id) {
  const auto found = callers_.find(id);
  if (found == callers_.end()) return;
  cancel_booking(found->second);
  for (const Frame& frame : found->second.frames | std::views::values) {
    if (frame.call) calls_.at(*frame.call).frame.reset();
  }
  callers_.erase(found);
  stalled_.erase(id);
}

void Dispatcher::withdraw(CallId call) {
  const auto found = calls_.find(call);
  if (found == calls_.end()) return;
  const Call& own = found->second;
  if (own.frame) callers_.at(own.caller).frames.erase(*own.frame);
  orders_.emplace_back(own.server, Cancel{call});
  calls_.erase(found);
}

void Dispatcher::cancel_booking(Caller& caller) {
  if (const std::optional<CallId> booked = std::exchange(caller.booked, std::nullopt))
    withdraw(*booked);
}

void Dispatcher::arrive(Time now, CallerId id, FrameId frame) {
  Caller& caller = callers_[id];
  caller.frames[frame].arrived = caller.last_arrival = now;
  if (!caller.booked) return;
  const Call& call = calls_.at(*caller.booked);
  const Duration period = caller.stream.period;
  // Alone with a server, a gate may do better by leaving it idle for a fresher frame.
  if (!servers_.at(call.server).table.shared) {
    caller.lead = 0ns;
  } else if (caller.wanted >= caller.wanted_since + period / 2 && caller.wanted > call.ready) {
    const Duration late = std::clamp(now - caller.wanted, 0ns, period);
    caller.lead += scale(late - caller.lead, late > caller.lead ? kLeadRise : kLeadFall);
  }
}

bool Dispatcher::is_sound(const Server& server, Time now) {
  const Duration patience = std::max(kLongestReply, kReplyOverheads * server.overhead.mean());
  return !server.late && (server.unheard.empty() || now - server.unheard.front().first < patience);
}

// Times are those at which the frame must be with the caller. `turn` is one that it has there.
Dispatcher::Offer Dispatcher::offer_of(ServerId id, Time ready, std::optional<Time> turn) const {
  const Server& server = servers_.at(id);
  const Duration overhead = server.overhead.mean();
  Time free = server.free;
  for (const auto& [sent, is_new] : server.unheard) {
    if (is_new) free = std::max(free, sent + overhead) + server.table.each;
  }
  const Time start = std::max(ready + overhead, turn.value_or(free));
  return {id, start, start + server.table.cost};
}

std::optional<Dispatcher::Offer> Dispatcher::best_offer(Time now, Time ready, const Caller& caller,
                                                        bool for_frame) const {
  std::map<ServerId, std::size_t> sent;
  for (const Frame& frame : caller.frames | std::views::values) {
    if (frame.call) ++sent[calls_.at(*frame.call).server];
  }
  std::optional<Offer> best;
  for (const auto& [id, server] : servers_) {
    // With a batch at work and one waiting, it never idles.
    const bool is_full = for_frame && !caller.stream.paced && sent[id] >= 2 * server.table.room;
    if (!is_sound(server, now) || is_full) continue;
    const Offer offer = offer_of(id, ready, std::nullopt);
    if (!best || offer.finish < best->finish) best = offer;
  }
  if (!caller.booked) return best;
  const Call& call = calls_.at(*caller.booked);
  const Server& server = servers_.at(call.server);
  const Offer kept = offer_of(call.server, ready, call.start);
  // Many would leave a line for the same better one, so only a clear gain is worth a place in it.
  const Duration margin =
      for_frame ? scale(server.table.cost, kSwitchShare) : 2 * server.table.cost + kDeadlineSlack;
  return is_sound(server, now) && (!best || kept.finish <= best->finish + margin) ? kept : best;
}

void Dispatcher::send(Time now, CallId id, const Caller& caller, bool is_new) {
  const Call& call = calls_.at(id);
  Server& server = servers_.at(call.server);
  ++server.bookings;
  server.unheard.emplace_back(now, is_new);
  orders_.emplace_back(
      call.server,
      Booking{.call = id,
              .caller = call.caller,
              .weight = caller.stream.weight,
              .ready_in = bounded(non_negative(call.ready - now) + server.overhead.mean(), 1),
              .firm = call.frame.has_value(),
              .paced = caller.stream.paced});
}

void Dispatcher::review_calls(Time now, Caller& caller, Progress& progress) {
  const auto review_at = [&](Time at) {
    progress.review = std::min(progress.review.value_or(at), at);
  };
  const bool paced = caller.stream.paced;
  for (auto each = caller.frames.begin(); each != caller.frames.end();) {
    const auto own = each++;
    Frame& frame = own->second;
    if (frame.call) {
      Call& call = calls_.at(*frame.call);
      const Time limit = call.deadline + (paced ? 0ns : kRetryPatience);
      if (now >= call.deadline) servers_.at(call.server).late = true;
      if (now < limit) {
        review_at(now < call.deadline ? call.deadline : limit);
      } else if (best_offer(now, now, caller, false)) {
        note_failure(now, caller, frame, call.sent);
        call.frame.reset();
        frame.call.reset();
        frame.lost = true;
      }
    }
    if (frame.call) continue;
    const bool is_old = each != caller.frames.end() || now - frame.arrived > kLongestUnserved;
    if (paced && (frame.lost || is_old)) {
      progress.dropped.push_back(own->first);
      caller.frames.erase(own);
    } else if (frame.failures >= kMaxFailures) {
      progress.refused.push_back(own->first);
      caller.frames.erase(own);
    }
  }
}

void Dispatcher::assign(Time now, CallerId id, Caller& caller, Progress& progress) {
  bool is_first = true;
  for (auto& [number, frame] : caller.frames) {
    // A frame that may be the cause of a failure goes alone, so that no other is blamed.
    if (!std::exchange(is_first, false) &&
        (frame.failures > 0 || caller.frames.begin()->second.failures > 0))
      break;
    if (frame.call) continue;
    const std::optional<Offer> offer = best_offer(now, now, caller, true);
    if (!offer) break;
    const bool keeps = caller.booked && calls_.at(*caller.booked).server == offer->server;
    if (!keeps) cancel_booking(caller);
    const CallId call = std::exchange(caller.booked, std::nullopt).value_or(next_call_++);
    calls_[call] = {
        .caller = id,
        .server = offer->server,
        .start = offer->start,
        .frame = number,
        .ready = now,
        .sent = now,
        .deadline = now + bounded(offer->finish - now, kDeadlineFactor) + kDeadlineSlack};
    frame.call = call;
    frame.lost = false;
    send(now, call, caller, !keeps);
    progress.assignments.push_back({number, call, offer->server});
    progress.review = std::min(progress.review.value_or(Time::max()), calls_.at(call).deadline);

    // A turn that the frame has not had to wait for says only how soon the server could go on.
    const Server& server = servers_.at(offer->server);
    const bool waits =
        offer->start > now + server.overhead.mean() || caller.wanted > caller.wanted_since;
    const std::optional<Time> last = std::exchange(caller.last_start, offer->start);
    caller.cycle.add(last && waits ? std::clamp(offer->start - *last, 0ns, kLongestDuration)
                                   : server.table.each / std::ssize(servers_));
  }
}

void Dispatcher::book_next(Time now, CallerId id, Caller& caller) {
  const Stream& stream = caller.stream;
  const auto is_unsent = [](const auto& each) { return !each.second.call; };
  if (!stream.paced || std::ranges::any_of(caller.frames, is_unsent)) {
    cancel_booking(caller);
    return;
  }
  const Time earliest = std::max(now, caller.last_arrival + stream.period);
  const std::optional<Offer> offer = best_offer(now, earliest, caller, false);
  if (!offer) return;
  const Server& server = servers_.at(offer->server);
  const Time ready = std::max(earliest, stream.taken - server.table.cost - server.overhead.mean());
  const bool keeps = caller.booked && calls_.at(*caller.booked).server == offer->server;
  if (!keeps) {
    cancel_booking(caller);
    caller.booked = next_call_++;
    calls_[*caller.booked] = {id, offer->server, offer_of(offer->server, ready, {}).start};
  }
  Call& call = calls_.at(caller.booked.value_or(0));
  if (keeps && abs(std::max(call.ready, now) - ready) <= kWantedJitter) return;
  call.ready = ready;
  send(now, caller.booked.value_or(0), caller, !keeps);
}

Dispatcher::Progress Dispatcher::step(Time now, CallerId id, const Stream& stream) {
  Caller& caller = callers_[id];
  caller.stream = stream;
  Progress progress;
  review_calls(now, caller, progress);
  progress.pauses = std::exchange(caller.newly_paused, false);
  if (now < caller.paused_until) {
    cancel_booking(caller);
    progress.review = std::min(progress.review.value_or(Time::max()), caller.paused_until);
    return progress;
  }
  assign(now, id, caller, progress);
  book_next(now, id, caller);

  const auto is_stuck = [&](const auto& each) {
    return !each.second.call || servers_.at(calls_.at(*each.second.call).server).late;
  };
  const bool has_turn =
      caller.booked && is_sound(servers_.at(calls_.at(*caller.booked).server), now);
  if ((stream.paced && !has_turn) || std::ranges::any_of(caller.frames, is_stuck)) {
    stalled_.insert(id);
  } else {
    stalled_.erase(id);
  }
  return progress;
}

std::size_t Dispatcher::window() const {
  std::size_t room = 0;
  for (const Server& each : servers_ | std::views::values) room += each.table.room;
  return std::clamp<std::size_t>(2 * room, 2, kMaxCallsOfCaller);
}

Wish Dispatcher::wish(Time now, CallerId id) {
  Caller& caller = callers_[id];
  Wish wish{.wanted = now + kLongestDuration,
            .period = caller.cycle.mean(),
            .frames = static_cast<std::uint32_t>(caller.frames.size())};
  const Call* call = caller.booked ? &calls_.at(*caller.booked) : nullptr;
  if (!caller.stream.paced) {
    // Its frames will come anyway, and are best kept where they can fill a batch.
    if (caller.frames.size() < window()) wish.wanted = now;
    if (const auto offer = best_offer(now, now, caller, false)) wish.delay = offer->finish - now;
  } else if (call != nullptr && is_sound(servers_.at(call->server), now)) {
    const Server& server = servers_.at(call->server);
    const Duration overhead = server.overhead.mean();
    wish.wanted = std::max(call->start - overhead - caller.lead, call->ready);
    wish.delay = server.table.cost + overhead;
  }
  if (wish.wanted < caller.wanted - kWantedJitter || caller.wanted_since < caller.last_arrival)
    caller.wanted_since = now;
  caller.wanted = wish.wanted;
  return wish;
}

}  // namespace jit::service

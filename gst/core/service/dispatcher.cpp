// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/dispatcher.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "gst/core/service/trial.hpp"

namespace jit::service {
namespace {

// A call is late once its turn has lasted this many times its cost, and this much more.
constexpr int kDeadlineFactor = 3;
constexpr Duration kDeadlineSlack = 250ms;
// The cost that it is given if the server does not know it yet.
constexpr Duration kCostAllowed = 500ms;
// A frame that no fresher one can replace is given so much longer before another server gets it.
constexpr Duration kRetryPatience = 5s;
// A server that does not know its cost yet may be loading its model.
constexpr Duration kLoadingPatience = 60s;
// A frame that has waited this long for a server is of no use to a paced camera.
constexpr Duration kLongestUnserved = 1s;
// After this many failures in a row the frames are taken to be the cause.
constexpr int kMaxFailures = 2;
// A camera then pauses, and each further failure doubles that.
constexpr Duration kFirstPause = 10s;
constexpr int kMaxDoublings = 8;
// A trial that has no turn yet asks again this often, which shows if its server has frozen.
constexpr Duration kTrialPoll = 250ms;
// A frame leaves the turn that it has booked only if it gains this share of the cost.
constexpr double kSwitchShare = 0.25;
// A server ends a client that has 4096 calls open. Files leave half of these to cameras.
constexpr std::size_t kMaxCallsAtServer = 4000;
// A file's results leave in order, so a slow server helps only if the others have work for all of
// its turn. It gets that if it is at most this many times as slow as the fastest.
constexpr double kMaxCostRatio = 8;

void review_at(Dispatcher::Progress& progress, Time at) {
  progress.review = std::min(progress.review.value_or(at), at);
}

}  // namespace

bool Dispatcher::Caller::on_trial() const {
  const auto is_suspect = [](const Frame& frame) { return !frame.call && frame.failures > 0; };
  return failures > 0 || std::ranges::any_of(frames | std::views::values, is_suspect);
}

Dispatcher::Callers Dispatcher::hear(Time now, ServerId id, const Timetable& table) {
  const bool is_new = !servers_.contains(id);
  Server& server = servers_[id];
  const bool was_sound = !is_new && server.is_sound(now);
  server.hear(now, table);

  Callers concerned = !was_sound && server.is_sound(now) ? stalled_ : Callers();
  for (const Timetable::Turn& turn : table.turns) {
    const auto found = calls_.find(turn.call);
    if (found == calls_.end() || found->second.server != id) continue;
    Call& call = found->second;
    call.start = now + ServerView::sane(turn.start_in);
    call.told = true;
    if (call.sent) {
      call.deadline = std::max(call.deadline, deadline_of(call));
      if (!call.frame) continue;
      Caller& caller = callers_.at(call.caller);
      caller.turns.hear(call.number, call.start,
                        call.start > *call.sent + server.overhead() + caller.stream.camera_period);
    } else {
      concerned.insert(call.caller);
    }
  }
  return concerned;
}

Time Dispatcher::deadline_of(const Call& call) const {
  const Server& server = servers_.at(call.server);
  const Duration cost = server.cost() > 0ns ? server.cost() : kCostAllowed;
  return call.start + kDeadlineFactor * (cost + server.overhead()) + kDeadlineSlack;
}

Dispatcher::Callers Dispatcher::remove_server(Time now, ServerId id, bool failed) {
  for (Caller& caller : callers_ | std::views::values) {
    if (caller.booked && calls_.at(*caller.booked).server == id) caller.booked.reset();
    for (Frame& frame : caller.frames | std::views::values) {
      if (!frame.call || calls_.at(*frame.call).server != id) continue;
      if (failed) note_failure(now, caller, frame, calls_.at(*frame.call), now);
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

// Servers that fail together, with frames that were sent before either had, count once. The failure
// is `certain` if the server has not answered by then.
void Dispatcher::note_failure(Time now, Caller& caller, Frame& frame, const Call& call,
                              Time certain) {
  ++frame.failures;
  if (!caller.stream.paced || (caller.failures > 0 && call.sent < caller.failed_at)) return;
  caller.failed_at = now;
  if (++caller.failures < kMaxFailures) return;
  caller.paused_until =
      now + kFirstPause * (1 << std::min(caller.failures - kMaxFailures, kMaxDoublings));
  caller.pause_is_news = certain;
}

std::optional<std::pair<CallerId, FrameId>> Dispatcher::answer(Time now, ServerId id, CallId call,
                                                               Duration held) {
  const auto found = calls_.find(call);
  if (found == calls_.end() || found->second.server != id) return std::nullopt;
  const Call done = found->second;
  if (!done.sent) return std::nullopt;
  erase_call(call);
  servers_.at(id).answer(now, *done.sent, held);
  const auto owner = callers_.find(done.caller);
  if (owner == callers_.end()) return std::nullopt;
  // Even an answer that comes too late shows that its frames do no harm.
  Caller& caller = owner->second;
  if (!done.frame || done.sent >= caller.failed_at) {
    caller.failures = 0;
    caller.paused_until = {};
    caller.pause_is_news.reset();
  }
  if (!done.frame) return std::nullopt;
  caller.frames.erase(*done.frame);
  return std::pair(done.caller, *done.frame);
}

void Dispatcher::erase_call(CallId id) {
  --servers_.at(calls_.at(id).server).calls;
  calls_.erase(id);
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
  erase_call(call);
}

void Dispatcher::cancel_booking(Caller& caller) {
  if (const std::optional<CallId> booked = std::exchange(caller.booked, std::nullopt))
    withdraw(*booked);
}

void Dispatcher::arrive(Time now, CallerId id, FrameId frame) {
  Caller& caller = callers_[id];
  caller.frames[frame].arrived = caller.last_arrival = now;
  caller.moves = 0;
  const bool shares = caller.booked && servers_.at(calls_.at(*caller.booked).server).shared();
  caller.lead.arrive(now, caller.stream.camera_period, shares);
}

// `ready` is when the frame is with the caller.
std::optional<Dispatcher::Offer> Dispatcher::best_offer(Time now, Time ready, const Caller& caller,
                                                        bool for_frame) const {
  const auto offer_of = [&](ServerId id, const Server& server, Time turn) {
    const Time start = std::max(ready + server.overhead(), turn);
    return Offer{id, start, for_frame && server.is_rested(now) ? ready : start + server.cost()};
  };
  const std::size_t max_calls = kMaxCallsAtServer / (caller.stream.paced ? 1 : 2);
  std::optional<Offer> best;
  Time best_free;
  for (const auto& [id, server] : servers_) {
    if (!server.is_sound(now) || server.calls >= max_calls) continue;
    // Of equal ones, that which is free first is the least likely to be wanted by others.
    Time free = server.free();
    // A heavier camera overtakes others where its last turn has kept it a place.
    const Time soon = now + server.cost();
    if (!for_frame && caller.stream.weight > 1 && caller.last_turn &&
        caller.last_turn->server == id && free > soon)
      free = soon + scale(free - soon, 1 / caller.stream.weight);
    const Offer offer = offer_of(id, server, free);
    if (best && std::tie(offer.finish, free) >= std::tie(best->finish, best_free)) continue;
    best = offer;
    best_free = free;
  }
  if (!caller.booked) return best;
  const Call& call = calls_.at(*caller.booked);
  const Server& server = servers_.at(call.server);
  if (!server.is_sound(now)) return best;
  if (call.on_trial && call.told) return offer_of(call.server, server, call.start);
  const Offer kept = offer_of(call.server, server, call.on_trial ? server.free() : call.start);
  // Many would leave a line for the same better one, so each move must gain twice the last.
  const Duration margin =
      bounded(std::max(server.cost(), server.each()),
              for_frame ? kSwitchShare : std::ldexp(1, std::min(caller.moves, kMaxDoublings)));
  return !best || best->server == kept.server || kept.finish <= best->finish + margin ? kept : best;
}

bool Dispatcher::move_booking(CallerId id, Caller& caller, const Offer& offer) {
  if (caller.booked && calls_.at(*caller.booked).server == offer.server) return false;
  caller.moves += caller.booked ? 1 : 0;
  cancel_booking(caller);
  caller.booked = next_call_;
  calls_[next_call_++] = {
      .caller = id, .server = offer.server, .start = offer.start, .on_trial = caller.on_trial()};
  ++servers_.at(offer.server).calls;
  return true;
}

// A file waits at several servers at once, and would otherwise have its share of each.
double Dispatcher::weight_of(const Caller& caller) const {
  if (caller.stream.paced) return caller.stream.weight;
  return caller.stream.weight / static_cast<double>(std::min(servers_.size(), window()));
}

void Dispatcher::send(Time now, CallId id, const Caller& caller, bool is_new) {
  Call& call = calls_.at(id);
  call.asked = now;
  Server& server = servers_.at(call.server);
  server.book(now, is_new);
  orders_.emplace_back(call.server,
                       Booking{.call = id,
                               .caller = call.on_trial ? kOnTrial : call.caller,
                               // A trial keeps others waiting, so it goes first.
                               .weight = call.on_trial ? kMostWeight : weight_of(caller),
                               .ready_in = bounded(call.ready - now + server.frame_lag(), 1),
                               .firm = call.frame.has_value(),
                               .paced = caller.stream.paced});
}

void Dispatcher::review_call(Time now, Caller& caller, Frame& frame, Call& call,
                             Progress& progress) {
  Server& server = servers_.at(call.server);
  const Duration patience = server.cost() > 0ns ? kRetryPatience : kLoadingPatience;
  const Time limit = call.deadline + (caller.stream.paced ? 0ns : patience);
  if (now >= call.deadline) server.miss();
  if (now < limit) {
    review_at(progress, now < call.deadline ? call.deadline : limit);
  } else if (best_offer(now, now, caller, false)) {
    note_failure(now, caller, frame, call, now + kRetryPatience);
    call.frame.reset();
    frame.call.reset();
    frame.lost = true;
  }
}

void Dispatcher::review_frames(Time now, Caller& caller, Progress& progress) {
  const bool paced = caller.stream.paced;
  for (auto each = caller.frames.begin(); each != caller.frames.end();) {
    const auto own = each++;
    Frame& frame = own->second;
    if (frame.call) review_call(now, caller, frame, calls_.at(*frame.call), progress);
    if (frame.call) continue;
    const bool is_old = each != caller.frames.end() || now - frame.arrived >= kLongestUnserved;
    if (paced && (frame.lost || is_old)) {
      progress.dropped.push_back(own->first);
      caller.frames.erase(own);
    } else if (frame.failures >= kMaxFailures) {
      progress.refused.push_back(own->first);
      caller.frames.erase(own);
    } else if (paced) {
      review_at(progress, frame.arrived + kLongestUnserved);
    }
  }
}

void Dispatcher::assign(Time now, CallerId id, Caller& caller, Progress& progress) {
  for (auto& [number, frame] : caller.frames) {
    if (frame.call) continue;
    const std::optional<Offer> offer = best_offer(now, now, caller, true);
    if (!offer) break;
    if (caller.on_trial()) {
      const Call* booked = caller.booked ? &calls_.at(*caller.booked) : nullptr;
      if (booked == nullptr || !booked->told || booked->server != offer->server) break;
    }
    const bool is_new = move_booking(id, caller, *offer);
    const CallId call_id = std::exchange(caller.booked, std::nullopt).value_or(0);
    Call& call = calls_.at(call_id);
    const Server& server = servers_.at(call.server);
    // A turn that the frame has not had to wait for says only how soon the servers could go on.
    const bool has_waited = call.start > call.ready + server.overhead() + GateLead::kJitter;
    const Duration least = least_period();
    const std::optional<Offer> last = std::exchange(caller.last_turn, offer);
    caller.cycle.add(last && has_waited && server.shared()
                         ? ServerView::sane(offer->start - last->start)
                         : least);
    caller.evenly = std::clamp(caller.evenly, now, now + least) + least;
    call.start = offer->start;
    call.frame = number;
    call.number = caller.sent++;
    call.sent = call.ready = now;
    call.deadline = deadline_of(call);
    frame.call = call_id;

    send(now, call_id, caller, is_new);
    progress.assignments.push_back({number, call_id, call.server});
    review_at(progress, call.deadline);
  }
}

void Dispatcher::book_next(Time now, CallerId id, Caller& caller, Progress& progress) {
  const Stream& stream = caller.stream;
  const bool on_trial = caller.on_trial();
  // A camera on trial has one frame on its way at a time.
  const auto is_in_the_way = [&](const Frame& frame) { return frame.call.has_value() == on_trial; };
  if (stream.paced ? std::ranges::any_of(caller.frames | std::views::values, is_in_the_way)
                   : !on_trial) {
    cancel_booking(caller);
    return;
  }
  const Time earliest = on_trial ? now : std::max(now, caller.last_arrival + stream.period);
  const std::optional<Offer> offer = best_offer(now, earliest, caller, false);
  if (!offer) return;
  const Server& server = servers_.at(offer->server);
  const Time ready = std::max(earliest, stream.taken - server.cost() - server.overhead());
  const bool is_new = move_booking(id, caller, *offer);
  Call& call = calls_.at(caller.booked.value_or(0));
  const bool polls = on_trial && !call.told;
  if (is_new || abs(std::max(call.ready, now) - ready) > GateLead::kJitter ||
      (polls && now >= call.asked + kTrialPoll)) {
    call.ready = ready;
    send(now, caller.booked.value_or(0), caller, is_new);
  }
  if (polls) review_at(progress, call.asked + kTrialPoll);
}

Dispatcher::Progress Dispatcher::step(Time now, CallerId id, const Stream& stream) {
  Caller& caller = callers_[id];
  caller.stream = stream;
  Progress progress;
  review_frames(now, caller, progress);
  if (caller.booked && calls_.at(*caller.booked).on_trial != caller.on_trial())
    cancel_booking(caller);
  if (caller.pause_is_news && *caller.pause_is_news <= now) {
    progress.pauses = true;
    caller.pause_is_news.reset();
  }
  if (now < caller.paused_until) {
    cancel_booking(caller);
    review_at(progress, caller.pause_is_news.value_or(caller.paused_until));
  } else {
    assign(now, id, caller, progress);
    book_next(now, id, caller, progress);
  }

  const auto is_stuck = [&](const Frame& frame) {
    return !frame.call || calls_.at(*frame.call).deadline <= now;
  };
  const bool has_turn =
      caller.booked && servers_.at(calls_.at(*caller.booked).server).is_sound(now);
  if ((stream.paced && !has_turn) ||
      std::ranges::any_of(caller.frames | std::views::values, is_stuck)) {
    stalled_.insert(id);
  } else {
    stalled_.erase(id);
  }
  return progress;
}

// The time between frames for a caller that has all servers to itself.
Duration Dispatcher::least_period() const {
  double rate = 0;
  for (const Server& each : servers_ | std::views::values)
    rate += 1 / to_seconds(std::max<Duration>(each.each(), 1us));
  return bounded(1s, 1 / rate);
}

// With a batch at work and one waiting, and those on the link, no server idles.
std::size_t Dispatcher::window() const {
  double fastest = to_seconds(kLongestDuration);
  for (const Server& each : servers_ | std::views::values) {
    if (each.cost() > 0ns) fastest = std::min(fastest, to_seconds(each.cost()));
  }
  double slowest = 0;
  for (const Server& each : servers_ | std::views::values) {
    if (const double cost = to_seconds(each.cost()); cost <= kMaxCostRatio * fastest)
      slowest = std::max(slowest, cost);
  }
  double frames = 0;
  for (const Server& each : servers_ | std::views::values) {
    const double cost = to_seconds(each.cost());
    frames += each.room() *
              (cost > 0 ? 1 + std::round((slowest + to_seconds(each.overhead())) / cost) : 2);
  }
  return static_cast<std::size_t>(std::clamp<double>(frames, 2, kMaxCallsOfCaller));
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
    if (const auto offer = best_offer(now, now, caller, true)) wish.delay = offer->finish - now;
  } else if (call != nullptr && (call->told || !call->on_trial) &&
             servers_.at(call->server).is_sound(now)) {
    const Server& server = servers_.at(call->server);
    const std::optional<Time> guess = call->told ? std::nullopt : caller.turns.guess(caller.sent);
    const Time turn = std::max(call->start, guess.value_or(call->start)) - server.overhead();
    // A turn that waits for the camera's next frame must not make the gate pass that over.
    const Duration period = caller.stream.camera_period;
    const bool is_next = turn <= caller.last_arrival + period + GateLead::kJitter;
    wish.wanted =
        std::max(turn, call->ready) - std::max(caller.lead.value(), is_next ? period / 2 : 0ns);
    // Several servers would take frames in bursts, and a gate plans for an even pace.
    if (!server.shared() && wish.period < server.cost() - server.cost() / 4)
      wish.wanted = std::max(wish.wanted, caller.evenly);
    wish.delay = server.cost() + server.overhead();
  }
  caller.lead.ask(now, wish.wanted, caller.stream.camera_period);
  return wish;
}

}  // namespace jit::service

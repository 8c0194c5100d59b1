// SPDX-License-Identifier: LGPL-2.1-or-later

// Servers that fail, frames that make them, and peers that send nonsense.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <limits>
#include <random>

#include "gst/core/service/dispatcher.hpp"
#include "gst/core/service/rota.hpp"
#include "tests/core/service_simulation.hpp"

namespace jit::test::farm {
namespace {

Outcome without_faults(const Model& model) {
  Outcome outcome = simulate(model);
  EXPECT_EQ(outcome.faults, std::vector<std::string>());
  return outcome;
}

auto poisoned(const Outcome& outcome) {
  return std::ranges::count_if(outcome.servers, &Outcome::Server::poisoned);
}

enum class Mishap : std::uint8_t { kDies, kFreezes, kHangs };
constexpr std::array kMishaps{Mishap::kDies, Mishap::kFreezes, Mishap::kHangs};

// The first server is out of order from the 5th second, and until the 15th unless it dies.
Model with(Mishap mishap, Model model) {
  ServerModel& server = model.servers[0];
  if (mishap == Mishap::kDies) server.life.until = 5;
  if (mishap == Mishap::kFreezes) server.frozen = {5, 15};
  if (mishap == Mishap::kHangs) server.hung = {5, 15};
  model.seconds = 20;
  return model;
}

TEST(Failure, ACameraLosesOnlyTheFramesThatWereWithTheServer) {
  for (const Mishap mishap : kMishaps) {
    for (const std::size_t processes : {1, 6}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(mishap) << " in " << processes);
      const Outcome outcome = without_faults(with(mishap, farm_of(6, 3, {costing(60)}, processes)));
      for (const Outcome::Caller& each : outcome.callers) {
        EXPECT_LE(each.dropped, each.stranded);
        EXPECT_LE(each.dropped, 4U);
        EXPECT_EQ(each.pauses, 0U);
      }
      const Outcome::Figures during = outcome.of({}, Span{7, 10});
      EXPECT_GE(during.fps, 0.95 * 2000 / 60);
      EXPECT_LE(during.mean_ms, 85);
      EXPECT_GE(during.evenness, 0.85);
      const Outcome::Figures after = outcome.of({}, Span{16, 20});
      EXPECT_GE(after.fps, 0.95 * (mishap == Mishap::kDies ? 2000 : 3000) / 60);
      EXPECT_LE(after.mean_ms, 85);
    }
  }
}

TEST(Failure, AFileLosesNothing) {
  for (const Mishap mishap : kMishaps) {
    Model model = with(mishap, farm_of(2, 3, {costing(60, 4), 4}, 2));
    for (CallerModel& each : model.callers) each.fps = 0;
    const Outcome outcome = without_faults(model);
    for (const Outcome::Caller& each : outcome.callers)
      EXPECT_EQ(each.results.size(), each.arrived);
    EXPECT_GE(outcome.of({}, Span{13, 15}).fps, 0.9 * 8000 / 76) << static_cast<int>(mishap);
  }
}

TEST(Failure, TheOnlyServerIsWaitedFor) {
  for (const Mishap mishap : {Mishap::kFreezes, Mishap::kHangs}) {
    Model model = with(mishap, farm_of(4, 1, {costing(40)}, 2));
    model.callers[0].fps = 0;
    const Outcome outcome = without_faults(model);
    EXPECT_EQ(outcome.callers[0].results.size(), outcome.callers[0].arrived);
    for (const std::size_t i : {1, 2, 3}) {
      EXPECT_LE(outcome.callers[i].most_held, 5U);
      EXPECT_LE(outcome.of(i, Span{17, 20}).mean_ms, 65);
      EXPECT_GE(outcome.of(i, Span{17, 20}).fps, 5.5);
    }
  }
}

TEST(Failure, WithNoServerNothingPilesUp) {
  Model model = farm_of(3, 1, {.cost = costing(40), .life = {60}});
  model.callers[0].fps = 0;
  model.seconds = 70;
  const Outcome outcome = without_faults(model);
  for (const Outcome::Caller& each : outcome.callers) EXPECT_LE(each.most_held, 5U);
  EXPECT_EQ(outcome.callers[0].results.size(), outcome.callers[0].arrived);
  EXPECT_LE(outcome.callers[1].dropped, 20U);
  EXPECT_LE(outcome.of(1, Span{61, 70}).mean_ms, 65);
}

TEST(Failure, ServersThatLoadOrSlowDownBlameNobody) {
  const BatchCost loads = [](std::size_t, double second) { return second < 1 ? 8000.0 : 60.0; };
  const BatchCost slows = [](std::size_t, double second) { return second < 5 ? 60.0 : 1500.0; };
  for (const BatchCost& cost : {loads, slows}) {
    Model model = farm_of(4, 3, {cost}, 2);
    model.callers[0].fps = 0;
    model.seconds = 40;
    const Outcome outcome = without_faults(model);
    for (const Outcome::Caller& each : outcome.callers) {
      EXPECT_EQ(each.pauses, 0U);
      EXPECT_TRUE(each.refused.empty());
    }
    EXPECT_GE(outcome.of({}, Span{20, 40}).fps, 0.85 * 3000 / cost(1, 20));
  }
}

TEST(Poison, AFrameOfAFileTakesDownTwoServersAndOnlyItIsRefused) {
  for (const bool hangs : {false, true}) {
    for (const std::size_t processes : {1, 4}) {
      Model model = farm_of(4, 4, {costing(90, 6), 4}, processes);
      for (CallerModel& each : model.callers) each.fps = 0;
      model.callers[0].poison = {50, 51};
      model.poison_hangs = hangs;
      model.seconds = 8;
      const Outcome outcome = without_faults(model);
      EXPECT_EQ(poisoned(outcome), 2);
      EXPECT_EQ(outcome.callers[0].refused, std::vector<std::uint64_t>{50});
      for (const Outcome::Caller& each : outcome.callers)
        EXPECT_EQ(each.answered + (&each == outcome.callers.data() ? 1 : 0), each.arrived);
    }
  }
}

TEST(Poison, AFrameOfACameraTakesDownOneServer) {
  Model model = farm_of(6, 3, {costing(30, 2), 8}, 6);
  model.callers[0].poison = {50, 51};
  model.seconds = 20;
  const Outcome outcome = without_faults(model);
  EXPECT_EQ(poisoned(outcome), 1);
  for (const Outcome::Caller& each : outcome.callers) EXPECT_EQ(each.pauses, 0U);
  EXPECT_GE(outcome.of().evenness, 0.85);
}

// A turn lasts over two of its periods, so it may have three frames on their way before the first
// failure is known. One more is its trial.
TEST(Poison, ACameraWhoseFramesAllDoHarmPausesAlone) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    for (const std::size_t processes : {1, 8}) {
      Model model = farm_of(8, 5, {costing(60, 4), 8}, processes);
      model.callers[0].poison = {30};
      model.seconds = 8;
      model.seed = seed;
      const Outcome outcome = without_faults(model);
      EXPECT_LE(poisoned(outcome), 3 + 1);
      for (std::size_t i = 0; i < 8; ++i) EXPECT_EQ(outcome.callers[i].pauses, i == 0 ? 1U : 0U);
    }
  }
}

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  template <class T>
  T one_of(std::initializer_list<T> values) {
    return *(values.begin() + below(values.size()));
  }
  Span span(double seconds) {
    const double from = std::uniform_real_distribution(0.0, seconds)(random_);
    return {from, from + one_of({0.1, 0.5, 2.0, 8.0})};
  }
  Duration wild() {
    return one_of<Duration>(
        {Duration::min(), -1s, 0ns, 1ns, 5ms, 40ms, 2s, 1000h, Duration::max()});
  }

 private:
  std::mt19937_64 random_;
};

constexpr std::uint64_t kFarms = 60;

Model random_farm(std::uint64_t seed) {
  Dice dice(seed);
  Model model{.callers = {}, .servers = {}, .seconds = 6, .seed = seed};
  model.link_ms = dice.one_of({0.0, 0.2, 5.0, 60.0});
  model.frame_ms = dice.one_of({0.0, 0.5, 15.0});
  model.poison_hangs = dice.below(4) == 0;
  for (std::size_t count = 1 + dice.below(4); count > 0; --count) {
    ServerModel& server = model.servers.emplace_back();
    server.cost = costing(dice.one_of({0.0, 20.0, 60.0, 400.0}), dice.one_of({5.0, 30.0}));
    server.max = dice.one_of({1, 1, 4, 32});
    server.lanes = dice.one_of({1, 1, 3});
    server.jitter = dice.one_of({0.0, 0.1, 0.6});
    if (dice.below(4) == 0) server.life = dice.span(3);
    if (dice.below(4) == 0) server.frozen = dice.span(model.seconds);
    if (dice.below(4) == 0) server.hung = dice.span(model.seconds);
  }
  const std::size_t processes = 1 + dice.below(4);
  for (std::size_t count = 1 + dice.below(8); count > 0; --count) {
    CallerModel& caller = model.callers.emplace_back();
    caller.fps = dice.one_of({0.0, 1.0, 10.0, 30.0, 30.0, 60.0});
    caller.weight = dice.one_of({0.1, 1.0, 1.0, 4.0});
    caller.process = dice.below(processes);
    if (caller.fps > 0) caller.before_ms = dice.one_of({0.0, 0.0, 20.0, 150.0});
    if (caller.fps > 0) caller.behind_ms = dice.one_of({0.0, 0.0, 20.0, 150.0});
    if (dice.below(4) == 0) caller.silent = dice.span(model.seconds);
    if (dice.below(12) == 0) caller.poison = {10, dice.one_of({11.0, kNever})};
  }
  return model;
}

TEST(Random, FarmsKeepTheInvariants) {
  for (std::uint64_t seed = 1; seed <= kFarms; ++seed) {
    SCOPED_TRACE(seed);
    const Model model = random_farm(seed);
    const Outcome outcome = without_faults(model);
    for (std::size_t i = 0; i < model.callers.size(); ++i) {
      const Outcome::Caller& caller = outcome.callers[i];
      EXPECT_LE(caller.most_held, service::kMaxCallsOfCaller);
      EXPECT_EQ(model.callers[i].fps == 0 ? caller.dropped : caller.refused.size(), 0U);
    }
  }
}

// Overflows are for the undefined-behaviour sanitizer to find.
TEST(Untrusted, NoTimetableOrAnswerUpsetsADispatcher) {
  using namespace service;
  Dice dice(1);
  Dispatcher dispatcher;
  Time now(1h);
  FrameId frames = 0;
  CallId newest = 0;
  std::size_t assigned = 0;
  for (int round = 0; round < 10'000; ++round) {
    now += dice.one_of<Duration>({0ns, 1ms, 30ms, 2s});
    const ServerId server = dice.below(3);
    const CallerId caller = dice.below(4);
    const CallId call = newest - dice.below(6);
    const std::size_t action = dice.below(40);
    if (action == 0) dispatcher.remove_server(now, server, dice.below(2) == 0);
    if (action == 1) dispatcher.remove_caller(caller);
    if (action % 4 == 2) dispatcher.arrive(now, caller, frames++);
    dispatcher.answer(now, server, call, dice.wild());
    dispatcher.hear(now, server,
                    {dice.one_of<std::uint64_t>({0, 3, UINT64_MAX, UINT64_MAX}),
                     dice.wild(),
                     dice.wild(),
                     dice.wild(),
                     dice.one_of<std::uint32_t>({0, 1, UINT32_MAX}),
                     dice.below(2) == 0,
                     {{call + 1, dice.wild()}, {call + 2, dice.wild()}}});
    const Dispatcher::Progress progress = dispatcher.step(now, caller, {1, caller > 0, 33ms});
    assigned += progress.assignments.size();
    ASSERT_GT(progress.review.value_or(Time::max()), now);
    const Wish wish = dispatcher.wish(now, caller);
    ASSERT_LT(abs(wish.wanted - now), 24h);
    ASSERT_GE(std::min(wish.period, wish.delay), 0ns);
    ASSERT_LE(dispatcher.window(), kMaxCallsOfCaller);
    for (const auto& [id, order] : dispatcher.take_orders()) {
      if (const auto* booking = std::get_if<Booking>(&order))
        newest = std::max(newest, booking->call);
    }
  }
  EXPECT_GT(assigned, 500U);
}

TEST(Untrusted, NoBookingUpsetsARota) {
  using namespace service;
  Dice dice(1);
  Rota rota(2);
  for (const ClientId client : {0, 1}) rota.add_client(client);
  Time now(1h);
  std::size_t served = 0;
  for (int round = 0; round < 4000; ++round) {
    now += dice.one_of<Duration>({0ns, 1ms, 30ms, 2s});
    const Rota::Key key{dice.below(2), dice.below(20)};
    rota.book(
        now, key.client,
        {key.call, dice.one_of<CallerId>({0, 1, 2, kOnTrial}),
         dice.one_of({-1.0, 0.0, 1.0, 1e300, kNever, std::numeric_limits<double>::quiet_NaN()}),
         dice.wild(), dice.below(2) == 0, dice.below(2) == 0});
    rota.arrive(now, {dice.below(2), dice.below(20)});
    if (dice.below(4) == 0) rota.cancel({dice.below(2), dice.below(20)});
    served += rota.take(now, dice.below(2), dice.one_of({0, 1, 8, 100'000})).calls.size();
    const Rota::News news = rota.plan(now);
    ASSERT_GT(news.review.value_or(Time::max()), now);
    for (const auto& [client, table] : news.timetables) {
      ASSERT_GE(std::min({table.free_in, table.each, table.cost}), 0ns);
      for (const Timetable::Turn& turn : table.turns) ASSERT_GE(turn.start_in, 0ns);
    }
  }
  EXPECT_GT(served, 500U);
  rota.remove_client(0);
  EXPECT_EQ(rota.calls_of(0), 0U);
}

TEST(Untrusted, ThousandsOfBookingsWithNoFramesHoldNobodyUp) {
  using namespace service;
  for (const CallId callers : {1, 4096}) {
    Rota rota(1);
    for (const ClientId client : {0, 1}) rota.add_client(client);
    const Time now(1h);
    for (CallId call = 0; call < 4096; ++call)
      rota.book(now, 0, {call, call % callers, 1, {}, false, true});
    EXPECT_EQ(rota.plan(now).timetables.at(0).second.turns.size(), 4096U);
    rota.book(now, 1, {.firm = true});
    rota.arrive(now, {1, 0});
    EXPECT_EQ(rota.take(now, 0, 8).calls, std::vector{(Rota::Key{1, 0})});
  }
}

}  // namespace
}  // namespace jit::test::farm

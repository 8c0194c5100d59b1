// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/scheduler.hpp"

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <random>

namespace jit {
namespace {

using Task = Scheduler::Task;

class Scheduling : public testing::Test {
 protected:
  // A task that another one feeds, at that depth.
  Task& inner(std::uint32_t input, std::uint32_t output, int depth = 1) {
    Task& task = tasks.emplace_back();
    task.payer = upstream;
    task.depth = depth;
    scheduler.update(task, {Next::kData, input, output}, time);
    return task;
  }
  Task& entry(Next next = Next::kData) {
    Task& task = tasks.emplace_back();
    scheduler.update(task, {next, 1}, time);
    return task;
  }
  Task* run_one(Duration work = 10ms, const Load& after = {}) {
    scheduler.review(time);
    Task* task = scheduler.take(time);
    if (task == nullptr) return nullptr;
    time += work;
    scheduler.finish(*task, 1, time);
    scheduler.update(*task, after, time);
    return task;
  }

  Scheduler scheduler;
  Time time{1000s};
  std::shared_ptr<Account> upstream = std::make_shared<Account>();
  std::deque<Task> tasks;
};

TEST(Priority, IsThePapers) {
  EXPECT_DOUBLE_EQ(priority(0, 0), 1);
  EXPECT_DOUBLE_EQ(priority(7, 0), 1);
  EXPECT_DOUBLE_EQ(priority(0, 1), 1.0 / 4);
  EXPECT_DOUBLE_EQ(priority(3, 2), 4.0 / 18);
}

TEST_F(Scheduling, TakesTasksByPriorityWhateverTheirOrderOfArrival) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must be repeatable.
  for (int i = 0; i < 200; ++i) inner(1 + random() % 9, random() % 9);
  double last = 1;
  for (int i = 0; i < 200; ++i) {
    Task& task = *scheduler.take(time);
    const double its = priority(task.load.input, task.load.output);
    EXPECT_LE(its, last);
    last = its;
    scheduler.finish(task, 1, time);
  }
  EXPECT_LT(last, 0.05);
}

TEST_F(Scheduling, PriorityFollowsTheMessages) {
  Task& first = inner(1, 1);
  const Task& second = inner(1, 2);
  scheduler.update(first, {Next::kData, 1, 3}, time);
  EXPECT_EQ(run_one(), &second);
}

TEST_F(Scheduling, FinishesFramesBeforeItStartsOthersUnlessItIsFifo) {
  for (const Order order : {Order::kPriority, Order::kFifo}) {
    scheduler.set_order(order);
    std::array<Task*, 3> expected{&entry(), &inner(1, 0, 1), &inner(1, 0, 2)};
    if (order == Order::kPriority) std::ranges::reverse(expected);
    for (const Task* task : expected) EXPECT_EQ(run_one(), task);
  }
}

TEST_F(Scheduling, OnlyEventsRunWithoutRoomInTheOutput) {
  Task& task = inner(1, 0);
  scheduler.update(task, {Next::kData, 1, 200, true}, time);
  EXPECT_EQ(run_one(), nullptr);
  scheduler.update(task, {Next::kEvent, 1, 200, true}, time);
  EXPECT_EQ(run_one(), &task);
}

TEST_F(Scheduling, OutrankedTaskIsNotStarved) {
  const Task& outranked = inner(1, 50);
  entry();
  const Time began = time;
  while (run_one(10ms, {Next::kData}) != &outranked) ASSERT_LT(time - began, 1s);
  EXPECT_EQ(time - began, Scheduler::kMaxOutranked + 10ms);
}

TEST_F(Scheduling, FresherFrameGoesFirstButNoCameraIsPassedOverForLong) {
  std::array<int, 4> turns{};
  for (std::size_t i = 0; i < turns.size(); ++i) entry(Next::kOffer);
  for (int i = 0; i < 400; ++i) {
    // The last camera's frame is always the freshest.
    for (std::size_t n = 0; n < turns.size(); ++n)
      scheduler.update(tasks[n], {.next = Next::kOffer, .captured = time + 1ms * n}, time);
    const Task* chosen = run_one(10ms, {Next::kOffer});
    if (i >= 40 && i % 4 == 0) {
      EXPECT_EQ(chosen, &tasks.back());
    }
    for (std::size_t n = 0; n < turns.size(); ++n) turns.at(n) += chosen == &tasks[n] ? 1 : 0;
  }
  for (const int count : turns) EXPECT_EQ(count, 100);
}

TEST_F(Scheduling, NewcomerHasSavedNothingUp) {
  const Task& old = entry();
  for (int i = 0; i < 1000; ++i) run_one(10ms, {Next::kData});
  entry();
  int turns = 0;
  for (int i = 0; i < 20; ++i) turns += run_one(10ms, {Next::kData}) == &old ? 1 : 0;
  EXPECT_GE(turns, 8);
}

TEST_F(Scheduling, WaitingTaskGivesUpItsPlaceUntilItsTime) {
  Task& sink = entry();
  entry();
  ASSERT_EQ(scheduler.take(time), &sink);
  EXPECT_EQ(scheduler.take(time), nullptr);
  Scheduler::step_aside(sink, time, time + 30ms);
  EXPECT_NE(run_one(40ms, {Next::kData}), nullptr);
  EXPECT_EQ(run_one(), nullptr);
}

TEST_F(Scheduling, PatienceIsAMultipleOfTheCostAndDoesNotGrowWithDeadlocks) {
  Task& task = entry();
  for (int i = 0; i < 5; ++i) run_one(100ms, {Next::kData});
  for (int round = 0; round < 5; ++round) {
    ASSERT_EQ(scheduler.take(time), &task);
    EXPECT_EQ(scheduler.next_review(), time + 800ms);
    scheduler.review(time + 799ms);
    EXPECT_EQ(scheduler.free_places(), 0);
    scheduler.review(time + 800ms);
    EXPECT_EQ(scheduler.free_places(), 1);
    time += 900ms;
    scheduler.finish(task, 1, time);
    scheduler.update(task, {Next::kData}, time);
  }
}

TEST_F(Scheduling, IntakeIsLimitedByTheWorkOfTheWholePath) {
  const auto intake_of = [this](int stages, Duration each) {
    const Task& first = entry();
    upstream = first.own;
    for (int item = 0; item < 2; ++item) {
      EXPECT_EQ(run_one(each, {Next::kData, 1}), &first);
      for (int depth = 1; depth < stages; ++depth) {
        inner(1, 0, depth);
        run_one(each);
      }
    }
    EXPECT_EQ(run_one(each), &first);
    return first.max_items();
  };
  EXPECT_EQ(intake_of(10, 8us), 63);
  EXPECT_EQ(intake_of(10, 800us), 1);
}

}  // namespace
}  // namespace jit

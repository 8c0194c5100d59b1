// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "gst/core/sched/task.hpp"

namespace jit {

enum class Order : std::uint8_t {
  kPriority,
  kFifo,  ///< By the time of becoming ready. The benchmarks compare the two.
};

/// The tasks that could start, and which of them goes first.
///
/// The highest priority goes first. Among equals it is the task furthest from its entry, and among
/// entries the stream that has had the least for its weight: start-time fair queuing.
class ReadyQueue {
 public:
  /// The part of a task that the queue knows.
  class Member {
   public:
    Load load;
    std::shared_ptr<Account> own = std::make_shared<Account>();
    /// The account of the task's feeder, if the same scheduler runs both.
    std::shared_ptr<Account> payer = own;
    int depth = 0;  ///< The tasks upstream as far as the entry, counting the entry.

    [[nodiscard]] bool enters() const { return payer == own && load.next != Next::kEvent; }
    [[nodiscard]] bool queued() const { return ready_since_.has_value(); }

   private:
    friend ReadyQueue;
    std::optional<Time> ready_since_;
  };

  /// A task gets the highest priority once it has waited this long. Cameras that keep a pool busy
  /// would otherwise starve a task whose output nobody is taking.
  static constexpr Duration kMaxOutranked = 200ms;

  void set_order(Order order) { order_ = order; }
  /// Scales what the stream has had in advance to the new weight.
  void set_weight(Account& account, double weight) const;

  /// Adds the member, unless it is queued already.
  void put(Member& member, Time now);
  void remove(Member& member);
  /// Null if the queue is empty.
  [[nodiscard]] Member* first(Time now) const;
  /// Removes a member that starts.
  void take(Member& member, Time now);

  [[nodiscard]] std::size_t size() const { return members_.size(); }

 private:
  static double rank(const Member& member, Time now);
  [[nodiscard]] Member& most_deserving(Time now) const;

  Order order_ = Order::kPriority;
  std::vector<Member*> members_;  ///< In the order in which they became ready.
  /// How far the entries have been served, and the step by which that has last moved.
  double served_ = 0;
  double step_ = 0;
};

}  // namespace jit

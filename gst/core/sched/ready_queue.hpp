// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "gst/core/sched/task.hpp"

namespace jit {

enum class Order : std::uint8_t {
  kPriority,
  kFifo,  ///< By the time of becoming ready. It is here for comparison.
};

/// A pool's central queue of ready tasks. Every operation takes logarithmic time.
///
/// The highest priority goes first. Among equals it is the task furthest into the pool, and among
/// entries the stream that has had the least for its weight: start-time fair queuing.
class ReadyQueue {
  struct Key {
    double rank = 0;  ///< The negated priority.
    bool enters = false;
    double served = 0;
    int height = 0;  ///< The negated depth.
    std::uint64_t ticket = 0;

    auto operator<=>(const Key&) const = default;
  };

 public:
  /// The part of a task that the queue knows.
  class Member {
   public:
    Load load;
    std::shared_ptr<Account> own = std::make_shared<Account>();
    /// That of the task that feeds it, if that one is in the pool too.
    std::shared_ptr<Account> payer = own;
    int depth = 0;  ///< The tasks between the entry and itself, counting the entry.

    [[nodiscard]] bool enters() const { return payer == own && load.next != Next::kEvent; }
    [[nodiscard]] bool queued() const { return place_.has_value(); }

   private:
    friend ReadyQueue;

    std::optional<std::map<Key, Member*>::iterator> place_;
    std::optional<std::list<Member*>::iterator> outranked_;
    Time outranked_since_;
    bool overdue_ = false;
  };

  /// A task of less than the highest priority is given that once it has waited this long. Cameras
  /// that keep a pool busy would otherwise starve a task whose output nobody is taking.
  static constexpr Duration kLongestOutranked = 200ms;

  /// Only while it is empty.
  void set_order(Order order) { order_ = order; }

  /// Adds it, or moves it to where its load now puts it.
  void put(Member& member, Time now);
  void remove(Member& member);
  /// What its stream has had in advance is reckoned anew.
  void set_weight(Member& member, double weight, Time now);
  /// It must not be empty.
  Member& take(Time now);

  [[nodiscard]] std::size_t size() const { return members_.size(); }

 private:
  Member& freshest_of_first();

  Order order_ = Order::kPriority;
  std::map<Key, Member*> members_;
  std::list<Member*> outranked_;
  std::uint64_t tickets_ = 0;
  /// How far the entries have been served, and the step by which that has last moved.
  double served_ = 0;
  double step_ = 0;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/ready_queue.hpp"

#include <algorithm>
#include <tuple>

namespace jit {
namespace {

// A fresher frame goes before that of the most deserving stream, unless its own stream is ahead by
// over this share of a frame. Since that is less than 1, no camera misses a round.
constexpr double kFreshShare = 0.5;

}  // namespace

void ReadyQueue::set_weight(Account& account, double weight) const {
  if (account.served > served_)
    account.served = served_ + (account.served - served_) * account.weight / weight;
  account.weight = weight;
}

void ReadyQueue::put(Member& member, Time now) {
  // A stream saves nothing up while it is idle, beyond the gap between two of its frames.
  Account& account = *member.own;
  account.served = std::max(account.served, served_ - std::max(step_, account.frame_charge()));
  if (member.queued()) return;
  member.ready_since_ = now;
  members_.push_back(&member);
}

void ReadyQueue::remove(Member& member) {
  if (member.queued()) std::erase(members_, &member);
  member.ready_since_.reset();
}

ReadyQueue::Member* ReadyQueue::first(Time now) const {
  if (members_.empty()) return nullptr;
  if (order_ == Order::kFifo) return members_.front();
  const auto offers = [](const Member* each) {
    return each->enters() && each->load.next == Next::kOffer;
  };
  Member* best = &most_deserving(now);
  if (!offers(best)) return best;
  const double min_rank = rank(*best, now);
  const double max_served = best->own->served + kFreshShare * best->own->frame_charge();
  for (Member* rival : members_) {
    if (offers(rival) && rival->load.captured > best->load.captured &&
        rival->own->served <= max_served && rank(*rival, now) >= min_rank)
      best = rival;
  }
  return best;
}

void ReadyQueue::take(Member& member, Time now) {
  if (const Member& least = most_deserving(now); least.enters() && least.own->served > served_) {
    served_ = least.own->served;
    step_ = least.own->frame_charge();
  }
  remove(member);
}

double ReadyQueue::rank(const Member& member, Time now) {
  const Load& load = member.load;
  if (load.next == Next::kEvent || now - member.ready_since_.value_or(now) >= kMaxOutranked)
    return 1;
  return priority(member.enters() ? 0 : load.input, load.output);
}

ReadyQueue::Member& ReadyQueue::most_deserving(Time now) const {
  return *std::ranges::min(members_, {}, [now](const Member* each) {
    const bool enters = each->enters();
    return std::tuple(-rank(*each, now), enters, enters ? each->own->served : 0, -each->depth);
  });
}

}  // namespace jit

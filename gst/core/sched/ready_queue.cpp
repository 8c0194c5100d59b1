// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/ready_queue.hpp"

#include <algorithm>
#include <utility>

namespace jit {
namespace {

// A fresher frame may go before that of the most deserving stream, if its own stream is among this
// many next ones and has had less than this share of a frame more. So no camera misses a round,
// whatever its phase.
constexpr int kFreshRivals = 4;
constexpr double kFreshShare = 0.5;

}  // namespace

void ReadyQueue::put(Member& member, Time now) {
  const Key* old = member.place_ ? &(*member.place_)->first : nullptr;
  Key key{.ticket = old ? old->ticket : ++tickets_};
  if (order_ == Order::kPriority) {
    key.enters = member.enters();
    key.height = -member.depth;
    const Load& load = member.load;
    const bool urgent = member.overdue_ || load.next == Next::kEvent;
    key.rank = urgent ? -1 : -priority(key.enters ? 0 : load.input, load.output);
    if (key.enters) {
      // A stream saves nothing up while it is idle, beyond the gap between two of its frames.
      Account& account = *member.own;
      if (!old || !old->enters)
        account.served = std::max(account.served, served_ - std::max(step_, account.charge()));
      key.served = account.served;
    }
    if (key.rank > -1 && !member.outranked_) {
      member.outranked_ = outranked_.insert(outranked_.end(), &member);
      member.outranked_since_ = now;
    }
  }
  if (old != nullptr && *old == key) return;
  if (member.place_) members_.erase(*member.place_);
  member.place_ = members_.emplace(key, &member).first;
}

void ReadyQueue::remove(Member& member) {
  if (member.place_) members_.erase(*member.place_);
  if (member.outranked_) outranked_.erase(*member.outranked_);
  member.place_.reset();
  member.outranked_.reset();
  member.overdue_ = false;
}

void ReadyQueue::set_weight(Member& member, double weight, Time now) {
  Account& account = *member.own;
  if (account.served > served_)
    account.served = served_ + (account.served - served_) * account.weight / weight;
  account.weight = weight;
  if (member.queued()) put(member, now);
}

ReadyQueue::Member& ReadyQueue::take(Time now) {
  while (!outranked_.empty() && now - outranked_.front()->outranked_since_ >= kLongestOutranked) {
    Member& overdue = *outranked_.front();
    outranked_.pop_front();
    overdue.outranked_.reset();
    overdue.overdue_ = true;
    put(overdue, now);
  }
  // A stream is charged for its later stages while its entry waits here.
  for (auto first = members_.begin();
       first->first.enters && first->first.served < first->second->own->served;
       first = members_.begin()) {
    put(*first->second, now);
  }

  const auto& [key, first] = *members_.begin();
  if (key.enters && key.served > served_) {
    served_ = key.served;
    step_ = first->own->charge();
  }
  Member& chosen = key.enters && first->load.next == Next::kOffer ? freshest_of_first() : *first;
  remove(chosen);
  return chosen;
}

ReadyQueue::Member& ReadyQueue::freshest_of_first() {
  auto each = members_.begin();
  const double rank = each->first.rank;
  Member* freshest = each->second;
  const double limit = freshest->own->served + kFreshShare * freshest->own->charge();
  for (int rivals = 0; rivals < kFreshRivals && ++each != members_.end(); ++rivals) {
    Member& rival = *each->second;
    if (each->first.rank > rank) break;
    if (rival.own->served <= limit && rival.load.next == Next::kOffer &&
        rival.load.captured > freshest->load.captured)
      freshest = &rival;
  }
  return *freshest;
}

}  // namespace jit

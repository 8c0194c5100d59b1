// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/lineage.hpp"

#include <algorithm>

namespace jit::trace {
namespace {

// No video codec moves a frame further than this.
constexpr std::uint64_t kReordering = 16;
// videorate and deinterlacers keep a frame or two until they have seen the next.
constexpr std::uint64_t kHeldBack = 2;

}  // namespace

void Lineage::arrive(Pad input, const Arrival& arrival) {
  Input& own = inputs_[input];
  own.arrivals.push_back(arrival);
  if (own.arrivals.size() <= kMemory) return;
  own.arrivals.pop_front();
  ++own.first;
}

Lineage::Match Lineage::find(Input& input, const Looks& looks, bool calling) {
  const std::uint64_t newest = input.end() - 1;
  const Looks& latest = input.at(newest).looks;
  if (calling && latest.stamp == looks.stamp) {
    return {&input, newest,
            latest.address == looks.address ? Likeness::kSameBuffer : Likeness::kSameStamp};
  }
  if (calling && (!looks.stamp || !latest.stamp)) return {&input, newest, Likeness::kNear};
  return search(input, looks, calling);
}

Lineage::Match Lineage::search(Input& input, const Looks& looks, bool calling) {
  std::optional<std::uint64_t> nearest;
  Duration distance = Duration::max();
  std::uint64_t earlier = 0;
  for (std::uint64_t number = input.end(); number-- > input.first && earlier <= kReordering;) {
    const Looks& each = input.at(number).looks;
    // An address alone proves nothing, since the memory of a freed buffer is soon used again.
    if (each.address == looks.address && each.stamp == looks.stamp)
      return {&input, number, Likeness::kSameBuffer};
    if (!each.stamp || !looks.stamp) continue;
    if (*each.stamp < *looks.stamp) ++earlier;
    // A picture is taken for the nearest instant. Sound and bytes begin within an earlier buffer.
    if ((each.picture || *each.stamp <= *looks.stamp) &&
        abs(*each.stamp - *looks.stamp) < distance) {
      distance = abs(*each.stamp - *looks.stamp);
      nearest = number;
    }
  }
  if (nearest && distance == 0ns) return {&input, *nearest, Likeness::kSameStamp};
  const bool before_all = looks.stamp && input.arrivals.front().looks.stamp && earlier == 0;
  if (before_all && !calling && input.arrivals.size() == kMemory)
    return {&input, input.first, Likeness::kForgotten};
  return {&input, nearest.value_or(input.end() - 1), Likeness::kNear};
}

std::optional<Lineage::Origin> Lineage::depart(Pad output, const Looks& looks, Pad caller,
                                               std::vector<Arrival>& dropped) {
  matches_.clear();
  for (auto& [pad, input] : inputs_) {
    if (input.arrivals.empty()) continue;
    const Match match = find(input, looks, pad == caller);
    if (match.likeness == Likeness::kSameBuffer ||
        (match.likeness == Likeness::kSameStamp && pad == caller && !repacks())) {
      matches_.assign(1, match);
      break;
    }
    matches_.push_back(match);
  }

  // What is made from several inputs is as old as the oldest that is new in it. A still picture
  // in a mixer does not age the output, unless nothing else is new either.
  std::optional<Origin> chosen;
  bool has_new_picture = false;
  for (const Match& match : matches_) {
    const Origin origin = use(match, output, looks, dropped);
    has_new_picture = has_new_picture || (!origin.repeat && match.input->has_pictures());
    if (!chosen || (chosen->repeat && !origin.repeat) ||
        (chosen->repeat == origin.repeat &&
         (origin.frame.capture < chosen->frame.capture) != origin.repeat)) {
      chosen = origin;
    }
  }
  if (chosen && habit_ == Habit::kPacks) {
    // Where there is video, the rate is the video's, and audio goes along with it.
    const bool has_video =
        std::ranges::any_of(inputs_, [](const auto& each) { return each.second.has_pictures(); });
    chosen->frame.piece = chosen->frame.piece || (has_video ? !has_new_picture : chosen->repeat);
  } else if (chosen && habit_ != Habit::kInOrder) {
    chosen->frame.piece = false;
  }
  return chosen;
}

Lineage::Origin Lineage::use(const Match& match, Pad output, const Looks& looks,
                             std::vector<Arrival>& dropped) {
  Input& input = *match.input;
  const Arrival& arrival = input.at(match.number);
  Origin origin{arrival.frame, arrival.time};
  if (match.likeness == Likeness::kForgotten) {
    if (origin.frame.live && arrival.looks.stamp && looks.stamp) {
      origin.frame.capture -= *arrival.looks.stamp - *looks.stamp;
      origin.arrived -= *arrival.looks.stamp - *looks.stamp;
    }
    return origin;
  }

  forwards_ = match.likeness == Likeness::kSameBuffer;
  // A branch that joins later has not dropped what came before it.
  const Progress fresh{input.outputs.empty() ? 0 : match.number};
  Progress& progress = input.outputs.try_emplace(output, fresh).first->second;
  if (const std::uint64_t floor = std::max(input.first, input.settled); progress.next < floor) {
    progress.used =
        floor - progress.next > kReordering ? 0 : progress.used >> (floor - progress.next);
    progress.next = floor;
  }
  if (match.number < progress.next) {
    origin.repeat = true;
    return origin;
  }
  const auto step = [&] {
    progress.used >>= 1U;
    ++progress.next;
  };
  const std::uint64_t slack = habit_ == Habit::kInOrder ? 0 : kReordering;
  for (; match.number - progress.next > slack; step()) {
    if ((progress.used & 1U) == 0) drop(input, progress.next, dropped);
  }
  const std::uint64_t bit = std::uint64_t{1} << (match.number - progress.next);
  origin.repeat = (progress.used & bit) != 0;
  progress.used |= bit;
  while ((progress.used & 1U) != 0) step();
  return origin;
}

void Lineage::swallow(Pad input, bool for_good, std::vector<Arrival>& dropped) {
  const auto found = inputs_.find(input);
  if (found == inputs_.end() || habit_ != Habit::kInOrder) return;
  Input& own = found->second;
  own.settled = std::max(own.settled, own.first);
  for (const auto& [pad, progress] : own.outputs)
    own.settled = std::max(own.settled, progress.next);
  forwards_ = forwards_ || for_good;
  for (; own.settled + (for_good ? 0 : kHeldBack) < own.end(); ++own.settled)
    drop(own, own.settled, dropped);
}

// An input without an output of its own may as well have been merged into another.
void Lineage::drop(const Input& input, std::uint64_t number, std::vector<Arrival>& dropped) const {
  if (repacks()) return;
  const Arrival& arrival = input.at(number);
  const auto shares_stamp = [&](std::uint64_t other) {
    return other >= input.first && other < input.end() &&
           input.at(other).looks.stamp == arrival.looks.stamp;
  };
  const bool whole_picture = arrival.looks.picture && arrival.looks.stamp &&
                             !shares_stamp(number - 1) && !shares_stamp(number + 1);
  if (whole_picture || (forwards_ && habit_ == Habit::kInOrder)) dropped.push_back(arrival);
}

void Lineage::forget(Pad pad) {
  inputs_.erase(pad);
  for (auto& [key, input] : inputs_) input.outputs.erase(pad);
}

}  // namespace jit::trace

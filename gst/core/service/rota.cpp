// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/rota.hpp"

#include <algorithm>
#include <set>

#include "gst/core/control/messages.hpp"

namespace jit::service {
namespace {

// A frame that is this late for its turn is no longer counted on.
constexpr Duration kTurnGrace = 10ms;
// A frame that is waited for may come this much after its time.
constexpr Duration kArrivalJitter = 1ms;
// Until the first batch is done, turns are planned to last this long.
constexpr Duration kGuessedCost = 50ms;
// A batch that is a little late is expected within this share of its cost.
constexpr double kLateBatchShare = 0.05;
// As with tune=balanced: the highest rate whose staleness is within 3% of the least.
constexpr double kStalenessMargin = 1.03;
// A turn that has moved by less than this share of its cost, or by a timer's accuracy, is no news.
constexpr double kNewsShare = 1.0 / 64;
constexpr Duration kLeastNews = 500us;

}  // namespace

void Rota::book(Time now, ClientId client, const Booking& booking) {
  ++clients_.at(client).bookings;
  const Key key{client, booking.call};
  auto known = by_key_.find(key);
  if (known == by_key_.end()) {
    const Caller caller(client, booking.caller);
    auto& [count, last_tag] = callers_[caller];
    ++count;
    last_tag = std::max(last_tag, virtual_time_) +
               1 / std::clamp(booking.weight, kLeastWeight, kMostWeight);
    const auto stays_ahead = [tag = last_tag](const Entry& each) {
      return each.rank <= tag || (each.paced && each.phase != Phase::kBooked);
    };
    const auto before = std::find_if(entries_.rbegin(), entries_.rend(), stays_ahead);
    const double rank = before != entries_.rend() ? std::max(before->rank, last_tag) : last_tag;
    known =
        by_key_.emplace(key, entries_.insert(before.base(), {key, caller, last_tag, rank})).first;
  }
  Entry& entry = *known->second;
  if (entry.phase != Phase::kBooked) return;
  entry.ready = now + booking.ready_in;
  entry.phase = booking.firm ? Phase::kComing : Phase::kBooked;
  entry.paced = booking.paced;
  entry.due.reset();
}

bool Rota::arrive(Time now, Key key) {
  const auto known = by_key_.find(key);
  if (known == by_key_.end() || known->second->phase != Phase::kComing) return false;
  known->second->phase = Phase::kThere;
  known->second->ready = now;
  return true;
}

bool Rota::cancel(Key key) {
  const auto known = by_key_.find(key);
  if (known == by_key_.end()) return false;
  forget(known->second);
  return true;
}

void Rota::remove_client(ClientId client) {
  for (auto each = entries_.begin(); each != entries_.end();) {
    const auto entry = each++;
    if (entry->key.client == client) forget(entry);
  }
  clients_.erase(client);
}

std::size_t Rota::calls_of(ClientId client) const {
  return std::distance(by_key_.lower_bound({client, 0}), by_key_.lower_bound({client + 1, 0}));
}

void Rota::forget(std::list<Entry>::iterator entry) {
  if (--callers_.at(entry->caller).first == 0) callers_.erase(entry->caller);
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

bool Rota::is_absent(const Entry& entry, Time now) {
  return entry.phase != Phase::kThere && entry.due && now >= *entry.due + kTurnGrace;
}

Rota::Queue Rota::queue(Time now) {
  Queue expected;
  for (Entry& each : entries_) {
    if (!is_absent(each, now)) expected.push_back(&each);
  }
  return expected;
}

Duration Rota::cost_of(std::size_t size, Time now) const {
  if (costs_.known()) return costs_.of(size);
  Duration longest = kGuessedCost;
  for (const Worker& each : lanes_) longest = std::max(longest, now - each.started.value_or(now));
  return longest;
}

// A batch that is overdue is expected to take as long again as it has overrun.
std::vector<Time> Rota::free_times(Time now) const {
  std::vector<Time> times;
  for (const Worker& each : lanes_) {
    const Duration cost = cost_of(each.size, now);
    const Time end = each.started ? *each.started + cost : now;
    times.push_back(
        each.started && end <= now ? now + std::max(scale(cost, kLateBatchShare), now - end) : end);
  }
  return times;
}

// How many cameras are asked to have a frame ready for one batch. With n callers in batches of b, a
// result takes cost(b) and is renewed every n / b batches.
std::size_t Rota::invited() const {
  const std::size_t each_lane = (callers_.size() + lanes_.size() - 1) / lanes_.size();
  const std::size_t most = std::clamp<std::size_t>(each_lane, 1, max_);
  const auto staleness = [&](std::size_t size) {
    return to_seconds(costs_.of(size)) *
           (1 + static_cast<double>(each_lane) / static_cast<double>(2 * size));
  };
  double least = staleness(1);
  for (std::size_t size = 2; size <= most; ++size) least = std::min(least, staleness(size));
  std::size_t size = most;
  while (size > 1 && staleness(size) > kStalenessMargin * least) --size;
  return size;
}

Rota::Choice Rota::choose(Queue& queue, Time free, std::size_t invited) const {
  const auto is_ready = [free](const Entry* each) { return each->ready <= free; };
  Choice choice{std::ranges::any_of(queue, is_ready)
                    ? free
                    : std::ranges::min(queue, {}, &Entry::ready)->ready};
  std::set<Caller> callers;
  for (auto each = queue.begin(); each != queue.end() && choice.members.size() < max_; ++each) {
    const Entry& entry = **each;
    // A second frame of one camera would be next to the same picture.
    const bool has_place = entry.phase != Phase::kBooked ||
                           (choice.members.size() < invited && !callers.contains(entry.caller));
    if (entry.ready > choice.start || !has_place) continue;
    choice.members.push_back(each);
    callers.insert(entry.caller);
  }
  return choice;
}

// Puts the batch off for frames that are about to come, if they gain more than the others lose. If
// it is `in_earnest`, those frames may be due already.
void Rota::gather(Queue& queue, Choice& choice, std::size_t invited, bool in_earnest) const {
  const std::size_t present = choice.members.size();
  if (present >= invited || !costs_.known()) return;
  const Duration alone = costs_.of(present);
  std::set<Caller> callers;
  for (const Queue::iterator& each : choice.members) callers.insert((*each)->caller);
  std::multimap<Time, Queue::iterator> coming;
  for (auto each = queue.begin(); each != queue.end(); ++each) {
    const Entry& entry = **each;
    const bool is_late = entry.ready + kArrivalJitter <= choice.start;
    Time at = entry.ready;
    if (in_earnest) at = is_late ? entry.due.value_or(at) + kTurnGrace : at + kArrivalJitter;
    if (entry.phase != Phase::kThere && at > choice.start && at < choice.start + alone &&
        callers.insert(entry.caller).second)
      coming.emplace(at, each);
  }

  Duration best_gain{};
  const Time start = choice.start;
  std::vector<Queue::iterator> members = choice.members;
  for (auto each = coming.begin(); each != coming.end() && members.size() < invited; ++each) {
    members.push_back(each->second);
    const auto more = static_cast<std::int64_t>(members.size() - present);
    const Duration together = each->first - start + costs_.of(members.size());
    const Duration gain = more * (alone + costs_.of(more) - together) -
                          static_cast<std::int64_t>(present) * (together - alone);
    if (gain <= best_gain) continue;
    best_gain = gain;
    choice = {each->first, members};
  }
}

Rota::Batch Rota::take(Time now, Lane lane, std::size_t max) {
  Worker& worker = lanes_.at(lane);
  if (worker.started && worker.typical) costs_.add(worker.size, now - *worker.started);
  worker = {};
  max_ = std::clamp<std::size_t>(max, 1, kMaxBatch);

  Queue expected = queue(now);
  Choice choice{now};
  for (auto each = expected.begin(); each != expected.end() && choice.members.size() < max_;
       ++each) {
    if ((*each)->phase == Phase::kThere) choice.members.push_back(each);
  }
  if (choice.members.empty()) return {};
  gather(expected, choice, invited(), true);
  if (choice.start > now) return {{}, choice.start};

  virtual_time_ = std::max(virtual_time_, std::ranges::min(expected, {}, &Entry::tag)->tag);
  Batch batch;
  for (const Queue::iterator& each : choice.members) batch.calls.push_back((*each)->key);
  for (const Key& key : batch.calls) cancel(key);
  worker = {now, batch.calls.size()};
  return batch;
}

Rota::News Rota::plan(Time now) {
  News news;
  const auto review_at = [&](Time at) { news.review = std::min(news.review.value_or(at), at); };
  const std::size_t limit = invited();
  const Duration cost = cost_of(limit, now);
  const Duration tolerance = std::max(scale(cost, kNewsShare), kLeastNews);
  const auto has_moved = [&](Time known, Time planned) {
    return abs(std::max(known, now) - planned) > tolerance;
  };
  std::map<ClientId, std::vector<Timetable::Turn>> turns;
  const auto tell = [&](Entry& entry, Time start) {
    if (entry.told && !has_moved(*entry.told, start)) return;
    entry.told = start;
    turns[entry.key.client].push_back({entry.key.call, bounded(start - now, 1)});
  };

  std::vector<Time> free = free_times(now);
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (lanes_[lane].started) review_at(free[lane] + scale(cost, kLateBatchShare));
  }
  for (Entry& each : entries_) {
    if (is_absent(each, now)) tell(each, std::ranges::min(free));
  }
  std::optional<Time> open_batch;
  for (Queue expected = queue(now); !expected.empty();) {
    Time& lane = *std::ranges::min_element(free);
    Choice choice = choose(expected, lane, limit);
    gather(expected, choice, limit, false);
    for (const Queue::iterator& each : choice.members) {
      Entry& entry = **each;
      tell(entry, choice.start);
      if (choice.start <= now && !entry.due) entry.due = now;
      if (entry.phase != Phase::kThere)
        review_at(entry.due ? *entry.due + kTurnGrace : choice.start);
      expected.erase(each);
    }
    open_batch = choice.members.size() < max_ && choice.members.size() <= limit
                     ? std::optional(choice.start)
                     : std::nullopt;
    lane = choice.start + cost_of(choice.members.size(), now);
  }

  const Time next = std::min(open_batch.value_or(Time::max()), std::ranges::min(free));
  const auto room = static_cast<std::uint32_t>(lanes_.size() * max_);
  for (auto& [id, client] : clients_) {
    Timetable table{.bookings = client.bookings,
                    .free_in = bounded(next - now, 1),
                    .each = bounded(cost, 1 / static_cast<double>(lanes_.size() * limit)),
                    .cost = costs_.known() ? cost : 0ns,
                    .room = room,
                    .shared = callers_.size() > 1};
    const std::optional<Timetable>& last = client.last;
    if (last && !turns.contains(id) && last->bookings == table.bookings && last->room == room &&
        !has_moved(client.free, next) && abs(last->cost - table.cost) <= tolerance)
      continue;
    client.last = table;
    client.free = next;
    table.turns = std::move(turns[id]);
    news.timetables.emplace_back(id, std::move(table));
  }
  return news;
}

}  // namespace jit::service

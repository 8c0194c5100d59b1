// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/rota.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <queue>
#include <ranges>

#include "gst/core/control/messages.hpp"

namespace jit::service {
namespace {

// A frame that is this late for its turn is no longer counted on.
constexpr Duration kTurnGrace = 10ms;
// After this long its camera is silent, and is told of no further turns.
constexpr Duration kSilentAfter = 1s;
// A frame that is waited for may come this much after its time.
constexpr Duration kArrivalJitter = 1ms;
// Until the cost is known, turns are planned to last this long.
constexpr Duration kGuessedCost = 50ms;
// A batch that is a little late is expected within this share of its cost.
constexpr double kLateBatchShare = 0.05;
// One that has taken this many times its cost may never end.
constexpr int kStuckCosts = 3;
// Frames that were sent along with the cause of a failure may do the same here. They are served
// within this many batches, and a trial is not blamed for them.
constexpr int kTrialDelayCosts = 2;
// The smooth virtual time runs at the rate that the weights give, and each batch pulls it this far
// towards the real one.
constexpr double kSmoothingGain = 0.25;
// A turn that has moved by less than this share of its cost, or by a timer's accuracy, is no news.
constexpr double kNewsShare = 1.0 / 64;
constexpr Duration kLeastNews = 500us;
// Nor is a move by less than this share of the time until then. The end of the line moves with each
// booking and concerns every client, so it is told more roughly.
constexpr double kFarTurnShare = 1.0 / 16;
constexpr double kFarEndShare = 1.0 / 4;

}  // namespace

/// The entries that a forecast has yet to give a turn. Its time only goes forward.
class Rota::Line {
 public:
  explicit Line(std::vector<Entry*> entries)
      : entries_(std::move(entries)), by_time_(entries_.size()) {
    std::iota(by_time_.begin(), by_time_.end(), 0);
    std::ranges::sort(by_time_, {}, [this](std::size_t place) { return entries_[place]->ready; });
  }

  [[nodiscard]] bool empty() const { return !has_ready() && next_ == by_time_.size(); }
  [[nodiscard]] Time first_start(Time free) const {
    return has_ready() ? free : std::max(free, entries_[by_time_[next_]]->ready);
  }

  /// Adds to the `members` of that `batch` those that are ready by `start`, in their order.
  void fill(Time start, const BatchSizes& sizes, std::uint64_t batch,
            std::vector<Entry*>& members) {
    for (; next_ < by_time_.size() && entries_[by_time_[next_]]->ready <= start; ++next_)
      (entries_[by_time_[next_]]->phase == Phase::kBooked ? booked_ : firm_).push(by_time_[next_]);
    std::vector<std::size_t> passed;
    while (members.size() < sizes.limit) {
      const bool invites = !booked_.empty() && members.size() < sizes.invited &&
                           passed.size() <= members.size() &&
                           (firm_.empty() || booked_.top() < firm_.top());
      Places& places = invites ? booked_ : firm_;
      if (places.empty()) break;
      const std::size_t place = places.top();
      places.pop();
      // A second frame of one camera would be next to the same picture.
      if (std::exchange(entries_[place]->caller->second.batch, batch) == batch && invites) {
        passed.push_back(place);
      } else {
        members.push_back(entries_[place]);
      }
    }
    for (const std::size_t place : passed) booked_.push(place);
  }

  /// When the next frames of callers that are not in the batch will be ready.
  [[nodiscard]] std::vector<Time> coming(std::uint64_t batch, const BatchSizes& sizes,
                                         std::size_t present) const {
    std::vector<Time> times;
    const std::size_t end = std::min(by_time_.size(), next_ + sizes.invited);
    for (std::size_t i = next_; i < end && present + times.size() < sizes.invited; ++i) {
      const Entry& entry = *entries_[by_time_[i]];
      if (entry.caller->second.batch != batch) times.push_back(entry.ready);
    }
    return times;
  }

 private:
  using Places = std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>>;

  [[nodiscard]] bool has_ready() const { return !firm_.empty() || !booked_.empty(); }

  std::vector<Entry*> entries_;
  std::vector<std::size_t> by_time_;
  std::size_t next_ = 0;
  Places firm_;
  Places booked_;
};

void Rota::book(Time now, ClientId client, const Booking& booking) {
  Client& own = clients_.at(client);
  ++own.bookings;
  const Key key{client, booking.call};
  auto known = by_key_.find(key);
  if (known == by_key_.end()) {
    const auto [caller, is_new] = callers_.try_emplace({client, booking.caller});
    ++caller->second.entries;
    ++own.calls;
    const double weight =
        std::isnan(booking.weight) ? 1 : std::clamp(booking.weight, kLeastWeight, kMostWeight);
    const double tag =
        (is_new && booking.paced ? smooth_time_
                                 : std::max(caller->second.last_tag, virtual_time_)) +
        1 / weight;
    caller->second.last_tag = tag;
    caller->second.weight = weight;
    const auto stays_ahead = [tag](const Entry& each) {
      return each.rank <= tag || (each.paced() && each.phase != Phase::kBooked);
    };
    const auto before = std::ranges::find_if(entries_ | std::views::reverse, stays_ahead);
    const double rank = before != entries_.rend() ? std::max(before->rank, tag) : tag;
    known = by_key_.emplace(key, entries_.insert(before.base(), {key, caller, tag, rank})).first;
    if (booking.caller == kOnTrial && !booking.firm)
      known->second->held_until = now + kTrialDelayCosts * cost_of(sizes().limit);
  }
  Entry& entry = *known->second;
  if (entry.phase != Phase::kBooked) return;
  entry.ready = now + std::clamp(booking.ready_in, 0ns, kLongestDuration);
  entry.phase = booking.firm ? Phase::kComing : Phase::kBooked;
  entry.caller->second.paced = booking.paced;
  entry.due.reset();
  // A frame that is a little late must not have those behind it called up early.
  if (booking.firm && entry.told) entry.ready = std::min(entry.ready, std::max(*entry.told, now));
  if (booking.firm) entry.held_until.reset();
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
  const auto found = clients_.find(client);
  return found != clients_.end() ? found->second.calls : 0;
}

void Rota::forget(std::list<Entry>::iterator entry) {
  if (--entry->caller->second.entries == 0) callers_.erase(entry->caller);
  --clients_.at(entry->key.client).calls;
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

bool Rota::Entry::is_absent(Time now) const {
  return phase != Phase::kThere && due && now >= *due + kTurnGrace;
}

bool Rota::Entry::is_silent(Time now) const {
  return is_absent(now) && now >= due.value_or(now) + kSilentAfter;
}

BatchSizes Rota::sizes() const {
  const auto cameras = static_cast<std::size_t>(
      std::ranges::count_if(callers_ | std::views::values, &Caller::paced));
  return choose_sizes(costs_, max_, (cameras + lanes_.size() - 1) / lanes_.size());
}

Duration Rota::cost_of(std::size_t size) const {
  return costs_.known() ? costs_.of(size) : std::max(kGuessedCost, first_cost_);
}

// A batch that is overdue is expected to take as long again as it has overrun.
std::vector<Time> Rota::free_times(Time now) const {
  std::vector<Time> times;
  for (const Worker& each : lanes_) {
    const Duration cost = cost_of(each.size);
    const Time end = each.started ? *each.started + cost : now;
    const Duration more = std::max({scale(cost, kLateBatchShare), now - end, kLeastNews});
    times.push_back(each.started && end <= now ? now + more : end);
  }
  return times;
}

bool Rota::is_stuck(Time now) const {
  return std::ranges::all_of(lanes_, [&](const Worker& each) {
    return each.started && now - *each.started > kStuckCosts * cost_of(each.size);
  });
}

// By when frames of callers that are not in the newest batch should be there.
std::vector<Time> Rota::coming(Time now, std::size_t most) const {
  std::vector<Time> times;
  for (const Entry& each : entries_) {
    if (each.phase == Phase::kThere || each.held_until || each.caller->second.batch == batch_)
      continue;
    const Time asked =
        each.phase == Phase::kBooked ? std::max(each.ready, each.told.value_or(now)) : each.ready;
    const Time at = each.due ? *each.due + kTurnGrace : asked + kArrivalJitter;
    if (at > now) times.push_back(at);
  }
  std::ranges::sort(times);
  times.resize(std::min(times.size(), most));
  return times;
}

// It stays behind those that were passed over, but not behind a camera that cannot use its share.
void Rota::advance_virtual_time(Time now, double served, std::size_t turns) {
  double weights = 0;
  for (const Entry& each : entries_) {
    const bool has_had_its_fill = each.paced() && each.caller->second.batch == batch_;
    if (each.ready <= now && !each.held_until && !each.is_absent(now) && !has_had_its_fill)
      served = std::min(served, each.tag);
    if (each.ready <= now && !each.on_trial() && !each.is_absent(now))
      weights += each.caller->second.weight / static_cast<double>(each.caller->second.entries);
  }
  virtual_time_ = std::max(virtual_time_, served);
  if (weights == 0) {
    smooth_time_ = virtual_time_;
    return;
  }
  const double step = static_cast<double>(turns) / weights;

  smooth_time_ =
      std::max(smooth_time_, std::lerp(smooth_time_ + step, virtual_time_ - step, kSmoothingGain));
}

Rota::Batch Rota::take(Time now, Lane lane, std::size_t max) {
  Worker& worker = lanes_.at(lane);
  if (worker.started && worker.typical) {
    costs_.add(worker.size, now - *worker.started);
    if (!costs_.known()) first_cost_ = std::min(now - *worker.started, kLongestDuration);
  }
  worker = {};
  max_ = std::clamp<std::size_t>(max, 1, kMaxBatch);

  const auto [invited, limit] = sizes();
  std::vector<Entry*> members;
  for (auto each = entries_.begin(); each != entries_.end() && members.size() < limit; ++each) {
    if (each->phase == Phase::kThere) members.push_back(&*each);
  }
  if (members.empty()) return {};
  const bool tries_fewer = members.size() > 1 && costs_.knows_only(members.size());
  if (tries_fewer) members.resize(members.size() / 2);
  ++batch_;
  for (const Entry* each : members) each->caller->second.batch = batch_;
  if (members.size() < invited && !tries_fewer) {
    const Time start =
        best_start(costs_, now, members.size(), coming(now, invited - members.size()));
    if (start > now) return {{}, start};
  }

  const double served = std::ranges::max(members, {}, &Entry::tag)->tag;
  const bool has_trial = std::ranges::any_of(members, &Entry::on_trial);
  Batch batch;
  for (const Entry* each : members) batch.calls.push_back(each->key);
  for (const Key& key : batch.calls) cancel(key);
  advance_virtual_time(now, served, batch.calls.size());
  worker = {.started = now, .size = batch.calls.size(), .has_trial = has_trial};
  return batch;
}

// Returns when to try again, unless the end of a batch will tell.
std::optional<Time> Rota::open_next_trial(Time now) {
  if (std::ranges::any_of(lanes_, &Worker::has_trial)) return std::nullopt;
  Entry* next = nullptr;
  for (Entry& each : entries_) {
    if (each.held_until) {
      if (next == nullptr || each.held_until < next->held_until) next = &each;
    } else if (each.on_trial() && !each.is_silent(now)) {
      return each.due ? std::optional(*each.due + kSilentAfter) : std::nullopt;
    }
  }
  if (next == nullptr) return std::nullopt;
  if (next->held_until <= now) next->held_until.reset();
  return next->held_until;
}

Rota::Forecast Rota::forecast(Time now, const BatchSizes& sizes) {
  std::vector<Time> free = free_times(now);
  Forecast forecast{{}, Time::max()};
  std::vector<Entry*> expected;
  for (Entry& each : entries_) {
    if (each.held_until || each.is_silent(now)) continue;
    if (!each.is_absent(now)) {
      expected.push_back(&each);
    } else {
      forecast.turns.emplace_back(&each, std::ranges::min(free));
    }
  }
  std::vector<Entry*> members;
  double overtaking = 0;
  for (Line line(std::move(expected)); !line.empty(); members.clear()) {
    Time& lane = *std::ranges::min_element(free);
    Time start = line.first_start(lane);
    line.fill(start, sizes, ++batch_, members);
    if (members.size() < sizes.invited) {
      start = best_start(costs_, start, members.size(), line.coming(batch_, sizes, members.size()));
      line.fill(start, sizes, batch_, members);
    }
    for (Entry* each : members) {
      forecast.turns.emplace_back(each, start);
      // A heavier camera that is kept waiting will book further turns ahead of another's.
      if (each->phase == Phase::kBooked && each->ready < start && !each->on_trial())
        overtaking += std::max(each->caller->second.weight - 1, 0.0);
    }
    // Another booking fits into a gap, or into the last batch.
    if (start - lane >= cost_of(1)) forecast.free = std::min(forecast.free, lane);
    if (line.empty() && members.size() < sizes.limit && members.size() <= sizes.invited)
      forecast.free = std::min(forecast.free, start);
    lane = start + cost_of(members.size());
  }
  const Duration further = bounded(cost_of(sizes.invited),
                                   overtaking / static_cast<double>(lanes_.size() * sizes.invited));
  forecast.free = std::min(forecast.free, std::ranges::min(free) + further);
  return forecast;
}

Rota::News Rota::plan(Time now) {
  News news;
  const auto review_at = [&](Time at) {
    if (at > now) news.review = std::min(news.review.value_or(at), at);
  };
  const BatchSizes batch = sizes();
  const bool has_files = !std::ranges::all_of(callers_ | std::views::values, &Caller::paced);
  const std::size_t size = has_files ? batch.limit : batch.invited;
  const Duration cost = cost_of(size);
  const Duration tolerance = std::max(scale(cost, kNewsShare), kLeastNews);
  const auto has_moved = [&](Time known, Time planned, double far_share) {
    known = std::max(known, now);
    return abs(known - planned) >
           std::max(tolerance, scale(std::min(known, planned) - now, far_share));
  };

  const auto is_busy = [now](Time free) { return free > now; };
  const std::vector<Time> ends = free_times(now);
  for (const Time free : ends | std::views::filter(is_busy))
    review_at(free + scale(cost, kLateBatchShare));
  // A client waits for a frame for as long as its turn is put off, so that must end.
  const bool stuck = is_stuck(now);
  review_at(open_next_trial(now).value_or(now));
  const Forecast ahead = forecast(now, batch);
  std::map<ClientId, std::vector<Timetable::Turn>> turns;
  for (const auto& [entry, start] : ahead.turns) {
    if (start <= now && !entry->due) entry->due = now;
    if (entry->phase != Phase::kThere) review_at(entry->due ? *entry->due + kTurnGrace : start);
    if (stuck && entry->phase != Phase::kBooked) continue;
    if (entry->told && !has_moved(*entry->told, start, kFarTurnShare)) continue;
    entry->told = start;
    turns[entry->key.client].push_back({entry->key.call, bounded(start - now, 1)});
  }

  for (auto& [id, client] : clients_) {
    Timetable table{.bookings = client.bookings,
                    .free_in = bounded(ahead.free - now, 1),
                    .each = bounded(cost, 1 / static_cast<double>(lanes_.size() * size)),
                    .cost = costs_.known() ? cost : 0ns,
                    .room = static_cast<std::uint32_t>(lanes_.size() * batch.limit),
                    .shared = callers_.size() > 1};
    const std::optional<Timetable>& last = client.last;
    if (last && !turns.contains(id) && last->bookings == table.bookings &&
        last->room == table.room && !has_moved(client.free, ahead.free, kFarEndShare) &&
        abs(last->cost - table.cost) <= std::max(tolerance, scale(cost, kFarTurnShare)))
      continue;
    client.last = table;
    client.free = ahead.free;
    table.turns = std::move(turns[id]);
    news.timetables.emplace_back(id, std::move(table));
  }
  return news;
}

}  // namespace jit::service

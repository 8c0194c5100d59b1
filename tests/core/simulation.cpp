// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/core/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "gst/core/control/gate_control.hpp"
#include "gst/core/control/join_control.hpp"
#include "gst/core/control/unit.hpp"
#include "gst/core/sched/overload.hpp"

namespace jit::test {
namespace {

Duration from_ms(double ms) { return scale(1ms, ms); }

struct Frame {
  Provenance from;
  Time oldest;  ///< The captures of its parts.
  Time newest;
  Time instant;
};

struct Edge {
  std::size_t stage;
  unsigned input;
};

struct Stage {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the simulation seeds it.
  Stage(std::size_t index, bool first) : unit(index + 1, first) {}

  [[nodiscard]] bool busy() const { return running || !queue.empty(); }

  Unit unit;
  std::vector<Edge> children;
  std::deque<Frame> queue;
  std::optional<Frame> running;
  std::deque<Edge> undelivered;
  bool blocked = false;
  std::uint64_t started = 0;
  Random random;                 ///< Its own, so that it has the same costs under each recipe.
  std::optional<Duration> left;  ///< While it computes.
  Overload::Usage usage;

  // A gate's or a join's.
  std::uint64_t sequence = 0;
  Time alarm;
  Time sent = Time(-1s);
  GateControl gate;
  Join join;
  std::map<unsigned, std::deque<Frame>> members;
};

class Simulation {
 public:
  explicit Simulation(const Model& model) : model_(model), random_(model.seed) {
    overload_.set_processors(model.processors);
    for (std::size_t i = 0; i < model.stages.size(); ++i) {
      Stage& stage = stages_.emplace_back(i, parents(i).size() != 1);
      stage.random.seed(random_());
      stage.unit.set_name(std::to_string(i));
      if (!leaky()) stage.unit.set_pacing(Pacing{model.settings.policy, true});
      stage.gate.configure({model.settings});
      stage.join.settings.align = model.align;
      for (unsigned input = 0; input < parents(i).size(); ++input) {
        stages_[parents(i)[input]].children.push_back({i, input});
        stage.join.inputs.try_emplace(input, (i + 1) << 20U | input).first->second.announced = true;
      }
      has_join_ |= is_join(i);
      if (is_gate(i)) after(from_ms(model.stages[i].phase_ms), [this, i] { capture(i); });
    }
  }

  Outcome run() {
    while (!agenda_.empty()) {
      auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
    return outcome_;
  }

 private:
  [[nodiscard]] const std::vector<std::size_t>& parents(std::size_t i) const {
    return model_.stages[i].inputs;
  }
  [[nodiscard]] bool is_gate(std::size_t i) const { return parents(i).empty(); }
  [[nodiscard]] bool is_join(std::size_t i) const { return parents(i).size() > 1; }
  [[nodiscard]] bool predictive() const { return model_.settings.policy == Policy::kPredictive; }
  [[nodiscard]] bool leaky() const { return model_.recipe != Recipe::kJit; }
  [[nodiscard]] double second() const { return to_seconds(now_.time_since_epoch()); }
  void after(Duration delay, std::function<void()> action) {
    agenda_.emplace(now_ + delay, std::move(action));
  }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  void recheck(std::size_t i, std::optional<Time> when) {
    Time& alarm = stages_[i].alarm;
    if (!when || (alarm > now_ && alarm <= *when) || second() > model_.seconds) return;
    alarm = *when;
    after(alarm - now_, [this, i] { post(i, {}); });
  }

  void capture(std::size_t i) {
    Stage& stage = stages_[i];
    if (second() >= model_.seconds) {
      const Bottleneck* best = stage.unit.bottleneck(now_);
      if (i == 0 && best != nullptr) outcome_.bottleneck = *best;
      stage.gate.flush();
      return;
    }
    ++outcome_.captured;
    const double stalled = model_.stalls.seconds - std::fmod(second(), model_.stalls.interval);
    // The frames of a burst come a decoder's time apart.
    stage.sent = std::max(now_ + from_ms(1000 * std::max(stalled, 0.0)), stage.sent + 1ms);
    after(stage.sent - now_, [this, i, captured = now_] { deliver(i, captured); });
    const double fps = model_.fps * (model_.light ? model_.light(second()) : 1);
    after(from_ms(1000 / fps / model_.stages[i].speed), [this, i] { capture(i); });
  }

  void deliver(std::size_t i, Time captured) {
    Stage& stage = stages_[i];
    if (second() >= model_.seconds) return;
    if (leaky()) {
      offer(i, {{}, captured, captured, captured}, false);
      return;
    }
    GateArrival frame{{.arrived = now_, .presentation = captured.time_since_epoch()}, captured};
    frame.destinations.join = has_join_;
    stage.gate.follow(frame, stage.unit.prospect(now_));
    stage.gate.store(nullptr, frame);
    step_gate(i, GateControl::Occasion::kArrival);
  }

  // Every stage has a processor to itself. The slot holds one frame, so one step empties it.
  void step_gate(std::size_t i, GateControl::Occasion occasion) {
    Stage& stage = stages_[i];
    if (stage.gate.empty()) return;
    FirstStage first{stage.unit.prospect(now_), predictive() || stage.queue.empty()};
    if (const Overlap* overlap = overload_.overlap(i + 1)) first.window = overlap->window();
    GateControl::Step step = stage.gate.step(now_, first, occasion);
    if (step.offer) step = stage.gate.step(now_, first, GateControl::Occasion::kProcessor);
    recheck(i, step.recheck);
    if (!step.ticket) return;
    const Ticket& ticket = *step.ticket;
    ++outcome_.admitted;
    overload_.describe(now_, i + 1,
                       {ticket.period, 1, ticket.can_wait, ticket.sequence, ticket.bottleneck});
    stage.unit.arrive(now_);
    enqueue(i, {{i + 1, ticket.sequence, ticket.period, 0ns, ticket.delay},
                ticket.captured,
                ticket.captured,
                ticket.instant});
    if (ticket.leads) pass_down(i, {i + 1, ticket.sequence, now_ - ticket.captured});
  }

  void pass_down(std::size_t from, const Instant& instant) {
    if (!stages_[from].unit.passes_down(now_, instant)) return;
    for (const auto [i, input] : stages_[from].children) {
      ++outcome_.messages;
      if (is_join(i) && aligns_gates(stages_[i].join))
        post(i, stages_[i].unit.receive(now_, instant));
      pass_down(i, instant);
    }
  }

  Outlet outlet(std::size_t i) {
    const Stage& stage = stages_[i];
    const Bottleneck* best = stage.unit.bottleneck(now_);
    return {stage.unit.prospect(now_), best != nullptr ? best->time : 0ns,
            predictive() || stage.queue.empty()};
  }

  void form_sets(std::size_t i, std::optional<unsigned> arrived) {
    Stage& stage = stages_[i];
    for (bool more = true; more;) {
      const Join::Step step = stage.join.step(now_, outlet(i));
      for (const unsigned input : step.discards) stage.members[input].pop_front();
      if (second() > kSettled && second() < model_.seconds)
        outcome_.discarded += step.discards.size();
      recheck(i, step.recheck);
      more = step.set.has_value();
      if (step.set) merge(i, *step.set);
      if (more || !step.discards.empty()) unblock_parents(i);
    }
    for (const auto& [input, sync] : forecasts(stage.join, now_, outlet(i), arrived))
      send(parents(i)[input], sync);
  }

  void merge(std::size_t i, const Join::Set& set) {
    Stage& stage = stages_[i];
    Frame merged{{i + 1, ++stage.sequence, supply_period(stage.join.inputs, {})},
                 Time::max(),
                 Time::min(),
                 Time::max()};
    for (const unsigned input : set.members) {
      const Frame member = stage.members[input].front();
      stage.members[input].pop_front();
      merged.from.path = std::max(merged.from.path, member.from.path);
      merged.oldest = std::min(merged.oldest, member.oldest);
      merged.instant = std::min(merged.instant, member.instant);
      merged.newest = std::max(merged.newest, member.newest);
    }
    merged.from.longest_path = merged.from.path + least_to_go(stage.join).value_or(0ns);
    outcome_.partial_sets += set.complete ? 0 : 1;
    stage.unit.arrive(now_);
    enqueue(i, merged);
  }

  void enqueue(std::size_t i, const Frame& frame) {
    stages_[i].queue.push_back(frame);
    if (Overlap* overlap = overload_.overlap(frame.from.origin))
      overlap->occupy(&stages_[i], now_ + stages_[i].unit.cost().mean());
    std::size_t in_flight = 0;
    for (const Stage& stage : stages_) in_flight += stage.unit.frames();
    outcome_.most_in_flight = std::max(outcome_.most_in_flight, in_flight);
    after(0ns, [this, i] { start(i); });
  }

  void unblock_parents(std::size_t i) {
    for (const std::size_t parent : parents(i)) {
      if (stages_[parent].blocked)
        after(0ns, [this, parent] {
          if (stages_[parent].blocked) push(parent);
        });
    }
  }

  void start(std::size_t i) {
    Stage& stage = stages_[i];
    if (stage.running || stage.queue.empty()) return;
    if (model_.recipe == Recipe::kLeakyOnce && i == 0 &&
        std::ranges::any_of(stages_ | std::views::drop(1), &Stage::busy))
      return;
    Frame frame = stage.queue.front();
    stage.queue.pop_front();
    const StageModel& model = model_.stages[i];
    const Duration cost = from_ms(model.cost(second(), stage.random));
    frame.from.path += cost;
    stage.running = frame;
    if (const std::optional<Bottleneck> news = stage.unit.take_downstream_news(now_)) {
      for (const Edge& edge : stage.children) send(edge.stage, *news);
    }
    stage.unit.start(now_, frame.from.sequence);

    int outputs = model.outputs ? model.outputs(stage.started, second()) : 1;
    ++stage.started;
    for (; outputs > 0; --outputs)
      std::ranges::copy(stage.children, std::back_inserter(stage.undelivered));
    if (model.computes) {
      share_processors();
      stage.left = cost;
      share_processors();
    } else {
      after(cost, [this, i] { push(i); });
    }
    review_later(i);
    unblock_parents(i);
  }

  // Credits the stages that compute with their progress, and plans the next one's end.
  void share_processors() {
    std::size_t busy = 0;
    std::optional<std::size_t> first;
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      Stage& stage = stages_[i];
      if (!stage.left) continue;
      const Duration passed = now_ - shared_.since;
      *stage.left -= scale(passed, shared_.speed);
      stage.usage.computing += scale(passed, shared_.running);
      stage.usage.queuing += scale(passed, 1 - shared_.running);
      busy += model_.stages[i].threads;
      if (!first || stage.left < stages_[*first].left) first = i;
    }
    const auto used = static_cast<double>(std::min(busy, model_.processors));
    const double others = std::max(1.0, static_cast<double>(model_.processors) - 1);
    shared_ = {now_, shared_.plan + 1};
    if (!first) return;
    shared_.running = used / static_cast<double>(busy);
    shared_.speed = shared_.running / (1 + model_.interference * (used - 1) / others);
    const Duration left = non_negative(stages_[*first].left.value_or(0ns));
    after(scale(left, 1 / shared_.speed), [this, i = *first, plan = shared_.plan] {
      if (plan != shared_.plan) return;
      share_processors();
      stages_[i].left.reset();
      share_processors();
      push(i);
    });
  }

  void review_later(std::size_t i) {
    const std::optional<Time> when = stages_[i].unit.next_review(now_);
    if (!when) return;
    after(*when - now_, [this, i, item = stages_[i].started] {
      if (item != stages_[i].started || !stages_[i].running) return;
      post(i, stages_[i].unit.review(now_));
      review_later(i);
    });
  }

  // Hands on the outputs of stage i, blocking as the elements do when a slot is full.
  void push(std::size_t i) {
    Stage& stage = stages_[i];
    const Frame frame = stage.running.value_or(Frame{});
    for (; !stage.undelivered.empty(); stage.undelivered.pop_front()) {
      const bool again = std::exchange(stage.blocked, false);
      const Edge edge = stage.undelivered.front();
      if (!(is_join(edge.stage) ? offer_to_join(edge, frame, again)
                                : offer(edge.stage, frame, again))) {
        stage.blocked = true;
        stage.unit.begin_wait(now_, std::nullopt);
        return;
      }
      stage.unit.end_wait(now_);
    }
    if (stage.children.empty() && (!model_.records || model_.records(second()))) {
      outcome_.results.push_back({second(), 1000 * to_seconds(now_ - frame.oldest),
                                  1000 * to_seconds(frame.newest - frame.oldest), i});
    }
    stage.running.reset();
    const auto [timing, outbox] = stage.unit.finish(now_);
    const bool limited = timing && report_work(stage, frame, timing->working);
    post(i, outbox);
    if (limited) step_gate(frame.from.origin - 1, GateControl::Occasion::kNews);
    start(i);
    if (leaky()) start(0);
  }

  // Returns true if the frame's gate may be waiting for this.
  bool report_work(Stage& stage, const Frame& frame, Duration working) {
    const Overload::Usage usage = std::exchange(stage.usage, {});
    if (usage.computing > 0ns || overload_.overlap(frame.from.origin) != nullptr) {
      overload_.report(now_, frame.from.origin, &stage,
                       {now_ - working, 1, working, usage.computing, usage.queuing});
    }
    Overlap* overlap = overload_.overlap(frame.from.origin);
    if (overlap == nullptr) return false;
    overlap->result(now_, &stage, frame.oldest);
    if (!stage.busy()) overlap->vacate(now_, &stage);
    return true;
  }

  bool offer(std::size_t i, const Frame& frame, bool again) {
    if (leaky()) {
      stages_[i].queue.clear();
    } else if (!again) {
      post(i, stages_[i].unit.arrive(now_));
    }
    if (!predictive() && !stages_[i].queue.empty()) return false;
    enqueue(i, frame);
    return true;
  }

  bool offer_to_join(Edge edge, const Frame& frame, bool again) {
    Stage& stage = stages_[edge.stage];
    JoinInput& input = stage.join.inputs.at(edge.input);
    const Arrival arrival{.feed = predictive() ? Feed::kPaced : Feed::kBlocking,
                          .forecasts = predictive(),
                          .instant = frame.instant,
                          .duration = from_ms(1000 / model_.fps),
                          .provenance = frame.from};
    if (!again) {
      input.observe(now_, arrival);
      assign_leads(stage.join);
    }
    if (!again && model_.settings.policy == Policy::kReactive) {
      if (const auto sync = report_congestion(input, outlet(edge.stage))) {
        send(parents(edge.stage)[edge.input], *sync);
      }
    }
    if (!Join::has_room(input, outlet(edge.stage))) return false;
    input.store(now_, arrival);
    stage.members[edge.input].push_back(frame);
    form_sets(edge.stage, edge.input);
    return true;
  }

  void post(std::size_t i, const Outbox& outbox) {
    if (is_gate(i)) {
      stages_[i].gate.receive(now_, outbox);
      step_gate(i, GateControl::Occasion::kNews);
      return;
    }
    for (const std::size_t parent : parents(i)) {
      if (outbox.instant) send(parent, *outbox.instant);
      if (outbox.bottleneck) send(parent, *outbox.bottleneck);
      if (outbox.sync && !is_join(i)) send(parent, *outbox.sync);
    }
    if (!is_join(i)) return;
    if (outbox.sync) {
      for (const auto& [input, sync] : relay_congestion(stages_[i].join, *outbox.sync))
        send(parents(i)[input], sync);
    }
    form_sets(i, std::nullopt);
  }

  template <class Message>
  void send(std::size_t to, const Message& message) {
    ++outcome_.messages;
    const Channel& channel = model_.channel;
    if (second() >= channel.silent_from && second() < channel.silent_until) return;
    const auto deliver = [this, to, message] { post(to, stages_[to].unit.receive(now_, message)); };
    for (int copies = chance(channel.repeated) ? 2 : 1; copies > 0; --copies) {
      if (chance(channel.lost)) continue;
      if (channel.latest_ms == 0) {
        deliver();
      } else {
        after(from_ms(std::uniform_real_distribution(0.0, channel.latest_ms)(random_)), deliver);
      }
    }
  }

  Model model_;
  Random random_;
  std::multimap<Time, std::function<void()>> agenda_;
  Time now_;
  std::deque<Stage> stages_;
  Outcome outcome_;
  Overload overload_;
  bool has_join_ = false;
  struct {
    Time since;
    std::uint64_t plan = 0;
    double running = 1;  ///< The share of the time for which each stage has a processor.
    double speed = 1;
  } shared_;
};

}  // namespace

Cost steady(double ms, double cv) {
  const double sigma = std::sqrt(std::log1p(cv * cv));
  return [=](double, Random& random) {
    return cv == 0 ? ms : ms * std::lognormal_distribution(-sigma * sigma / 2, sigma)(random);
  };
}

Cost stepping(double ms_before, double second, double ms_after) {
  return [=](double now, Random&) { return now < second ? ms_before : ms_after; };
}

Cost heavy_tailed(double mean_ms) {
  return [=](double, Random& random) {
    constexpr double kShape = 2.5;
    const double uniform = 1 - std::uniform_real_distribution()(random);
    return mean_ms * (kShape - 1) / kShape / std::pow(uniform, 1 / kShape);
  };
}

Model chain_of(const std::vector<double>& costs_ms, double cv) {
  Model chain;
  chain.stages.push_back({steady(0.01)});
  for (const double ms : costs_ms)
    chain.stages.push_back({steady(ms, cv), {chain.stages.size() - 1}});
  return chain;
}

Outcome::Figures Outcome::between(double from, double until,
                                  std::optional<std::size_t> sink) const {
  Figures figures{};
  std::vector<double> seconds;
  double last_age = 0;
  for (const Result& result : results) {
    if (result.second < from || result.second >= until || result.sink != sink.value_or(result.sink))
      continue;
    if (!seconds.empty()) {
      const double gap = result.second - seconds.back();
      figures.staleness_ms += gap * (last_age + 500 * gap);
    }
    last_age = result.age_ms;
    seconds.push_back(result.second);
    figures.mean_ms += result.age_ms;
    figures.worst_ms = std::max(figures.worst_ms, result.age_ms);
  }
  // With too little to measure these are NaN, which fails every comparison.
  const auto count = static_cast<double>(seconds.size());
  figures.mean_ms /= count;
  figures.fps = seconds.size() < 2 ? NAN : (count - 1) / (seconds.back() - seconds.front());
  figures.staleness_ms *= figures.fps / (count - 1);
  return figures;
}

Outcome simulate(const Model& chain) { return Simulation(chain).run(); }

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/core/service_simulation.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <utility>

#include "gst/core/control/gate_control.hpp"
#include "gst/core/service/dispatcher.hpp"
#include "gst/core/service/rota.hpp"

namespace jit::test::farm {
namespace {

using namespace service;
using Action = std::function<void()>;

constexpr Time kStart(1000s);
// After the callers' last frames, this is left for the answers.
constexpr double kDrainSeconds = 120;
constexpr Duration kDeathNoticed = 20ms;
constexpr std::size_t kLeastConnections = 32;
constexpr std::size_t kMaxEventsAtOnce = 200'000;
// No two cameras have quite the same rate, so their phases drift through all cases.
constexpr double kRateSpread = 0.002;

Duration in_ms(double ms) { return scale(1ms, ms); }

/// A stage that works on one frame at a time, each known by its capture.
struct Step {
  Unit unit;
  Duration cost;
  std::deque<Time> queue = {};
  std::uint64_t started = 0;
};

/// A gate, an optional stage, the calling element, and another optional stage.
struct Source {
  enum Place : std::uint8_t { kGate, kBefore, kBehind };
  struct Held {
    Time captured;
    enum : std::uint8_t { kOpen, kAnswered, kGone } state = kOpen;
  };

  Duration period{};
  Duration known_period{};
  GateControl gate;
  std::vector<Step> steps;
  Forecaster forecaster{9};
  Demand demand;
  std::map<FrameId, Held> held;
  Time gate_alarm;
  Time alarm;
  bool woken = false;
};

/// What a Desk does.
struct Host {
  Rota rota;
  std::vector<std::size_t> clients = {};
  std::vector<bool> busy = {};
  std::map<Rota::Key, std::pair<Time, bool>> waiting = {};  ///< Since when, and if it is poison.
  Time alarm = {};
  bool dead = false;
};

struct Sent {
  std::size_t caller;
  std::size_t server;
  double second;
};

class FarmSimulation {
 public:
  explicit FarmSimulation(const Model& model) : model_(model), random_(model.seed) {
    outcome_.measured = {model.settled, model.seconds};
    outcome_.callers.resize(model.callers.size());
    outcome_.servers.resize(model.servers.size());
    for (const ServerModel& each : model.servers)
      hosts_.push_back({.rota = Rota(each.lanes), .busy = std::vector<bool>(each.lanes)});
    std::map<std::size_t, std::size_t> sizes;
    for (std::size_t i = 0; i < model.callers.size(); ++i) {
      ++sizes[model.callers[i].process];
      add_source(i);
    }
    for (const auto& [process, size] : sizes) {
      std::vector<std::size_t> all(hosts_.size());
      std::iota(all.begin(), all.end(), 0);
      std::ranges::shuffle(all, random_);
      all.resize(std::min(all.size(), std::max(size, kLeastConnections)));
      for (const std::size_t s : all) hosts_[s].clients.push_back(process);
    }
    for (std::size_t s = 0; s < hosts_.size(); ++s) {
      const Span life = model.servers[s].life;
      at(time_of(life.from), [this, s] {
        for (const std::size_t client : hosts_[s].clients) hosts_[s].rota.add_client(client);
        work(s, true);
      });
      if (life.until != kNever) at(time_of(life.until), [this, s] { die(s); });
    }
  }

  Outcome run() {
    std::size_t at_once = 0;
    while (!agenda_.empty() && second() < model_.seconds + kDrainSeconds) {
      auto next = agenda_.extract(agenda_.begin());
      at_once = next.key() == now_ ? at_once + 1 : 0;
      if (at_once > kMaxEventsAtOnce) {
        outcome_.faults.emplace_back("endless messages");
        return outcome_;
      }
      now_ = next.key();
      next.mapped()();
    }
    check_the_end();
    std::size_t frames = 0;
    for (const Outcome::Server& each : outcome_.servers) frames += each.frames;
    outcome_.messages_per_frame = static_cast<double>(messages_) / static_cast<double>(frames);
    return outcome_;
  }

 private:
  static Time time_of(double second) { return kStart + scale(1s, std::min(second, 1e6)); }
  [[nodiscard]] double second() const { return to_seconds(now_ - kStart); }
  void at(Time time, Action action) { agenda_.emplace(std::max(time, now_), std::move(action)); }
  void set_alarm(Time& alarm, std::optional<Time> when, Action action) {
    if (!when || (alarm > now_ && alarm <= *when)) return;
    at(alarm = *when, std::move(action));
  }
  double uniform(double from, double to) {
    return std::uniform_real_distribution(from, to)(random_);
  }
  Dispatcher& dispatcher_of(std::size_t i) { return dispatchers_[model_.callers[i].process]; }

  void note_stranded(const Sent& sent) {
    const ServerModel& model = model_.servers[sent.server];
    for (const Span span : {model.frozen, model.hung, Span{model.life.until}}) {
      if (sent.second >= span.until || second() < span.from) continue;
      ++outcome_.callers[sent.caller].stranded;
      return;
    }
  }

  void check_the_end() {
    for (const auto& [key, sent] : sent_) note_stranded(sent);
    const bool is_served = std::ranges::any_of(hosts_, [this](const Host& host) {
      return !host.dead && std::ranges::count(host.busy, true) == 0 && !model_.poison_hangs;
    });
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      if (is_served && !sources_[i].held.empty())
        outcome_.faults.emplace_back("a frame never ends");
      dispatcher_of(i).remove_caller(i);
    }
    if (!is_served) return;
    if (!agenda_.empty()) outcome_.faults.emplace_back("it never comes to rest");
    for (auto& [process, dispatcher] : dispatchers_) {
      for (const auto& [s, order] : dispatcher.take_orders())
        hosts_[s].rota.cancel({process, std::get<Dispatcher::Cancel>(order).call});
      if (dispatcher.calls() > 0 || !dispatcher.stalled().empty())
        outcome_.faults.emplace_back("a dispatcher keeps a call");
      for (const Host& host : hosts_) {
        if (!host.dead && host.rota.calls_of(process) > 0)
          outcome_.faults.emplace_back("a rota keeps a call");
      }
    }
  }

  // A camera's pipeline.

  void add_source(std::size_t i) {
    const CallerModel& model = model_.callers[i];
    Source& source = sources_.emplace_back();
    for (const double ms : {0.01, model.before_ms, model.behind_ms}) {
      source.steps.push_back({Unit(source.steps.size() + 1, source.steps.empty()), in_ms(ms)});
      source.steps.back().unit.set_pacing(Pacing{Policy::kPredictive, true});
    }
    if (model.fps == 0) {
      wake(i);
      return;
    }
    source.period = scale(1s, uniform(1 - kRateSpread, 1 + kRateSpread) / model.fps);
    at(now_ + scale(source.period, uniform(0, 1)), [this, i] { capture(i); });
  }

  void capture(std::size_t i) {
    Source& source = sources_[i];
    if (second() >= model_.seconds) {
      source.gate.flush();
      return;
    }
    at(now_ + source.period, [this, i] { capture(i); });
    if (model_.callers[i].silent.has(second())) return;
    const GateArrival frame{{.arrived = now_, .presentation = now_.time_since_epoch()}, now_};
    source.gate.follow(frame, source.steps[Source::kGate].unit.prospect(now_));
    source.gate.store(nullptr, frame);
    step_gate(i, GateControl::Occasion::kArrival);
  }

  void step_gate(std::size_t i, GateControl::Occasion occasion) {
    Source& source = sources_[i];
    if (source.gate.empty()) return;
    const FirstStage first{source.steps[Source::kGate].unit.prospect(now_)};
    GateControl::Step step = source.gate.step(now_, first, occasion);
    if (step.offer) step = source.gate.step(now_, first, GateControl::Occasion::kProcessor);
    set_alarm(source.gate_alarm, step.recheck,
              [this, i] { step_gate(i, GateControl::Occasion::kNews); });
    if (!step.ticket) return;
    source.known_period = step.ticket->period;
    enter(i, Source::kGate, step.ticket->captured);
  }

  void enter(std::size_t i, Source::Place place, Time captured) {
    Step& step = sources_[i].steps[place];
    step.queue.push_back(captured);
    const Outbox outbox = step.unit.arrive(now_);
    if (step.queue.size() == 1) begin(i, place);
    if (place != Source::kGate) post(i, place, outbox);
  }

  void begin(std::size_t i, Source::Place place) {
    Step& step = sources_[i].steps[place];
    step.unit.start(now_, ++step.started);
    at(now_ + step.cost, [this, i, place, &step] {
      const Time captured = step.queue.front();
      if (place == Source::kBehind) {
        record(i, captured);
      } else if (place == Source::kGate && model_.callers[i].before_ms > 0) {
        enter(i, Source::kBefore, captured);
      } else {
        arrive(i, captured);
      }
      const Outbox outbox = step.unit.finish(now_).second;
      step.queue.pop_front();
      if (!step.queue.empty()) begin(i, place);
      post(i, place, outbox);
    });
  }

  void post(std::size_t i, Source::Place from, const Outbox& outbox) {
    Source& source = sources_[i];
    if (from == Source::kGate) {
      source.gate.receive(now_, outbox);
      step_gate(i, GateControl::Occasion::kNews);
    } else if (outbox.sync && from == Source::kBefore) {
      post(i, Source::kGate, source.steps[Source::kGate].unit.receive(now_, *outbox.sync));
    } else if (outbox.sync && outbox.sync->forecast) {
      source.demand.receive(now_, *outbox.sync, *outbox.sync->forecast);
      wake(i);
    }
  }

  void record(std::size_t i, Time captured) {
    outcome_.callers[i].results.push_back({second(), 1000 * to_seconds(now_ - captured)});
  }

  // The calling element.

  void arrive(std::size_t i, Time captured) {
    Source& source = sources_[i];
    Outcome::Caller& counts = outcome_.callers[i];
    source.held[counts.arrived] = {captured};
    counts.most_held = std::max(counts.most_held, source.held.size());
    source.forecaster.count_arrival();
    dispatcher_of(i).arrive(now_, i, counts.arrived++);
    step(i, Forecaster::Occasion::kArrival);
  }

  void wake(std::size_t i) {
    if (std::exchange(sources_[i].woken, true)) return;
    at(now_, [this, i] {
      Source& source = sources_[i];
      source.woken = false;
      step(i, Forecaster::Occasion::kOwnProgress);
      while (model_.callers[i].fps == 0 && second() < model_.seconds &&
             source.held.size() < dispatcher_of(i).window())
        arrive(i, now_);
    });
  }

  void end_frame(std::size_t i, FrameId frame, bool answered) {
    const auto held = sources_[i].held.find(frame);
    if (held == sources_[i].held.end() || held->second.state != Source::Held::kOpen) {
      outcome_.faults.emplace_back("a frame ends twice");
      return;
    }
    held->second.state = answered ? Source::Held::kAnswered : Source::Held::kGone;
  }

  // Results leave in the order of their frames.
  void hand_on(std::size_t i) {
    Source& source = sources_[i];
    while (!source.held.empty() && source.held.begin()->second.state != Source::Held::kOpen) {
      const Source::Held held = source.held.extract(source.held.begin()).mapped();
      if (held.state == Source::Held::kGone) continue;
      if (model_.callers[i].behind_ms == 0) {
        record(i, held.captured);
        continue;
      }
      source.demand.input_started();
      enter(i, Source::kBehind, held.captured);
      source.demand.input_finished(now_);
    }
  }

  void step(std::size_t i, Forecaster::Occasion occasion) {
    Source& source = sources_[i];
    const CallerModel& model = model_.callers[i];
    Dispatcher& dispatcher = dispatcher_of(i);
    hand_on(i);
    const Outlook behind = source.demand.outlook({source.held.size(), now_, now_});
    const Dispatcher::Progress progress = dispatcher.step(
        now_, i,
        {.weight = model.weight,
         .paced = model.fps > 0,
         .period = std::max({source.known_period, in_ms(model.before_ms), behind.period}),
         .taken = behind.output_wanted.value_or(Time()),
         .camera_period = source.known_period});
    Wish wish = dispatcher.wish(now_, i);
    send_orders(model.process);
    for (const Dispatcher::Assignment& each : progress.assignments) submit(i, each);
    Outcome::Caller& counts = outcome_.callers[i];
    for (const FrameId frame : progress.dropped) end_frame(i, frame, false);
    for (const FrameId frame : progress.refused) end_frame(i, frame, false);
    counts.dropped += progress.dropped.size();
    counts.refused.insert(counts.refused.end(), progress.refused.begin(), progress.refused.end());
    counts.pauses += progress.pauses ? 1 : 0;
    hand_on(i);
    set_alarm(source.alarm, progress.review, [this, i] { wake(i); });

    wish.period = std::max(wish.period, behind.period);
    wish.delay += behind.delay;
    const std::optional<Sync> sync = source.forecaster.forecast(now_, wish, occasion);
    const Source::Place place = model.before_ms > 0 ? Source::kBefore : Source::kGate;
    if (sync && model.fps > 0) post(i, place, source.steps[place].unit.receive(now_, *sync));
  }

  // The links.

  void count_message() { messages_ += outcome_.measured.has(second()) ? 1 : 0; }

  void on_host(std::size_t s, Time time, Action action) {
    const Span frozen = model_.servers[s].frozen;
    if (time >= time_of(frozen.from) && time < time_of(frozen.until)) time = time_of(frozen.until);
    at(time, [this, s, action = std::move(action)] {
      if (!hosts_[s].dead) action();
    });
  }

  void send_orders(std::size_t process) {
    for (const auto& [server, order] : dispatchers_[process].take_orders()) {
      count_message();
      on_host(server, now_ + in_ms(model_.link_ms), [this, process, s = server, own = order] {
        if (const auto* booking = std::get_if<Booking>(&own)) {
          hosts_[s].rota.book(now_, process, *booking);
        } else {
          hosts_[s].rota.cancel({process, std::get<Dispatcher::Cancel>(own).call});
        }
        publish(s);
      });
    }
  }

  void submit(std::size_t i, const Dispatcher::Assignment& assignment) {
    const std::size_t s = assignment.server;
    const Rota::Key key{model_.callers[i].process, assignment.call};
    sent_[key] = {i, s, second()};
    const bool poison = model_.callers[i].poison.has(static_cast<double>(assignment.frame));
    on_host(s, now_ + in_ms(model_.link_ms + model_.frame_ms), [this, s, key, poison] {
      if (!hosts_[s].rota.arrive(now_, key)) outcome_.faults.emplace_back("a frame is not booked");
      hosts_[s].waiting[key] = {now_, poison};
      work(s, false);
    });
  }

  void answer(std::size_t s, Rota::Key key, Duration held) {
    at(now_ + in_ms(model_.link_ms), [this, s, key, held] {
      Dispatcher& dispatcher = dispatchers_[key.client];
      note_stranded(sent_.extract(key).mapped());
      const auto whose = dispatcher.answer(now_, s, key.call, held);
      for (const CallerId i : dispatcher.stalled()) wake(i);
      if (!whose) return;
      ++outcome_.callers[whose->first].answered;
      end_frame(whose->first, whose->second, true);
      wake(whose->first);
    });
  }

  // A server.

  void ring_at(std::size_t s, std::optional<Time> when) {
    Host& host = hosts_[s];
    if (!when || (host.alarm > now_ && host.alarm <= *when)) return;
    on_host(s, host.alarm = *when, [this, s, time = *when] {
      if (hosts_[s].alarm != time) return;
      publish(s);
      work(s, false);
    });
  }

  void publish(std::size_t s) {
    Rota::News news = hosts_[s].rota.plan(now_);
    for (auto& each : news.timetables) {
      count_message();
      at(now_ + in_ms(model_.link_ms), [this, s, own = std::move(each)] {
        for (const CallerId i : dispatchers_[own.first].hear(now_, s, own.second)) wake(i);
      });
    }
    ring_at(s, news.review);
  }

  void work(std::size_t s, bool has_news) {
    Host& host = hosts_[s];
    for (std::size_t lane = 0; lane < host.busy.size(); ++lane) {
      if (host.busy[lane]) continue;
      const Rota::Batch batch = host.rota.take(now_, lane, model_.servers[s].max);
      if (has_news || !batch.calls.empty()) publish(s);
      ring_at(s, batch.retry);
      if (!batch.calls.empty()) run_batch(s, lane, batch.calls);
    }
  }

  void run_batch(std::size_t s, std::size_t lane, const std::vector<Rota::Key>& calls) {
    Host& host = hosts_[s];
    const ServerModel& model = model_.servers[s];
    Outcome::Server& counts = outcome_.servers[s];
    host.busy[lane] = true;
    std::vector<std::pair<Rota::Key, Time>> jobs;
    for (const Rota::Key& key : calls) {
      const auto [since, poison] = host.waiting.extract(key).mapped();
      jobs.emplace_back(key, since);
      counts.poisoned |= poison;
    }
    if (outcome_.measured.has(second())) {
      counts.frames += calls.size();
      ++counts.batches;
    }
    const double sigma = std::sqrt(std::log1p(model.jitter * model.jitter));
    const double luck = std::exp(sigma * std::normal_distribution()(random_) - sigma * sigma / 2);
    Time end = now_ + in_ms(model.cost(calls.size(), second()) * luck);
    if (model.hung.has(to_seconds(end - kStart))) end = time_of(model.hung.until);
    if (counts.poisoned) {
      if (!model_.poison_hangs) at(now_ + (end - now_) / 2, [this, s] { die(s); });
      return;
    }
    on_host(s, end, [this, s, lane, jobs] {
      for (const auto& [key, since] : jobs) answer(s, key, now_ - since);
      hosts_[s].busy[lane] = false;
      work(s, true);
    });
  }

  void die(std::size_t s) {
    if (std::exchange(hosts_[s].dead, true)) return;
    at(now_ + in_ms(model_.link_ms) + kDeathNoticed, [this, s] {
      for (const std::size_t client : hosts_[s].clients) {
        for (const CallerId i : dispatchers_[client].remove_server(now_, s, true)) wake(i);
      }
    });
  }

  Model model_;
  std::mt19937_64 random_;
  std::multimap<Time, Action> agenda_;
  Time now_ = kStart;
  std::deque<Source> sources_;
  std::deque<Host> hosts_;
  std::map<std::size_t, Dispatcher> dispatchers_;
  std::map<Rota::Key, Sent> sent_;  ///< The frames that are unanswered.
  std::size_t messages_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Model& model) { return FarmSimulation(model).run(); }

}  // namespace jit::test::farm

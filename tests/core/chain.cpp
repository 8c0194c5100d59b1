// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/core/chain.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "gst/core/control/slot.hpp"
#include "gst/core/control/unit.hpp"

namespace jit::test {
namespace {

Duration from_ms(double ms) { return scale(1ms, ms); }

struct Frame {
  std::uint64_t number;
  Time captured;
};

class Simulation {
 public:
  explicit Simulation(const Chain& chain) : chain_(chain), random_(chain.seed) {
    admission_.configure(chain.settings);
    for (std::size_t i = 0; i < chain.stages.size(); ++i) {
      stages_.push_back({Unit(i + 1, i == 0)});
      stages_.back().unit.set_name(std::to_string(i));
      stages_.back().unit.set_pacing(Pacing{chain.settings.policy, true});
    }
  }

  Outcome run() {
    capture();
    while (!agenda_.empty()) {
      auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
    return outcome_;
  }

 private:
  struct Stage {
    Unit unit;
    std::deque<Frame> queue = {};
    std::optional<Frame> running = {};
    int outputs_left = 0;
    bool blocked = false;
    std::uint64_t inputs = 0;
  };

  [[nodiscard]] double second() const { return to_seconds(now_.time_since_epoch()); }
  void after(Duration delay, std::function<void()> action) {
    agenda_.emplace(now_ + delay, std::move(action));
  }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  void capture() {
    if (second() >= chain_.seconds) {
      if (const Bottleneck* best = stages_[0].unit.bottleneck(now_)) outcome_.bottleneck = *best;
      slot_.skip_all();
      return;
    }
    ++outcome_.captured;
    admission_.frame_arrived(now_);
    slot_.offer(now_, FrameTraits{.arrived = now_, .presentation = {}}, Skip::kAny, 0ns);
    admit();
    after(from_ms(1000 / chain_.fps), [this] { capture(); });
  }

  void admit() {
    if (slot_.head() == nullptr) return;
    const Prospect prospect = stages_[0].unit.prospect(now_);
    const Verdict verdict = admission_.judge(now_, {slot_.head()->item, true}, prospect);
    if (verdict.limit == Verdict::Limit::kNone) {
      admission_.admitted(now_, prospect);
      arrive(0, {++outcome_.admitted, slot_.take().item});
    } else if (verdict.recheck && (alarm_ <= now_ || *verdict.recheck < alarm_)) {
      alarm_ = *verdict.recheck;
      after(alarm_ - now_, [this] { admit(); });
    }
  }

  void arrive(std::size_t i, Frame frame) {
    stages_[i].queue.push_back(frame);
    std::size_t in_flight = 0;
    for (const Stage& stage : stages_) in_flight += stage.unit.frames();
    outcome_.most_in_flight = std::max(outcome_.most_in_flight, in_flight);
    if (i == 0) stages_[i].unit.arrive(now_);
    after(0ns, [this, i] { start(i); });
  }

  void start(std::size_t i) {
    Stage& stage = stages_[i];
    if (stage.running || stage.queue.empty()) return;
    const Frame frame = stage.queue.front();
    stage.running = frame;
    stage.queue.pop_front();
    const std::optional<Bottleneck> news = stage.unit.take_downstream_news(now_);
    if (news && i + 1 < stages_.size()) send(i + 1, *news);
    stage.unit.start(now_, frame.number);

    const StageModel& model = chain_.stages[i];
    stage.outputs_left = model.outputs ? model.outputs(stage.inputs, second()) : 1;
    ++stage.inputs;
    after(from_ms(model.cost(second(), random_)), [this, i, frame] { push(i, frame); });
    if (i > 0 && stages_[i - 1].blocked) {
      after(0ns, [this, i] { push(i - 1, stages_[i - 1].running.value_or(Frame{})); });
    }
  }

  // Hands on the outputs of stage i, blocking as the elements do when a one-slot stage is full.
  void push(std::size_t i, Frame frame) {
    Stage& stage = stages_[i];
    for (; stage.outputs_left > 0; --stage.outputs_left) {
      if (i + 1 == stages_.size()) {
        outcome_.results.push_back({second(), 1000 * to_seconds(now_ - frame.captured)});
        continue;
      }
      if (!std::exchange(stage.blocked, false)) post(i + 1, stages_[i + 1].unit.arrive(now_));
      if (chain_.settings.policy != Policy::kPredictive && !stages_[i + 1].queue.empty()) {
        stage.blocked = true;
        stage.unit.begin_wait(now_, std::nullopt);
        return;
      }
      stage.unit.end_wait(now_);
      arrive(i + 1, frame);
    }
    stage.running.reset();
    post(i, stage.unit.finish(now_).second);
    start(i);
  }

  void post(std::size_t from, const Outbox& outbox) {
    if (from == 0) {
      admission_.receive(now_, outbox);
      admit();
      return;
    }
    if (outbox.bottleneck) send(from - 1, *outbox.bottleneck);
    if (outbox.sync) send(from - 1, *outbox.sync);
  }

  template <class Message>
  void send(std::size_t to, const Message& message) {
    ++outcome_.messages;
    const Channel& channel = chain_.channel;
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

  Chain chain_;
  Random random_;
  std::multimap<Time, std::function<void()>> agenda_;
  Time now_;
  Time alarm_;
  Admission admission_;
  Slot<Time> slot_;
  std::vector<Stage> stages_;
  Outcome outcome_;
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

Chain chain_of(const std::vector<double>& costs_ms, double cv) {
  Chain chain;
  chain.stages.push_back({steady(0.01)});
  for (const double ms : costs_ms) chain.stages.push_back({steady(ms, cv)});
  return chain;
}

Outcome::Figures Outcome::between(double from, double until) const {
  Figures figures{};
  std::vector<double> seconds;
  for (const Result& result : results) {
    if (result.second < from || result.second >= until) continue;
    seconds.push_back(result.second);
    figures.mean_ms += result.age_ms;
    figures.worst_ms = std::max(figures.worst_ms, result.age_ms);
  }
  // With too little to measure these are NaN, which fails every comparison.
  const auto count = static_cast<double>(seconds.size());
  figures.mean_ms /= count;
  figures.fps = seconds.size() < 2 ? NAN : (count - 1) / (seconds.back() - seconds.front());
  return figures;
}

Outcome simulate(const Chain& chain) { return Simulation(chain).run(); }

}  // namespace jit::test

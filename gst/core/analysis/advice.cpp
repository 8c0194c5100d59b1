// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/advice.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <string_view>

#include "gst/core/analysis/figures.hpp"

namespace jit::trace {
namespace {

using Place = Edit::Place;

// A change must gain this much to be worth a user's while, and to stand out from the noise.
constexpr double kWorthwhile = 1.15;
// A wait is worth a word if it is this share of the latency, and long enough to notice.
constexpr double kLargeShare = 0.25;
constexpr Duration kNoticeable = 10ms;
// More than a start explains.
constexpr std::uint64_t kManyInputs = 10;

bool is_gate(const Node& node) {
  return node.factory == "jitsrc" || node.factory == "typebroker" || node.factory == "brokersrc";
}

bool is_stock_queue(const Node& node) {
  return node.factory == "queue" || node.factory == "queue2";
}

bool can_skip(std::string_view caps) {
  return caps.starts_with("video/x-raw") || caps.starts_with("video/x-bayer") ||
         caps.starts_with("image/");
}

// Works out the changes along one way from a source to a sink.
class Planner {
 public:
  Planner(const Trace& trace, const Summary& summary, NodeId bottleneck)
      : trace_(&trace),
        summary_(&summary),
        path_(path_through(trace, summary, bottleneck)),
        slow_(static_cast<std::size_t>(std::ranges::find(path_, bottleneck) - path_.begin())) {}

  [[nodiscard]] const std::vector<NodeId>& path() const { return path_; }

  Advice plan() {
    if (slow_ == 0) return {node(0).name + " itself sets the rate: the rest waits for its frames."};
    const bool live = node(0).live;
    if (live && !place_gate()) {
      return {node(slow_).name +
              " cannot keep up, and no raw video comes before it, so single frames cannot be "
              "skipped. Lower the source's rate or size, or make it faster."};
    }
    const Duration period = live ? source_period() : 0ns;
    const Duration slowest = std::max(place_stages(period), 1ns);
    Advice advice{"", edits_};
    const double rate = 1 / to_seconds(std::max(slowest, period));
    const Duration latency = expected_latency(period, slowest);
    const Reading& now = reading(path_.size() - 1);
    const bool faster = rate > kWorthwhile / to_seconds(time_of_slow_stage());
    const bool fresher =
        live && (now.falling_behind || now.age.value_or(0ns) > scale(latency, kWorthwhile));
    if (edits_.empty() || !(faster || fresher || frees_others_)) return {nothing_to_gain()};

    advice.rate = rate;
    advice.text = describe_edits() + " Expect " + figure(rate) + " fps through " + node(slow_).name;
    if (live) {
      advice.latency = latency;
      advice.text +=
          ", and a latency of about " + time_figure(latency) + " at " + node(path_.size() - 1).name;
    }
    advice.text += ". This run had " + figure(reading(slow_).rate) + " fps" +
                   (live && now.age ? " and " + time_figure(*now.age) : "") + ".";
    if (frees_others_) advice.text += " The other branches then keep their own pace.";
    return advice;
  }

 private:
  [[nodiscard]] const Node& node(std::size_t at) const { return trace_->nodes[path_[at]]; }
  [[nodiscard]] const Reading& reading(std::size_t at) const {
    return summary_->readings[path_[at]];
  }

  // For each frame through the bottleneck. Packets are many to a frame, so behind an element that
  // multiplies buffers, their work adds up.
  [[nodiscard]] Duration cost(std::size_t at) const {
    const Duration work = reading(at).work.value_or(0ns);
    const auto runs = static_cast<double>(reading(at).total.runs);
    const auto frames = static_cast<double>(reading(slow_).total.runs);
    return at > slow_ && runs > frames && frames > 0 ? scale(work, runs / frames) : work;
  }

  [[nodiscard]] Duration time_of_slow_stage() const {
    for (const Stage& stage : summary_->stages) {
      if (stage.busiest == path_[slow_]) return std::max(stage.time, 1ns);
    }
    return 1ns;
  }

  [[nodiscard]] std::string_view caps_after(std::size_t at) const {
    const auto link = std::ranges::find_if(trace_->links, [&](const Link& each) {
      return each.from == path_[at] && each.to == path_[at + 1];
    });
    return link != trace_->links.end() ? std::string_view(link->caps) : "";
  }

  // A source that is held up delivers less than it would, so its caps know better.
  [[nodiscard]] Duration source_period() const {
    constexpr std::string_view kField = "framerate=(fraction)";
    const std::string_view caps = caps_after(feeder_);
    double rate = reading(feeder_).rate;
    if (const auto at = caps.find(kField); at != std::string_view::npos) {
      const std::string fraction(caps.substr(at + kField.size()));
      constexpr int kDecimal = 10;
      char* slash = nullptr;
      const auto frames = static_cast<double>(std::strtoul(fraction.c_str(), &slash, kDecimal));
      const auto seconds =
          static_cast<double>(*slash == '/' ? std::strtoul(slash + 1, nullptr, kDecimal) : 0);
      if (frames > 0 && seconds > 0) rate = frames / seconds;
    }
    constexpr double kLeastRate = 0.001;
    return scale(1s, 1 / std::max(rate, kLeastRate));
  }

  // False if there is no place for one.
  bool place_gate() {
    for (std::size_t at = slow_; at-- > 0;) {
      // Behind a tee, all branches run at the pace of the slowest, even with a gate before it.
      const bool shared =
          node(at).factory == "tee" && can_skip(caps_after(at)) && has_independent_branch(at);
      if (!is_gate(node(at)) && !shared) continue;
      if (shared) edits_.push_back({"typebroker", Place::kInstead, path_[at]});
      frees_others_ = shared && !drops_between(at, slow_);
      paced_ = !shared;
      feeder_ = std::max<std::size_t>(at, 1) - 1;
      first_ = at + 1;
      return true;
    }
    while (feeder_ < slow_ && !can_skip(caps_after(feeder_))) ++feeder_;
    if (feeder_ == slow_) return false;
    while (feeder_ + 1 < slow_ && (node(feeder_ + 1).factory == "capsfilter" ||
                                   node(feeder_ + 1).outer_name() == node(feeder_).outer_name())) {
      ++feeder_;
    }
    first_ = feeder_ + 1;
    if (is_stock_queue(node(first_))) {
      edits_.push_back({"jitsrc", Place::kInstead, path_[first_++]});
    } else {
      edits_.push_back({"jitsrc", Place::kAfter, path_[feeder_]});
    }
    return true;
  }

  [[nodiscard]] bool drops_between(std::size_t from, std::size_t to) const {
    while (from < to && reading(from).total.dropped == 0) ++from;
    return from < to;
  }

  // Whether a branch of that tee leads to a sink that the path's own branch does not.
  [[nodiscard]] bool has_independent_branch(std::size_t at) const {
    return std::ranges::any_of(trace_->after(path_[at]), [&](NodeId branch) {
      return path_through(*trace_, *summary_, branch).back() != path_.back() &&
             branch != path_[at + 1];
    });
  }

  // Cuts stages that are slower than they need be, and returns the slowest one's time.
  Duration place_stages(Duration period) {
    Duration floor = period;
    for (std::size_t at = first_; at < path_.size(); ++at) floor = std::max(floor, cost(at));
    const bool may_cut = !summary_->processors || !summary_->processors->limit;
    Duration slowest{};
    Duration stage{};
    for (std::size_t at = first_; at < path_.size(); ++at) {
      if (node(at).role == Role::kThread) {
        // Directly behind the gate, a queue splits off no work.
        if (is_stock_queue(node(at)) && node(0).live && !paced_ &&
            node(at).outer_name() == node(at).name) {
          edits_.push_back({at == first_ ? "" : "jitfilter", Place::kInstead, path_[at]});
        }
        stage = 0ns;
      } else if (at > 0 && may_cut && stage + cost(at) > scale(floor, kWorthwhile) &&
                 node(at).outer_name() != node(at - 1).outer_name()) {
        edits_.push_back({"jitfilter", Place::kBefore, path_[at]});
        stage = 0ns;
      }
      stage += cost(at);
      slowest = std::max(slowest, stage);
    }
    return slowest;
  }

  // The least age at the gate is the one without a backlog. A camera cannot be triggered, so when
  // frames are skipped, the one that goes in has waited for about a third of a period.
  [[nodiscard]] Duration expected_latency(Duration period, Duration slowest) const {
    Duration latency = reading(feeder_).total.least_age + (slowest > period ? period / 3 : 0ns);
    for (std::size_t at = first_; at < path_.size(); ++at) {
      latency += cost(at);
      if (node(at).role == Role::kFilter && node(at).factory != "tee")
        latency += reading(at).wait.value_or(0ns);
    }
    return latency;
  }

  [[nodiscard]] std::string describe_edits() const {
    std::vector<std::string> puts;
    std::string removals;
    for (const Edit& edit : edits_) {
      const std::string name = trace_->nodes[edit.node].outer_name();
      if (edit.element.empty()) {
        removals += " Take " + name + " out.";
      } else {
        puts.push_back(edit.element + " " + name_of(edit.place) + " " + name);
      }
    }
    std::string text = "Put ";
    for (const std::string& put : puts) {
      if (&put != &puts.front()) text += &put == &puts.back() ? " and " : ", ";
      text += put;
    }
    return text + "." + removals;
  }

  [[nodiscard]] std::string nothing_to_gain() const {
    const std::string& name = node(slow_).name;
    std::string text =
        name + " sets the rate, and " +
        (paced_ ? "the source is paced to it" : "neither a gate nor more stages would gain much") +
        ". For a higher rate, make it faster";
    if (node(slow_).role == Role::kFilter && name == node(slow_).outer_name())
      text += ", or if it keeps no state, run copies of it with jitfilter's replicas";
    return text + ".";
  }

  const Trace* trace_;
  const Summary* summary_;
  std::vector<NodeId> path_;
  // Places in the path.
  std::size_t slow_;
  std::size_t feeder_ = 0;  ///< What feeds the gate.
  std::size_t first_ = 0;   ///< What follows it.
  bool paced_ = false;      ///< The gate is there already.
  bool frees_others_ = false;
  std::vector<Edit> edits_;
};

const char* remedy_for_holding(const Node& node) {
  if (node.factory == "x264enc" || node.factory == "x265enc") return " Set tune=zerolatency on it.";
  return node.factory == "rtpjitterbuffer" ? " Lower its latency property." : "";
}

// Latency that is not owed to a slow stage.
std::optional<std::string> explain_wait(const Node& node, Duration wait) {
  const std::string time = time_figure(wait);
  if (node.role == Role::kSink) {
    return node.name + " waits " + time +
           " for the clock. With sync=false it would take each frame at once.";
  }
  if (node.role == Role::kSource) {
    return "Frames are " + time + " old when " + node.name +
           " delivers them. That time is spent in the device, its driver or the network.";
  }
  if (is_stock_queue(node) || node.factory == "multiqueue" || node.factory == "tee" ||
      node.factory.starts_with("jit") || node.factory.starts_with("GstJit") || is_gate(node)) {
    return std::nullopt;  // They wait for what is behind them.
  }
  return node.name + " holds each frame for " + time + " without working on it." +
         remedy_for_holding(node);
}

Advice explain_processors(const Trace& trace, const Summary& summary, const ProcessorLoad& load) {
  const NodeId costliest = std::ranges::max(
      summary.order, {}, [&](NodeId each) { return summary.readings[each].total.work; });
  return {"The processors are the limit: this process keeps " +
          std::to_string(trace.processors.count) + " of them " + percent(load.busy) +
          " busy, and " + percent(load.waiting) +
          " of the elements' work is a wait for one. More stages, replicas or workers would not "
          "raise the rate. " +
          (load.full ? "Add processors" : "Take other programs off them") + ", or make " +
          trace.nodes[costliest].name +
          " cheaper, as with smaller frames. Frames that are to be skipped should be skipped "
          "before any work on them."};
}

std::vector<Advice> find_dead_ends(const Trace& trace, const Summary& summary) {
  std::vector<Advice> advice;
  for (const NodeId id : summary.order) {
    const Tally& total = summary.readings[id].total;
    const Node& node = trace.nodes[id];
    if (node.role == Role::kSink || total.in < kManyInputs || total.out > 0 || !node.within.empty())
      continue;
    advice.push_back({node.name + " has taken " + std::to_string(total.in) +
                      " buffers and sent none on." + remedy_for_holding(node)});
  }
  return advice;
}

void advise_on_sink(const Trace& trace, const Summary& summary, NodeId sink,
                    std::set<NodeId>& mentioned, std::vector<Advice>& advice) {
  const Reading& end = summary.readings[sink];
  if (end.total.dropped > 0) {
    advice.push_back({trace.nodes[sink].name + " has dropped " + std::to_string(end.total.dropped) +
                      " of " + std::to_string(end.total.in) +
                      " frames as late, after all the work on them was done. With sync=false it "
                      "would show them."});
  }
  const std::vector<NodeId> path = path_through(trace, summary, sink);
  if (!trace.nodes[path.front()].live || !end.age) return;
  for (const NodeId node : path) {
    // The frames of a source that is held up are old for that reason.
    const Reading& reading = summary.readings[node];
    const bool lags_by_itself = reading.falling_behind && !summary.bottleneck;
    const Duration wait = node == path.front() && !lags_by_itself ? reading.total.least_age
                                                                  : reading.wait.value_or(0ns);
    if (wait < kNoticeable || wait < scale(*end.age, kLargeShare) || !mentioned.insert(node).second)
      continue;
    if (const auto text = explain_wait(trace.nodes[node], wait)) advice.push_back({*text});
  }
}

}  // namespace

std::vector<Advice> advise(const Trace& trace, const Summary& summary) {
  std::vector<Advice> advice = find_dead_ends(trace, summary);
  if (summary.bottleneck && trace.nodes[*summary.bottleneck].stuck > 0ns) {
    const Node& node = trace.nodes[*summary.bottleneck];
    const bool prerolls =
        node.role == Role::kSink && summary.readings[*summary.bottleneck].total.in == 1;
    advice.push_back(
        {node.name + (prerolls
                          ? " is still at its first frame. A sink waits there until every other "
                            "sink has one too, unless those have async=false."
                          : " has not returned from its last frame. Find out what it waits for.")});
    return advice;
  }
  if (const auto& load = summary.processors; load && load->limit) {
    advice.push_back(explain_processors(trace, summary, *load));
  } else if (const auto& pool = summary.full_pool) {
    advice.push_back({"The pool " + pool->name + " sets the rate: " + std::to_string(pool->stages) +
                      " stages share it. For a higher rate, make " +
                      trace.nodes[pool->busiest].name +
                      " faster, or raise workers if the processors or the accelerator have room."});
  }
  std::set<NodeId> planned;
  for (const Stage& stage : summary.stages) {
    if (stage.load < kSaturated || planned.contains(stage.busiest)) continue;
    Planner planner(trace, summary, stage.busiest);
    planned.insert(planner.path().begin(), planner.path().end());
    Advice plan = planner.plan();
    // Many cameras are many times the same story.
    if (advice.empty() || !plan.edits.empty()) advice.push_back(std::move(plan));
  }
  std::set<NodeId> mentioned;
  for (const NodeId sink : summary.sinks) advise_on_sink(trace, summary, sink, mentioned, advice);
  return advice;
}

const char* name_of(Edit::Place place) {
  constexpr std::array kNames{"after", "before", "in place of"};
  return kNames.at(static_cast<std::size_t>(place));
}

}  // namespace jit::trace

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/steiner.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <optional>
#include <queue>
#include <utility>

namespace jit::types {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// The best known way to serve some goals from some place: by an arc, or by splitting them in two.
struct Choice {
  double cost = kNever;
  std::optional<std::size_t> arc;
  Goals part = 0;
};

bool includes(Goals all, Goals some) { return (all & some) == some; }

// Roots hang from one more state, by arcs that are free.
class Solver {
 public:
  explicit Solver(const SteinerProblem& problem)
      : problem_(problem),
        top_(problem.states.size()),
        arcs_into_(top_),
        paths_(problem.rates.size()),
        best_(std::size_t{1} << problem.rates.size(), std::vector<Choice>(top_ + 1)) {
    for (std::size_t arc = 0; arc < problem.arcs.size(); ++arc)
      arcs_into_[problem.arcs[arc].to].push_back(arc);
  }

  std::vector<SteinerPath> run() {
    Goals found = 0;
    for (Goals goals = 1; goals < best_.size(); ++goals) {
      for (std::size_t state = 0; state < top_; ++state) {
        if (includes(problem_.states[state].meets, goals)) {
          best_[goals][state].cost = 0;
        } else if (includes(problem_.states[state].good_for, goals)) {
          try_splits(goals, state);
        }
      }
      try_arcs(goals);
      try_roots(goals);
      try_splits(goals, top_);
      if (best_[goals][top_].cost < kNever) found |= goals;
    }
    if (found != 0) trace(found, top_);
    return std::move(paths_);
  }

 private:
  void try_splits(Goals goals, std::size_t state) {
    for (Goals part = (goals - 1) & goals; part > (goals ^ part); part = (part - 1) & goals) {
      const double cost = best_[part][state].cost + best_[goals ^ part][state].cost;
      if (cost < best_[goals][state].cost) best_[goals][state] = {cost, std::nullopt, part};
    }
  }

  // Dijkstra's method, backwards.
  void try_arcs(Goals goals) {
    double rate = 0;
    for (Goals rest = goals; rest != 0; rest &= rest - 1)
      rate = std::max(rate, problem_.rates[std::countr_zero(rest)]);
    std::vector<Choice>& best = best_[goals];
    using Entry = std::pair<double, std::size_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> pending;
    for (std::size_t state = 0; state < top_; ++state) {
      if (best[state].cost < kNever) pending.emplace(best[state].cost, state);
    }
    while (!pending.empty()) {
      const auto [cost, state] = pending.top();
      pending.pop();
      if (cost > best[state].cost) continue;
      for (const std::size_t index : arcs_into_[state]) {
        const SteinerProblem::Arc& arc = problem_.arcs[index];
        const double total = cost + arc.cost * rate;
        if (total >= best[arc.from].cost || !includes(problem_.states[arc.from].good_for, goals))
          continue;
        best[arc.from] = {total, index, 0};
        pending.emplace(total, arc.from);
      }
    }
  }

  void try_roots(Goals goals) {
    for (std::size_t index = 0; index < problem_.roots.size(); ++index) {
      const SteinerProblem::Root& root = problem_.roots[index];
      const double cost = best_[goals][root.state].cost;
      if (includes(root.good_for, goals) && cost < best_[goals][top_].cost)
        best_[goals][top_] = {cost, index, 0};
    }
  }

  void trace(Goals goals, std::size_t state) {
    const Choice& choice = best_[goals][state];
    if (choice.part != 0) {
      trace(choice.part, state);
      trace(goals ^ choice.part, state);
    }
    if (!choice.arc) return;
    for (Goals rest = goals; rest != 0; rest &= rest - 1) {
      SteinerPath& path = paths_[std::countr_zero(rest)];
      if (state == top_) {
        path = {true, *choice.arc, {}};
      } else {
        path.arcs.push_back(*choice.arc);
      }
    }
    trace(goals, state == top_ ? problem_.roots[*choice.arc].state : problem_.arcs[*choice.arc].to);
  }

  const SteinerProblem& problem_;
  std::size_t top_;
  std::vector<std::vector<std::size_t>> arcs_into_;
  std::vector<SteinerPath> paths_;
  std::vector<std::vector<Choice>> best_;
};

}  // namespace

std::vector<SteinerPath> solve(const SteinerProblem& problem) { return Solver(problem).run(); }

}  // namespace jit::types

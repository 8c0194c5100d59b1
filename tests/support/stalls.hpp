// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Stalls of a pipeline with the identities `lens`, `first` and `second`, in that order.

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

struct Stall {
  const char* place;  ///< Null for the whole process.
  int frames;
  double ms;
  bool drops_late;

  [[nodiscard]] std::string sink() const {
    return std::string(" ! fakesink name=sink sync=true") +
           (drops_late ? " qos=true max-lateness=5000000" : "");
  }
};

constexpr std::array kStalls{Stall{nullptr, 1, 10000, false}, Stall{nullptr, 1, 450, true},
                             Stall{"lens", 1, 3000, true},    Stall{"first", 2, 3000, true},
                             Stall{"second", 2, 3000, false}, Stall{"second", 2, 450, false},
                             Stall{"first", 6, 1500, false},  Stall{"second", 6, 2500, true}};

/// Gives an element its cost, and some slow frames on demand.
class Slowness {
 public:
  Slowness(Rig& rig, const char* name, double usual_ms) : rig_(rig) {
    rig.set_cost(name, [&rig, usual_ms, plan = plan_] {
      if (plan->frames == 0) return usual_ms;
      if (--plan->frames == 0) plan->end = rig.second() + plan->ms / 1000;
      return plan->ms.load();
    });
  }

  /// Runs until the last of them has begun, and returns the running time of its end.
  double slow_down(int frames, double ms) {
    plan_->ms = ms;
    plan_->frames = frames;
    while (plan_->frames > 0) rig_.run(0.5);
    return plan_->end;
  }

 private:
  struct Plan {
    std::atomic<int> frames;
    std::atomic<double> ms;
    std::atomic<double> end;
  };

  Rig& rig_;
  std::shared_ptr<Plan> plan_ = std::make_shared<Plan>();
};

/// `sink` must be as it was in the pipeline's second second, from 2 s after `end` on.
inline void check_fresh(Rig& rig, double end) {
  rig.run(end + 3 - rig.second());
  const Figures before = rig.figures(1, 2, "sink");
  const Figures after = rig.figures(end + 2, end + 3, "sink");
  CHECK_GE(after.count + 1, before.count);
  CHECK_LE(after.worst_ms, before.worst_ms + 100);
}

inline void check_recovery(Rig& rig, const Stall& stall) {
  Slowness lens(rig, "lens", 0);
  Slowness first(rig, "first", 45);
  Slowness second(rig, "second", 70);
  rig.meter("sink");
  rig.run(2.01);
  if (stall.place == nullptr) {
    rig.leap(stall.ms / 1000);
    check_fresh(rig, rig.second());
    return;
  }
  const std::map<std::string, Slowness*> places{
      {"lens", &lens}, {"first", &first}, {"second", &second}};
  check_fresh(rig, places.at(stall.place)->slow_down(stall.frames, stall.ms));
}

}  // namespace jit::test

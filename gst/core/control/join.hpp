// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "gst/core/control/join_input.hpp"
#include "gst/core/control/unit.hpp"

namespace jit {

enum class Partial : std::uint8_t { kForward, kDrop };

struct JoinSettings {
  Align align = Align::kArrival;
  Duration tolerance{};  ///< Zero for half of each source's period.
  Duration timeout{};    ///< Zero to derive it from the pace and the paths.
  Partial partial = Partial::kForward;
};

/// The stage that a join's sets go to.
struct Outlet {
  Prospect prospect;
  Duration bottleneck_time{};  ///< The domain's.
  bool has_room = true;
  bool paused = false;
};

/// Forms sets from the frames that wait at its inputs. It deals in counts, and the caller holds the
/// frames themselves, in the same order.
class Join {
 public:
  struct Set {
    std::vector<unsigned> members;  ///< The oldest frame of each of these inputs.
    bool complete = false;
  };
  /// To be carried out in this order.
  struct Step {
    std::vector<unsigned> discards;  ///< The oldest frame of that input, once for each mention.
    std::vector<unsigned> lost;
    std::optional<Set> set;
    std::optional<Time> recheck;
    /// A file has been full for long while another is empty. They may come from one thread.
    bool stuck = false;
  };

  JoinSettings settings;
  JoinInputs inputs;

  /// Call again after a step that has a set.
  Step step(Time now, const Outlet& outlet);
  /// Whether that input's next frame can be stored now.
  [[nodiscard]] static bool has_room(const JoinInput& input, const Outlet& outlet);
  /// Whether a file has enough frames waiting, though it may have room for more. It never has while
  /// another file's input is empty, since one thread may feed both.
  [[nodiscard]] bool has_enough(const JoinInput& input) const;
  /// No input has anything more to give.
  [[nodiscard]] bool ended() const;
  [[nodiscard]] bool any_live() const;
  /// Time that has passed so far counts against no input.
  void forgive();

 private:
  [[nodiscard]] Duration pace_of_lost() const;
  [[nodiscard]] Duration tolerance(const JoinInput& input) const;
  [[nodiscard]] Duration timeout(const Outlet& outlet) const;
  [[nodiscard]] bool can_leave(Time now, const Outlet& outlet) const;
  void discard_held_up(Time now, Step& step);
  void discard_stale(Time now, const Outlet& outlet, Step& step);
  bool discard_unmatched(Step& step);
  bool passes_over(unsigned id, Time now, const Outlet& outlet, Step& step);
  bool time_out(Time now, const Outlet& outlet, Step& step);
  [[nodiscard]] std::optional<Time> next_set_ends() const;
  Set take_set();

  std::optional<Time> waiting_since_;
  Time last_set_;
};

/// The least time between sets that the sources and the domain's bottleneck allow.
Duration supply_period(const JoinInputs& inputs, const Outlet& outlet);

}  // namespace jit

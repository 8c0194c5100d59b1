// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/messages.hpp"
#include "gst/core/control/recent.hpp"

namespace jit {

/// Latency and throughput at the end of a stage, counted in the messages that have entered the
/// program and not in the items that the stage sees, since any stage may turn n into m.
class Measures {
 public:
  /// The input that an item derives from, or the oldest of them.
  struct Input {
    UnitId origin = 0;
    std::uint64_t sequence = 0;
    Time arrived;
    Duration queuing{};  ///< From its arrival until the program began to work on it.
  };
  struct Summary {
    Duration queuing{};
    Duration processing{};
    Duration overall{};
    double throughput = 0;
  };

  /// The stage has finished an item. Inputs that were merged or dropped before it count too.
  void consume(Time now, const Input& input);
  /// A result is out. An input that has several is complete with the last.
  void complete(Time now, const Input& input);

  [[nodiscard]] Summary summary(Time now) const;

 private:
  Recent consumed_;
  Recent completed_;
  std::optional<Input> newest_;
  std::optional<Input> last_completed_;
};

}  // namespace jit

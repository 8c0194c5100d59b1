// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace jit::stress {

/// Random choices that a seed repeats on any machine, which the standard distributions do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// Dice whose use does not change what these throw next.
  Dice fork() { return Dice(engine_()); }
  unsigned below(std::size_t limit) { return static_cast<unsigned>(engine_() % limit); }
  bool one_in(unsigned cases) { return below(cases) == 0; }

  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }
  /// Null if there are none.
  template <class Handle>
  Handle take(std::vector<Handle> handles) {
    return handles.empty() ? nullptr : std::move(handles[below(handles.size())]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace jit::stress

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/core/control/gate_terms.hpp"

namespace jit {

/// A gate, or what stands for one in another process.
class Configurable {
 public:
  virtual ~Configurable() = default;
  [[nodiscard]] virtual GateSettings settings() const = 0;
  virtual void configure(const std::function<void(GateSettings&)>& change) = 0;
};

/// The properties that every gate has.
std::vector<Property<Configurable>> gate_properties();
/// Those and the ones for a gate that stands right behind a source.
std::vector<Property<Configurable>> source_gate_properties();

}  // namespace jit

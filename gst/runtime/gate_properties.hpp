// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <vector>

#include "gst/runtime/element.hpp"
#include "gst/runtime/gate.hpp"

namespace jit {

/// The properties that every gate has.
std::vector<Property<Gate>> gate_properties();
/// Only for a gate that stands right behind a source.
Property<Gate> live_property();

}  // namespace jit

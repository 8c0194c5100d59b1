// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/runtime/source/gate_settings.hpp"

namespace jit {

/// The properties that every gate has.
std::vector<Property<Configurable>> gate_properties();
/// Only for a gate that stands right behind a source.
Property<Configurable> live_property();

}  // namespace jit

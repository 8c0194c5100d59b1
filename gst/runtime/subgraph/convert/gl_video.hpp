// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// The transform "jit-gl": what "jit-video" does, for GL memory and with the stock GL elements.
/// They get their contexts by way of `owner`. What they would get wrong is done by the CPU.
std::unique_ptr<Converter> make_gl_converter(CapsPtr target, GstElement* owner);

}  // namespace jit

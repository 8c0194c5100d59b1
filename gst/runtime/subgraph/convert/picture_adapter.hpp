// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// Wraps an element or an application's function, which may know nothing of metas. It is given raw
/// pictures with default strides and no crop, and its results lose the layout metas that it has
/// merely copied. If it is not `stateful`, so that a result is of the frame just given, the result
/// gets that frame's boxes.
std::unique_ptr<Converter> adapt_pictures(std::unique_ptr<Converter> inner, bool stateful);

}  // namespace jit

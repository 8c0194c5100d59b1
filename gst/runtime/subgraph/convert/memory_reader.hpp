// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// The transform "jit-read": raw video in a memory that can be mapped, such as DMABuf, gets the
/// caps of system memory and stays where it is. A frame of format=DMA_DRM is taken to have the
/// format of `target`, and is refused if that has none.
std::unique_ptr<Converter> make_memory_reader(CapsPtr target);

}  // namespace jit

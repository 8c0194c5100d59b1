// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Caps and structures on the wire. GStreamer's own text would let a peer name any type that can be
// deserialized.

#include <cstddef>
#include <string>
#include <string_view>

#include "gst/base/handles.hpp"

namespace jit::net {

constexpr std::size_t kLargestCaps = 64 << 10;

/// Memory features are left out, as are fields of types that the wire does not have, and the
/// structures beyond the limits. Throws NetError if even the first is too large.
std::string encode_caps(const GstCaps* caps);
/// Throws Nonsense.
CapsPtr decode_caps(std::string_view bytes);

/// For a region's parameters and for tags, which may also hold floats and other structures.
bool can_encode(const GstStructure* structure);
std::string encode_structure(const GstStructure* structure);
/// Throws Nonsense.
StructurePtr decode_structure(std::string_view bytes);

/// See untrusted::intern(). Throws Nonsense.
const char* intern_name(std::string_view name);

}  // namespace jit::net

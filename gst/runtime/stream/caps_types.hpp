// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Caps as the core's types and patterns, and back. Memory features are part of the domain.

#include <gst/gst.h>

#include <array>
#include <string>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/types/type.hpp"

namespace jit {

/// One for each structure. A field that is neither fixed, a list nor a range is left open.
std::vector<types::Pattern> to_patterns(const GstCaps* caps);
/// The fixed fields of the first structure.
types::Type to_type(const GstCaps* caps);

CapsPtr to_caps(const types::Pattern& pattern);
CapsPtr to_caps(const types::Type& type);
std::string to_text(const GstCaps* caps);
/// Either may be null.
bool are_equal(const GstCaps* a, const GstCaps* b);

/// The fields of coded video that a parser can change without decoding.
inline constexpr std::array kPackingFields{"stream-format", "alignment"};
/// A copy without those.
CapsPtr without_packing(const GstCaps* caps);
/// The media type of fixed caps, with only those.
CapsPtr packing_of(const GstCaps* caps);

/// Answers a CAPS or ACCEPT_CAPS query for a pad that takes or makes `caps`.
void answer_caps_query(GstQuery* query, const CapsPtr& caps);

}  // namespace jit

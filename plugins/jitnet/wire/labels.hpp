// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What a buffer says of itself, to the wire and back.

#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// A buffer as it is sent.
struct Parcel {
  Label label;
  BufferPtr data;  ///< Only its bytes count.
};
/// A set's members keep only such data as is also in the set's own.
Parcel parcel_of(GstBuffer* buffer);

/// Labels a writable buffer. The publisher's clock is `ahead` of ours. Throws Nonsense.
void apply_label(const Label& label, GstBuffer* buffer, Duration ahead);

}  // namespace jit::net

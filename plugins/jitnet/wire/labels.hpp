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
Parcel parcel_of(GstBuffer* buffer, bool with_data = true);

/// Takes as many metas out of a Frame as it needs to fit the limits. False if that is none.
bool shed_excess(Message& frame);

/// Labels a writable buffer. The publisher's clock is `ahead` of ours. Throws Nonsense.
void apply_label(const Label& label, GstBuffer* buffer, Duration ahead);

}  // namespace jit::net

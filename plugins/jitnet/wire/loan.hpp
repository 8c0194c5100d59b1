// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Where a frame's data is, if it does not cross with the message.

#include <gst/gst.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit::net {

/// A process may have so many memories on loan from one peer.
constexpr std::size_t kMemorySlots = 32;

/// A DMABuf cannot be packed, so its video meta and crop meta cross with it.
struct DmabufLayout {
  struct Plane {
    std::uint32_t offset = 0;
    std::int32_t stride = 0;
  };

  static DmabufLayout of(GstBuffer* frame);
  /// For a writable buffer of those caps. Throws Nonsense.
  void apply(GstBuffer* frame, const GstCaps* caps) const;

  std::vector<Plane> planes;  ///< Empty if the frame has no video meta.
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::array<std::uint32_t, 4> crop{};  ///< x, y, width and height. All are 0 for none.
};

struct Loan {
  struct Part {
    std::uint8_t slot = 0;
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  std::vector<Part> parts;
  std::optional<DmabufLayout> dmabuf = {};
};

/// The structures of the caps that allow system memory, with no features. ANY stays so.
CapsPtr system_memory_types(const GstCaps* caps);
/// The structures of the caps that are in DMABuf, without that feature. ANY has none.
CapsPtr dmabuf_types(const GstCaps* caps);
/// False if the fixed caps would describe nothing in system memory, as with format=DMA_DRM.
bool is_mappable(const GstCaps* caps);
/// Throws NetError unless they are.
void require_mappable(const GstCaps* caps);
/// A copy whose structures all are in DMABuf.
CapsPtr in_dmabuf(const GstCaps* caps);

}  // namespace jit::net

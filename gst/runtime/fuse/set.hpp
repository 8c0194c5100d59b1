// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A join's sets, and the metas that describe them.

#include <gst/gst.h>

#include <optional>
#include <string>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/control/join_input.hpp"
#include "gst/core/control/slot.hpp"

namespace jit {

/// One input's part in a set.
struct Member {
  std::string pad;
  BufferPtr buffer;  ///< Null if the member is missing.
  CapsPtr caps;      ///< A missing member has its input's last, if there were any.
  EventPtr segment;
  Time captured;
  Time instant;
  /// What skew is measured on: the capture if the input is live, else the running time.
  std::optional<Time> moment;
  bool live = false;
  Media media = Media::kUnknown;
  std::optional<FrameTraits> coded;  ///< Only for live video whose frames may depend on others.
  Duration path{};                   ///< Its age on arrival, less its waiting.
};

struct Set {
  std::vector<Member> members;  ///< One for each input. At least one is present.
  Time formed;

  /// The first that is present.
  [[nodiscard]] const Member& lead() const;
  [[nodiscard]] std::size_t present() const;
  [[nodiscard]] bool complete() const { return present() == members.size(); }
  [[nodiscard]] Duration skew() const;
};

/// An empty buffer that takes a set through a stage. It has the lead's times, and a frame meta that
/// names the join as its gate. `to_go` is the work that lies ahead.
BufferPtr make_carrier(Set set, UnitId origin, std::uint64_t sequence, Duration period,
                       Duration to_go);

/// Gives a writable buffer the carrier's times, its frame meta, and its set as a meta.
void attach_set(GstBuffer* output, GstBuffer* carrier);

}  // namespace jit

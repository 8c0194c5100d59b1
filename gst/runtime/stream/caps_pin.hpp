// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include "gst/base/handles.hpp"

namespace jit {

/// Holds a recording to the caps of its first frame, since a muxer cannot follow when other
/// consumers change the source. Coded video and audio are left free: no broker makes them.
class CapsPin {
 public:
  CapsPin() = default;
  /// `first` are fixed caps, or null.
  explicit CapsPin(CapsPtr first);

  /// Narrows a consumer's wish to the pin. False, with no change, if the wish rules that out.
  bool narrow(CapsPtr& wish) const;
  /// The caps to announce in place of `caps`. An image describes itself, so the muxer need not hear
  /// that another encoder makes them now.
  [[nodiscard]] CapsPtr steady(const CapsPtr& caps) const;

 private:
  CapsPtr pinned_;
  CapsPtr first_image_;
};

}  // namespace jit

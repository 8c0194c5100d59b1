// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gst/core/types/modes.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit {

/// What one consumer takes. A change makes a new one.
struct ConsumerWish {
  ConsumerWish(std::string its_pad, CapsPtr its_caps, CapsPtr so_far = {}, bool is_settled = false)
      : pad(std::move(its_pad)),
        caps(std::move(its_caps)),
        patterns(to_patterns(caps.get())),
        given(std::move(so_far)),
        settled(is_settled) {}

  /// The first of its structures that is in the map, coded video last. With a source, one that
  /// takes its frames as they are, or else the first that can be made from it, in the source's own
  /// domain if there is one. Null if there is none.
  [[nodiscard]] const types::Pattern* within(const types::TypeMap& map,
                                             const types::Type* source = nullptr) const;
  /// Whether it takes frames of these caps by a structure with ANY features, as videorate does.
  /// Its patterns have that structure as system memory.
  [[nodiscard]] bool takes_any_memory(const GstCaps* source) const;
  /// What it asks of the source. Nothing if it is not in the map.
  [[nodiscard]] std::optional<types::Want> of_source(const types::TypeMap& map) const;

  std::string pad;
  CapsPtr caps;
  std::vector<types::Pattern> patterns;
  CapsPtr given;  ///< What it had when the source last changed, if anything.
  bool settled;   ///< It is recording at a size that the source has given it.
};

using WishPtr = std::shared_ptr<const ConsumerWish>;
/// All consumers', the longest-standing first. A change makes a new list.
using Wishes = std::shared_ptr<const std::vector<WishPtr>>;

}  // namespace jit

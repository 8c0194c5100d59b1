// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gst/core/picture/geometry.hpp"

namespace jit {

/// The size and the pixels' shape in a pad's caps, which may be those of results.
std::optional<GstVideoInfo> picture_at(GstPad* pad);
/// The width over the height of that many of its pixels, as they are displayed.
double shape_of(const GstVideoInfo& info, picture::Size size);

/// How a picture has been made of that of its source, which may be in another process.
struct Descent {
  std::uint64_t source = 0;  ///< A random number that names it.
  bool is_fed = false;       ///< The source only passes on pictures that were made elsewhere.
  picture::Framing framing = {};

  bool operator==(const Descent&) const = default;
};

/// How the elements before a pad crop, scale and flip its pictures, at one moment. It goes back for
/// as long as each has one input. A depth counts them, from the pad up.
class PicturePath {
 public:
  static constexpr std::size_t kWhole = SIZE_MAX;
  /// The depths at which two paths have the same picture.
  struct Fork {
    std::size_t own_depth = kWhole;
    std::size_t other_depth = kWhole;
  };

  PicturePath() = default;
  /// It runs foreign code, so hold no lock.
  explicit PicturePath(GstPad* sink_pad);

  /// That is the input of the last element that they share. Of two sources, cameras are taken to
  /// see the same, and what an application feeds in to have left `other` at its last fork.
  [[nodiscard]] Fork fork_from(const PicturePath& other) const;
  /// Of the picture at the pad, whose visible part has that shape, from the one at `depth`.
  [[nodiscard]] picture::Framing framing(double shape, std::size_t depth = kWhole) const;
  /// For a link to send. Nothing unless the pad has pictures or results.
  static std::optional<Descent> descent_at(GstPad* sink_pad);

 private:
  struct Hop {
    const void* element = nullptr;  ///< Only to be compared. Null for a link.
    bool forks = false;
    std::optional<picture::Framing> framing = {};  ///< Nothing if it leaves the picture as it is.
  };

  std::vector<Hop> hops_;
  std::uint64_t source_ = 0;
  bool is_fed_ = false;
};

/// For a link's src pad, so that paths go on to the publisher's source.
void mark_descent(GstPad* src_pad, const Descent& descent);

}  // namespace jit

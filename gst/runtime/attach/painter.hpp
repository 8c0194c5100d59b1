// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"

namespace jit {

/// Draws the boxes of a frame, with their labels. Not thread-safe.
class Painter {
 public:
  /// Frames leave by `src_pad`, and `owner` warns of what cannot be drawn.
  Painter(GstElement* owner, GstPad* src_pad) : owner_(owner), consumer_(src_pad) {}

  /// Loads the fonts, which would otherwise hold up the first frame that has a box.
  void prepare();
  /// Gives a writable frame an overlay composition if downstream draws those, and else new pixels.
  void paint(GstBuffer* frame, const GstCaps* caps);

 private:
  /// Pixels in GStreamer's format for overlays.
  struct Patch {
    BufferPtr pixels;
    picture::Rect area;
  };
  /// How much of each pixel the letters cover.
  struct Lettering {
    picture::Size size;
    std::vector<std::uint8_t> ink;
  };

  std::vector<Patch> patches_for(const Results& results, const picture::Rect& visible);
  const Lettering& letter(const std::string& text, int height);
  bool start_renderer(int height);
  void warn(const std::string& what);

  GstElement* owner_;
  LayoutSupport consumer_;
  int height_ = 0;  ///< Of the letters that `renderer_` and `letterings_` are for.
  std::unique_ptr<Subgraph> renderer_;
  std::map<std::string, Lettering> letterings_;
  std::string warned_;
};

}  // namespace jit

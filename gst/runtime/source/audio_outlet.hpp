// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include "gst/base/handles.hpp"

namespace jit {

/// The way of an owned source's audio to the `audio` pad of its jitsrc.
///
/// A muxer holds one stream until the other has caught up. So the audio has a queue, or a camera
/// whose video has stopped could not be stopped itself.
class AudioOutlet {
 public:
  /// Adds the pad to `bin`, until remove().
  explicit AudioOutlet(GstElement* bin);
  void remove();

  [[nodiscard]] GstPad* output() const { return output_.get(); }
  [[nodiscard]] GstPad* input() const { return input_.get(); }

  /// A live source is not kept waiting when the queue is full: its oldest audio is dropped.
  void set_live(bool live) const;
  void end(GstEvent* eos) const;

 private:
  GstElement* bin_;
  ObjectPtr<GstElement> queue_;
  ObjectPtr<GstPad> input_;
  ObjectPtr<GstPad> output_;
};

}  // namespace jit

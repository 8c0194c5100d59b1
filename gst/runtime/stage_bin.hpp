// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <vector>

#include "gst/runtime/element.hpp"
#include "gst/runtime/stage_element.hpp"

namespace jit {

/// What the public elements share: a bin around a stage, with room for wrapped elements beside it.
class StageBin {
 public:
  using Parent = GstBin;

  StageBin(GstElement* self, bool with_gate);

  /// `stats` and `stats-interval`.
  static std::vector<Property<StageBin>> common_properties();

 protected:
  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] StageElement& parts() const;

  /// Puts `element` in the bin, to feed the stage in place of the bin's sink pad, or to stand
  /// between the stage and the bin's source pad. Null restores the direct link.
  void set_feeder(GstElement* element);
  void set_follower(GstElement* element);

  /// False, with a warning, if the element is past READY and so cannot take this property now.
  bool can_rebuild(const char* property) const;

 private:
  void attach(const char* side, ObjectPtr<GstElement>& held, GstElement* element);

  GstElement* self_;
  ObjectPtr<GstElement> stage_;
  ObjectPtr<GstElement> feeder_;
  ObjectPtr<GstElement> follower_;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/runtime/stage/stage_element.hpp"

namespace jit {

/// What the public elements share: a bin around a stage, with room for wrapped elements beside it.
class StageBin {
 public:
  using Parent = GstBin;

  /// A class with no "sink" template needs a feeder.
  explicit StageBin(GstElement* self);

  [[nodiscard]] PoolChoice& pool() const { return *pool_; }

 protected:
  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] StageElement& parts() const;

  /// Copies of a description, which work on the stage's items side by side, in place of a follower.
  void set_replicas(const std::vector<ObjectPtr<GstElement>>& copies);
  /// Puts `element` in the bin, to feed the stage in place of the bin's sink pad, or to stand
  /// between the stage and the bin's src pad. Null restores the direct link.
  void set_feeder(GstElement* element);
  void set_follower(GstElement* element);

 private:
  void attach(const char* side, ObjectPtr<GstElement>& held, GstElement* element);

  GstElement* self_;
  std::shared_ptr<PoolChoice> pool_;
  ObjectPtr<GstElement> stage_;
  ObjectPtr<GstElement> feeder_;
  ObjectPtr<GstElement> follower_;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "gst/runtime/fuse/fuse.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "gst/runtime/subgraph/mixer.hpp"

namespace jit {

/// Makes one buffer of each set and pushes it, on the stage's thread.
class Merger {
 public:
  Merger(GstElement* owner, GstPad* output, Fuse& fuse, Control& control)
      : owner_(owner), output_(output), fuse_(fuse), control_(control), consumer_(output) {}

  /// Only while no data flows. Null for none.
  void set_mixer(std::shared_ptr<Mixer> mixer);
  [[nodiscard]] std::shared_ptr<Mixer> mixer() const;

  /// The caps that an input may have.
  [[nodiscard]] CapsPtr input_caps(GstPad* input) const;
  GstFlowReturn push(BufferPtr carrier);
  void push(EventPtr event);

 private:
  GstFlowReturn discard(const Set& set);
  bool pack_members(Set& set, LayoutSupport* consumer);
  bool announce(GstCaps* caps, const Set& set);
  void announce_for_gap(const Member& absent);
  void announce(const EventPtr& segment);

  GstElement* owner_;
  GstPad* output_;
  Fuse& fuse_;
  Control& control_;
  std::string whole_lead_;  ///< The first pad of the last complete set that went out.
  bool refusal_posted_ = false;
  bool damage_posted_ = false;
  LayoutSupport consumer_;
  std::map<std::string, Packer> packers_;  ///< For each input.

  mutable std::mutex mutex_;
  std::shared_ptr<Mixer> mixer_;
};

}  // namespace jit

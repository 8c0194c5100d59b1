// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gst/runtime/fuse/set.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "gst/runtime/subgraph/mixer.hpp"

namespace jit {

enum class Merge : std::uint8_t { kFirst, kLargest, kConcat };

/// Makes one buffer of each set and pushes it, and so knows what the inputs may bring.
class Merger {
 public:
  Merger(GstElement* owner, GstPad* src_pad, Control& control)
      : owner_(owner), src_pad_(src_pad), control_(control), consumer_(src_pad) {}

  /// Only while no data flows. Takes a bin that was built for Role::kMixer, or null.
  void set_mixer(GstElement* bin);
  [[nodiscard]] std::shared_ptr<Mixer> mixer() const;

  /// Takes a CAPS or ACCEPT_CAPS query of the `first` input or another.
  void answer_caps(GstQuery* query, Merge merge, bool first) const;
  void answer_allocation(GstQuery* query, Merge merge) const;

  /// These two are for the stage's thread. Nothing if the set is discarded.
  std::optional<GstFlowReturn> push(GstBuffer* carrier, Merge merge);
  void push(EventPtr event);

 private:
  [[nodiscard]] CapsPtr wanted_caps() const;
  bool pack_members(Set& set, LayoutSupport* consumer);
  bool announce(GstCaps* caps, const Set& set);
  void announce_for_gap(const Member& absent);
  void announce(const EventPtr& segment);

  GstElement* owner_;
  GstPad* src_pad_;
  Control& control_;
  std::string whole_lead_;  ///< The first pad of the last complete set that went out.
  bool refusal_posted_ = false;
  bool damage_posted_ = false;
  LayoutSupport consumer_;
  std::map<std::string, Packer> packers_;  ///< For each input.
  Packer mixed_packer_;

  mutable std::mutex mutex_;
  std::shared_ptr<Mixer> mixer_;
};

}  // namespace jit

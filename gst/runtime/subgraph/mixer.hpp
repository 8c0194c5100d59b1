// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <map>
#include <string>
#include <utility>

#include "gst/base/probe.hpp"
#include "gst/runtime/fuse/set.hpp"
#include "gst/runtime/subgraph/loose_pads.hpp"

namespace jit {

/// Runs a stock mixer as a function: one set goes in, and one buffer comes out.
///
/// Left to itself, a mixer makes frames at a fixed rate and repeats stale input. So it is told that
/// its inputs are not live, and is given each set under made-up timestamps that span exactly one of
/// its outputs.
class Mixer {
 public:
  struct Result {
    GstFlowReturn flow = GST_FLOW_OK;
    BufferPtr buffer;
    CapsPtr caps;
  };

  /// Puts `bin`, which was built for Role::kMixer, in `owner`. `output` is where results will go.
  Mixer(GstElement* owner, GstElement* bin, GstPad* output);
  ~Mixer();
  Mixer(const Mixer&) = delete;
  Mixer& operator=(const Mixer&) = delete;

  /// Only before data flows.
  void start();
  /// Stops the mixer. That ends a call to mix(), and fails all later ones until the next start.
  void interrupt();
  /// Downstream may want other caps.
  void reconfigure();
  [[nodiscard]] CapsPtr input_caps() const;

  /// On the stage's thread. A failure has been posted, and lasts until the next start.
  Result mix(const Set& set);

 private:
  struct Feed {
    Feeder feeder;
    ObjectPtr<GstPad> target;  ///< The mixer's pad.
  };

  bool match_feeds(const Set& set);
  void keep_sample_rate(GstQuery* query) const;
  bool follow_sample_rate(int rate);
  Feed request(const std::string& name);
  void release(const Feed& feed);
  GstFlowReturn feed_pictures(const Set& set);
  GstFlowReturn feed_sound(const Set& set);
  GstFlowReturn feed(const Member& member, BufferPtr buffer, GstCaps* caps);

  Result failure(const std::string& cause);

  GstElement* owner_;
  ObjectPtr<GstElement> bin_;
  ObjectPtr<GstElement> mixer_;
  Catcher catcher_;
  std::atomic<int> sample_rate_ = 0;
  Probe rate_keeper_;

  // The span of the set that is being mixed.
  GstClockTime begins_ = 0;
  GstClockTime ends_ = 0;
  std::pair<std::size_t, int> length_;  ///< For sound: samples, and their rate.

  std::map<std::string, Feed> feeds_;
  std::atomic<bool> interrupted_ = false;
  bool failed_ = false;
};

}  // namespace jit

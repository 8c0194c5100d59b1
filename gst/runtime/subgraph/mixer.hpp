// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"

namespace jit {

/// Runs a stock mixer as a function: one buffer of each input goes in, and one comes out.
///
/// Left to itself, a mixer makes frames at a fixed rate and repeats stale input. So it is told that
/// its inputs are not live, and they get made-up timestamps that span exactly one of its outputs.
class Mixer {
 public:
  /// A missing input has no buffer, and its last caps if there were any.
  struct Input {
    std::string pad;  ///< The name of the mixer's sink pad.
    BufferPtr buffer;
    CapsPtr caps;
  };
  using Inputs = std::vector<Input>;

  /// Puts `bin`, which was built for Role::kMixer, in `owner`. Results will leave by `src_pad`.
  Mixer(GstElement* owner, GstElement* bin, GstPad* src_pad);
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

  /// At least one input has a buffer. A failure has been posted, and lasts until the next start.
  GstFlowReturn mix(const Inputs& inputs, Sample& mixed);

 private:
  using Feeds = std::vector<Subgraph::Input>;

  bool match_pads(const Inputs& inputs, int sample_rate);
  void keep_sample_rate(GstQuery* query) const;
  Feeds video_feeds(const Inputs& inputs, const Input& lead, GstClockTime pts);
  Feeds audio_feeds(const Inputs& inputs, const Input& lead, GstClockTime pts);
  [[nodiscard]] Subgraph::Input feed(const Input& input, Sample sample, GstClockTime pts) const;
  void carry_metas(const Inputs& inputs, Sample& mixed) const;
  GstFlowReturn fail(const std::string& cause);

  GstElement* owner_;
  ObjectPtr<GstElement> bin_;
  ObjectPtr<GstElement> mixer_;
  ObjectPtr<GstPad> mixer_src_pad_;
  Subgraph subgraph_;
  std::atomic<int> sample_rate_ = 0;
  Probe rate_keeper_;

  std::map<std::string, ObjectPtr<GstPad>> sink_pads_;
  GstClockTime end_ = 0;                ///< Of the made-up timestamps so far.
  std::pair<std::size_t, int> length_;  ///< For audio: samples, and their rate.
  std::atomic<bool> interrupted_ = false;
  bool failed_ = false;
};

}  // namespace jit

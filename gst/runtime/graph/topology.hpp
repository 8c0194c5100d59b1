// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <string>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/control/destinations.hpp"

namespace jit {

/// What a stage is made of: all that its pad feeds, up to the next stages and the sinks.
struct StageParts {
  /// The user's elements, for people to read.
  std::string name;
  /// Sink pads of the elements with Trait::kWaiting.
  std::vector<ObjectPtr<GstPad>> waiting_pads;
  /// Stock queues that this stage's thread feeds, and that are stages of their own.
  std::vector<ObjectPtr<GstElement>> queues;
  /// Whether anything here may act on the pipeline's latency.
  bool uses_latency = false;
  /// Sink pads of the stock elements at which it may have to wait for another thread.
  std::vector<ObjectPtr<GstPad>> crossings;
  /// Sink pads of the sinks that are bins.
  std::vector<ObjectPtr<GstPad>> sink_bins;
  /// Whether its own thread reaches a sink.
  bool has_sink = false;
};

/// `follow_queues` ends the stage at stock queues that can be watched.
StageParts survey(GstPad* src_pad, bool follow_queues);

/// The pads that an event passes, from `start` to the neighbouring stages on that side.
std::vector<ObjectPtr<GstPad>> way_from(GstPad* start);

/// The src pad of the source that feeds `sink_pad`. Null unless there is nothing in between but
/// transforms and queues.
ObjectPtr<GstPad> source_pad_before(GstPad* sink_pad);
/// Whether the pad shares its gate with other branches, as it does behind a `tee`.
bool is_behind_fork(GstPad* sink_pad);

/// The one search for recorders.
Destinations destinations_of(GstPad* src_pad);
/// For a broker's sink pad: what the search cannot see of its branches.
void mark_recorders(GstPad* sink_pad, bool recording_branch, bool recording_subscriber);

/// The element's name, as valid UTF-8.
std::string stage_name_of(GstElement* element);

/// Its pipeline, or else itself.
ObjectPtr<GstElement> top_level(GstElement* element);
bool has_late_pads(GstElement* element);

/// Marks an element whose input pad begins a stage.
void mark_stage_start(GstElement* element);
/// Marks the pad through which a gate's frames leave.
void mark_domain_start(GstPad* src_pad);
/// Marks a source's pad as one that carries on what has gone into a sink's.
void mark_relay(GstPad* sink_pad, GstPad* src_pad);
/// That sink pad, or else the only one that the element links to `src_pad`. Null if there is none.
ObjectPtr<GstPad> sole_input_of(GstPad* src_pad);
/// Marks a bin that runs copies of one description beside its pads.
void mark_replicated(GstElement* element);
/// Marks an element of ours that users did not write, and so is left out of names.
void mark_unnamed(GstElement* element);

}  // namespace jit

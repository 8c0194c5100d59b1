// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/sweep_runner.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/element_class.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/tool/launch.hpp"

namespace jit::tool {
namespace {

using FrameTimesPtr = std::shared_ptr<FrameTimes>;

// The first frame pays for negotiation and for lazy set-up, and lets a gate time its stages.
constexpr Duration kLongestWarmUp = 3s;
// Frames and share of the step's length that are left out, while a gate finds its pace.
constexpr std::size_t kSettlingFrames = 2;
constexpr double kSettlingShare = 0.25;
// Fewer give no rate that is worth having.
constexpr std::size_t kLeastFrames = 4;
// An encoder may want this many frames before it gives one, which takes long at a low rate.
constexpr double kLookahead = 100;
constexpr Duration kLongestSilence = 60s;

bool only_holds(GstElement* element) {
  if (is_a(element, "jitfilter"))
    return !StringPtr(property_or<gchar*>(element, "element", G_TYPE_STRING, nullptr));
  return std::ranges::any_of(std::initializer_list{"jitsrc", "queue", "queue2", "capsfilter"},
                             [element](const char* name) { return is_a(element, name); });
}

// The output pad past the queues and gates that directly follow `output`. Until a frame gets
// there, it has only waited.
ObjectPtr<GstPad> end_of_waiting(GstPad* output) {
  const ObjectPtr<GstPad> input = input_behind(output);
  GstElement* element = input ? GST_PAD_PARENT(input.get()) : nullptr;
  const ObjectPtr<GstPad> next =
      element != nullptr && only_holds(element) ? only_output(element) : nullptr;
  return next ? end_of_waiting(next.get()) : retain(output);
}

// The pads at which frames count as complete: the sink's inputs, or those of a muxer that feeds
// it. A muxer's buffers are pages and clusters, which say little about frames.
std::vector<ObjectPtr<GstPad>> end_points(GstElement* sink) {
  auto inputs = collect<GstPad>(gst_element_iterate_sink_pads(sink));
  const ObjectPtr<GstPad> peer(inputs.size() == 1 ? gst_pad_get_peer(inputs[0].get()) : nullptr);
  const ObjectPtr<GstElement> feeder(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
  if (!feeder || feeder->numsinkpads == 0 || !has_class(feeder.get(), {"Muxer"})) return inputs;
  return collect<GstPad>(gst_element_iterate_sink_pads(feeder.get()));
}

void remove_element(GstElement* element) {
  gst_bin_remove(GST_BIN(GST_OBJECT_PARENT(element)), element);
}

void feed(GstElement* element, const Sample::Input& input, GstElement* source) {
  if (is_a(element, "jitsrc")) g_object_set(element, "source", nullptr, nullptr);
  ObjectPtr<GstPad> pad(gst_element_get_static_pad(element, input.pad.c_str()));
  // The parser requests a pad only when a demuxer has something to link to it.
  if (!pad) pad.reset(gst_element_request_pad_simple(element, input.pad.c_str()));
  if (const ObjectPtr<GstPad> peer{pad ? gst_pad_get_peer(pad.get()) : nullptr})
    gst_pad_unlink(peer.get(), pad.get());
  gst_bin_add(GST_BIN(GST_OBJECT_PARENT(element)), source);
  if (!pad || !gst_element_link_pads_full(source, "src", element, GST_OBJECT_NAME(pad.get()),
                                          GST_PAD_LINK_CHECK_NOTHING)) {
    throw std::runtime_error("Frames cannot be replayed into " + input.name + ".");
  }
}

void time_entries(GstElement* source, const FrameTimesPtr& times) {
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(source, "src"));
  add_probe(end_of_waiting(output.get()).get(), GST_PAD_PROBE_TYPE_BUFFER,
            [times](GstPad* pad, const GstPadProbeInfo* info) {
              if (const auto frame = times->identify(GST_PAD_PROBE_INFO_BUFFER(info), pad))
                times->enter(*frame, now());
              return GST_PAD_PROBE_OK;
            });
}

// A probe runs before the sink does. To include the sink's work, this one hands the data over
// itself, and lets it pass when it meets it again.
void time_completions(GstPad* input, const FrameTimesPtr& times) {
  add_probe(input, kProbeData,
            [times, sink = times->add_sink(), frames = std::vector<std::uint64_t>(),
             inside = false](GstPad* pad, GstPadProbeInfo* info) mutable {
              if (std::exchange(inside, true)) return GST_PAD_PROBE_OK;
              frames.clear();
              const auto note = [&](GstBuffer* buffer) {
                if (const auto frame = times->identify(buffer, pad)) frames.push_back(*frame);
                return buffer;
              };
              GstFlowReturn flow = GST_FLOW_OK;
              if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0) {
                flow = gst_pad_chain(pad, note(GST_PAD_PROBE_INFO_BUFFER(info)));
              } else {
                GstBufferList* list = GST_PAD_PROBE_INFO_BUFFER_LIST(info);
                for (guint index = 0; index < gst_buffer_list_length(list); ++index)
                  note(gst_buffer_list_get(list, index));
                flow = gst_pad_chain_list(pad, list);
              }
              if (flow == GST_FLOW_OK) {
                for (const std::uint64_t frame : frames) times->complete(sink, frame, now());
              }
              inside = false;
              GST_PAD_PROBE_INFO_FLOW_RETURN(info) = flow;
              return GST_PAD_PROBE_HANDLED;
            });
}

// Puts the sample in place of the sources, and returns the names of the sinks.
std::vector<std::string> wire_up(const Launch& launch, const Sample& sample,
                                 const FrameTimesPtr& times) {
  for (const std::size_t place : sample.supply) remove_element(launch.elements()[place].get());
  std::vector<GstElement*> measured;
  for (const auto& element : launch.elements()) {
    if (GST_OBJECT_PARENT(element.get()) != nullptr) measured.push_back(element.get());
  }
  // Caps behind a link that is yet to be made may insist on the source's own rate.
  const bool restate_rate = std::ranges::none_of(measured, has_late_pads);
  for (const Sample::Input& input : sample.inputs) {
    const ObjectPtr<GstElement> source = make_replay_source(input.clip, times, restate_rate);
    feed(launch.elements()[input.element].get(), input, source.get());
    time_entries(source.get(), times);
  }

  std::vector<std::string> sinks;
  for (GstElement* element : measured) {
    if (!GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SINK) || element->numsrcpads > 0)
      continue;
    for (const auto& pad : end_points(element)) {
      time_completions(pad.get(), times);
      sinks.push_back(launch.name_of(pad.get()));
    }
  }
  if (sinks.empty()) throw std::runtime_error("The pipeline has no sink with an input.");
  return sinks;
}

// Waits for `length`, and until each sink has completed that many frames over half of that time.
void observe(Launch& launch, const FrameTimes& times, const std::vector<std::string>& sinks,
             Time since, Duration length, std::size_t frames) {
  const Duration patience =
      std::clamp(scale(1s, kLookahead / times.rate()), kPatience, kLongestSilence);
  launch.wait_until([&] {
    bool enough = now() >= since + length;
    for (std::size_t sink = 0; sink < sinks.size(); ++sink) {
      const FrameTimes::Progress progress = times.progress(sink, since);
      if (now() - progress.last > patience + scale(1s, 1 / times.rate())) {
        throw std::runtime_error(
            "No new frame has reached " + sinks[sink] + " for " + std::to_string(patience / 1s) +
            " s. The pipeline hangs, or drops all frames or their timestamps.");
      }
      enough = enough && progress.frames >= frames && progress.last - progress.first >= length / 2;
    }
    return enough;
  });
}

}  // namespace

SweepRunner::SweepRunner(std::string description)
    : description_(std::move(description)), sample_(take_sample(description_)) {}

sweep::Trial SweepRunner::measure(double rate, Duration length) {
  Launch launch(description_, sample_.names);
  const auto times = std::make_shared<FrameTimes>(rate);
  sinks_ = wire_up(launch, sample_, times);
  launch.play();

  const Time deadline = now() + kLongestWarmUp;
  launch.wait_until([&] {
    warms_up_ = warms_up_ && now() < deadline;
    for (std::size_t sink = 0; warms_up_ && sink < sinks_.size(); ++sink) {
      if (!times->progress(sink, {}).warm) return false;
    }
    return true;
  });
  // The sources need a tick to hear of it. Mixers put their frames on whole periods of running
  // time, and so must the input be for their timestamps to tell which frame they show.
  const double periods = std::ceil(to_seconds(now() + 2 * kTick - launch.base_time()) * rate);
  const Time start = launch.base_time() + scale(1s, periods / rate);
  times->start(start);
  observe(launch, *times, sinks_, start - 1ns, scale(length, kSettlingShare), kSettlingFrames);
  const Time since = now();
  observe(launch, *times, sinks_, since, length, kLeastFrames);
  sweep::Trial trial = times->trial(since);
  launch.stop();
  return trial;
}

}  // namespace jit::tool

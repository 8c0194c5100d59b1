// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/sampler.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>

#include "gst/base/clock.hpp"
#include "gst/base/element_class.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/tool/launch.hpp"

namespace jit::tool {
namespace {

// A live source is recorded for no longer than this, from its first frame.
constexpr Duration kLongestRecording = 2s;

struct Supply {
  /// The elements that belong to the source.
  std::vector<ObjectPtr<GstElement>> elements;
  /// The pad that they feed. Null if the last of them has yet to add its outputs.
  ObjectPtr<GstPad> input_point;
};

bool unpacks(GstElement* element) {
  return has_class(element, {"Demux", "Depayloader", "Parser", "Decoder"}) ||
         is_a(element, "imagefreeze");
}

// Follows a source's output, as far as the stream neither forks nor joins. The supply ends at a
// jitsrc if there is one, and else after the source and its caps. With `packed`, whatever
// unpacks and decodes the stream is part of it too. Throws if the output is not linked.
Supply trace_supply(GstPad* output, bool packed) {
  std::vector<ObjectPtr<GstElement>> passed;
  std::size_t supplying = 0;
  ObjectPtr<GstPad> input_point = input_behind(output);
  if (!input_point) {
    throw std::runtime_error(std::string(GST_OBJECT_NAME(GST_OBJECT_PARENT(output))) +
                             " is linked to nothing.");
  }
  for (ObjectPtr<GstPad> input = retain(input_point.get()); input;) {
    GstElement* element = GST_PAD_PARENT(input.get());
    if (is_a(element, "jitsrc")) return {std::move(passed), std::move(input)};
    // What is unpacked after this, the pipeline has packed itself.
    packed = packed && !has_class(element, {"Encoder", "Muxer", "Payloader"});
    const bool follows_supply = supplying == passed.size();
    passed.push_back(retain(element));
    if (packed && element->numsrcpads == 0 && has_late_pads(element))
      return {std::move(passed), nullptr};

    const ObjectPtr<GstPad> next = only_output(element);
    input = next ? input_behind(next.get()) : nullptr;
    if (input &&
        ((packed && unpacks(element)) || (follows_supply && is_a(element, "capsfilter")))) {
      supplying = passed.size();
      input_point = retain(input.get());
    }
  }
  passed.resize(supplying);
  return {std::move(passed), std::move(input_point)};
}

// The streaming threads share it, as they find input points and fill clips.
class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  void add_source(GstElement* source) {
    const std::scoped_lock lock(mutex_);
    if (is_a(source, "jitsrc")) {
      const ObjectPtr<GstElement> owned(gst_bin_get_by_name(GST_BIN(source), "source"));
      // If its description is bad, the element says why when it starts.
      if (owned) record(pad_of(owned.get(), "src").get(), pad_of(source, "sink").get());
      return;
    }
    supply_.insert(source);
    if (source->numsrcpads == 0) await_outputs(source);
    // The buffers of cameras and generators are frames already.
    for (const auto& output : collect<GstPad>(gst_element_iterate_src_pads(source)))
      follow(output.get(), !has_class(source, {"Video", "Audio"}));
  }

  /// Whether every clip is complete. Throws if one never will be.
  bool finished(const Launch& launch, bool overdue) {
    const std::scoped_lock lock(mutex_);
    if (overdue && !awaited_.empty()) {
      throw std::runtime_error(launch.name_of(*awaited_.begin()) +
                               " has found no stream for the rest of the pipeline.");
    }
    for (Track& track : tracks_) {
      if (track.began && now() - *track.began >= kLongestRecording) track.clip->close();
      if (!track.began && (overdue || track.clip->closed())) {
        throw std::runtime_error("The source has delivered no frame to " +
                                 launch.name_of(track.input_point) + ".");
      }
    }
    return awaited_.empty() &&
           std::ranges::all_of(tracks_, [](const Track& track) { return track.clip->closed(); });
  }

  Sample result(const Launch& launch) {
    const auto& elements = launch.elements();
    const std::scoped_lock lock(mutex_);
    Sample sample;
    for (std::size_t place = 0; place < elements.size(); ++place) {
      sample.names.emplace_back(GST_OBJECT_NAME(elements[place].get()));
      if (supply_.contains(elements[place].get())) sample.supply.push_back(place);
      for (const Track& track : tracks_) {
        GstPad* pad = track.input_point;
        if (GST_PAD_PARENT(pad) == elements[place].get())
          sample.inputs.push_back({place, GST_OBJECT_NAME(pad), launch.name_of(pad), track.clip});
      }
    }
    return sample;
  }

 private:
  struct Track {
    GstPad* input_point;
    std::shared_ptr<Clip> clip = std::make_shared<Clip>();
    std::optional<Time> began{};
  };

  static ObjectPtr<GstPad> pad_of(GstElement* element, const char* name) {
    return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
  }

  void follow(GstPad* output, bool packed) {
    const Supply supply = trace_supply(output, packed);
    for (const auto& element : supply.elements) supply_.insert(element.get());
    if (supply.input_point) {
      const ObjectPtr<GstPad> feeder(gst_pad_get_peer(supply.input_point.get()));
      record(feeder.get(), supply.input_point.get());
    } else {
      await_outputs(supply.elements.back().get());
    }
  }

  // The parser's own handler has been connected before, and links the pad if the user wants it.
  void await_outputs(GstElement* element) {
    using Share = std::shared_ptr<Recorder>;
    awaited_.insert(element);
    g_signal_connect_data(
        element, "pad-added", G_CALLBACK(+[](GstElement* owner, GstPad* pad, Share* self) {
          guarded(owner, [&] {
            if (!GST_PAD_IS_SRC(pad) || !input_behind(pad)) return;
            const std::scoped_lock lock((*self)->mutex_);
            (*self)->awaited_.erase(owner);
            (*self)->follow(pad, true);
          });
        }),
        new Share(shared_from_this()),
        [](gpointer self, GClosure*) { delete static_cast<Share*>(self); }, G_CONNECT_AFTER);
  }

  void record(GstPad* feeder, GstPad* input_point) {
    Track& track = tracks_.emplace_back(Track{input_point});
    add_probe(feeder, kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
              [self = shared_from_this(), &track](GstPad* pad, GstPadProbeInfo* info) {
                return self->take(track, pad, info);
              });
  }

  // No frame goes on, so that a slow or hung stage cannot hold the recording up.
  GstPadProbeReturn take(Track& track, GstPad* pad, GstPadProbeInfo* info) {
    const std::scoped_lock lock(mutex_);
    if ((info->type & kProbeData) == 0) {
      if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) != GST_EVENT_EOS) return GST_PAD_PROBE_OK;
      track.clip->close();
    } else if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0) {
      track.clip->add(GST_PAD_PROBE_INFO_BUFFER(info), CapsPtr(gst_pad_get_current_caps(pad)));
    } else {
      GstBufferList* list = GST_PAD_PROBE_INFO_BUFFER_LIST(info);
      for (guint index = 0; index < gst_buffer_list_length(list); ++index)
        track.clip->add(gst_buffer_list_get(list, index), CapsPtr(gst_pad_get_current_caps(pad)));
    }
    if (!track.began && track.clip->size() > 0) track.began = now();
    // A source that is not live would otherwise run on at full speed.
    if ((info->type & kProbeData) != 0 && track.clip->closed())
      GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_EOS;
    gst_mini_object_unref(GST_MINI_OBJECT_CAST(info->data));
    return GST_PAD_PROBE_HANDLED;
  }

  std::mutex mutex_;
  std::list<Track> tracks_;
  std::set<GstElement*> supply_;
  /// Those of the supply that have yet to link an output.
  std::set<GstElement*> awaited_;
};

}  // namespace

Sample take_sample(const std::string& description) {
  Launch launch(description);
  const auto is_source = [](const ObjectPtr<GstElement>& element) {
    return GST_OBJECT_FLAG_IS_SET(element.get(), GST_ELEMENT_FLAG_SOURCE) &&
           (element->numsinkpads == 0 || is_a(element.get(), "jitsrc"));
  };
  const auto is_sink = [](const ObjectPtr<GstElement>& element) {
    return GST_OBJECT_FLAG_IS_SET(element.get(), GST_ELEMENT_FLAG_SINK);
  };
  if (std::ranges::none_of(launch.elements(), is_source))
    throw std::runtime_error("The pipeline has no source.");
  if (std::ranges::none_of(launch.elements(), is_sink))
    throw std::runtime_error("The pipeline has no sink. End it with fakesink.");

  const auto recorder = std::make_shared<Recorder>();
  for (const auto& element : launch.elements()) {
    if (is_source(element)) recorder->add_source(element.get());
  }
  launch.play();
  const Time deadline = now() + kPatience;
  launch.wait_until([&] { return recorder->finished(launch, now() > deadline); });
  Sample sample = recorder->result(launch);
  launch.stop();
  return sample;
}

}  // namespace jit::tool

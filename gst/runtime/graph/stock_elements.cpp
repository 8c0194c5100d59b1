// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/stock_elements.hpp"

#include <gst/base/gstaggregator.h>
#include <gst/base/gstbasesink.h>
#include <gst/base/gstbasesrc.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "gst/base/handles.hpp"
#include "gst/base/object_lock.hpp"

namespace jit {
namespace {

// An element that no factory has made has the empty name.
bool made_by(GstElement* element, std::initializer_list<std::string_view> names) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return std::ranges::count(names, factory != nullptr ? GST_OBJECT_NAME(factory) : "") > 0;
}

std::string_view class_text(GstElement* element) {
  const gchar* text = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  return text != nullptr ? text : "";
}

bool is_of_muxer_class(GstElement* element) {
  return class_text(element).find("Muxer") != std::string_view::npos;
}

bool syncs(GstElement* element) {
  return !GST_IS_BIN(element) && property_or(element, "sync", G_TYPE_BOOLEAN, FALSE) != FALSE;
}

bool leaks(GstElement* queue) { return property_or(queue, "leaky", G_TYPE_ENUM, 0) != 0; }

}  // namespace

bool is(Trait trait, GstElement* element) {
  const bool bin = g_type_is_a(G_OBJECT_TYPE(element), GST_TYPE_BIN) != FALSE;
  switch (trait) {
    case Trait::kGrouping:
      return bin && made_by(element, {"", "bin", "pipeline"});
    case Trait::kUnnamed:
      return made_by(element, {"capsfilter"});
    case Trait::kQueue:
      return made_by(element, {"queue"});
    case Trait::kDecoupling:
      return GST_IS_AGGREGATOR(element) || made_by(element, {"queue", "queue2", "multiqueue"});
    case Trait::kGathering:
      return !bin && count_pads(element, GST_PAD_SINK) > 1 && !is_of_muxer_class(element);
    case Trait::kCropping:
      return made_by(element, {"videocrop", "videobox"});
    case Trait::kMuxer:
      return !bin && is_of_muxer_class(element);
    case Trait::kMixer:
      return GST_IS_AGGREGATOR(element) && !is_of_muxer_class(element);
    case Trait::kSink:
      return GST_IS_BASE_SINK(element);
    case Trait::kSinkBin:
      return bin && count_pads(element, GST_PAD_SRC) == 0 &&
             has_any_flag(element, GST_ELEMENT_FLAG_SINK);
    case Trait::kDisplay:
      return GST_IS_BASE_SINK(element) && syncs(element);
    case Trait::kFileSink:
      // fdsink has no location, and more likely feeds another program.
      return class_text(element) == "Sink/File" &&
             g_object_class_find_property(G_OBJECT_GET_CLASS(element), "location") != nullptr;
    case Trait::kWaiting:
      // A muxer holds a frame until its other streams have caught up, which may take the very
      // frames that a gate would hold back if the wait counted as work.
      return GST_IS_BASE_SINK(element) || syncs(element) ||
             (is_of_muxer_class(element) ? count_pads(element, GST_PAD_SINK) > 1
                                         : GST_IS_AGGREGATOR(element));
    case Trait::kAudioSink:
      return GST_IS_BASE_SINK(element) && class_text(element) == "Sink/Audio";
    case Trait::kGopHolding:
      return made_by(element, {"splitmuxsink"});
    case Trait::kLiveSource:
      if (GST_IS_BASE_SRC(element)) return gst_base_src_is_live(GST_BASE_SRC(element)) != FALSE;
      // libcamerasrc is of the second kind.
      return (made_by(element, {"rtspsrc"}) &&
              property_or(element, "is-live", G_TYPE_BOOLEAN, TRUE) != FALSE) ||
             class_text(element) == "Source/Video";
    case Trait::kNetworkSource:
      return class_text(element).starts_with("Source/Network") || made_by(element, {"rtmp2src"});
    case Trait::kFedByApplication:
      return made_by(element, {"appsrc"});
    case Trait::kMultipartDemuxer:
      return made_by(element, {"multipartdemux"});
    case Trait::kGate:
      return made_by(element, {"jitsrc", "typebroker"});
    case Trait::kJoin:
      return made_by(element, {"jitfuse"});
  }
  return false;
}

bool queue_is_plain(GstElement* queue) {
  return !leaks(queue) && property_or(queue, "min-threshold-buffers", G_TYPE_UINT, 0U) == 0 &&
         property_or(queue, "min-threshold-bytes", G_TYPE_UINT, 0U) == 0 &&
         property_or(queue, "min-threshold-time", G_TYPE_UINT64, guint64{0}) == 0;
}

guint queue_level(GstElement* queue) {
  return property_or(queue, "current-level-buffers", G_TYPE_UINT, 0U);
}

bool may_be_full(GstElement* element) {
  if (!is(Trait::kQueue, element)) return true;
  const auto reached = [element](const std::string& unit, GType type, auto none) {
    const auto limit = property_or(element, ("max-size-" + unit).c_str(), type, none);
    return limit > 0 &&
           property_or(element, ("current-level-" + unit).c_str(), type, none) >= limit;
  };
  return !leaks(element) &&
         (reached("buffers", G_TYPE_UINT, 0U) || reached("bytes", G_TYPE_UINT, 0U) ||
          reached("time", G_TYPE_UINT64, guint64{0}));
}

bool has_buffer_limit(GstElement* element) {
  return (GST_IS_BASE_SRC(element) && property_or(element, "num-buffers", G_TYPE_INT, -1) >= 0) ||
         property_or(element, "eos-after", G_TYPE_INT, -1) >= 0;
}

Duration jitter_buffer_of(GstElement* element) {
  if (!made_by(element, {"rtspsrc", "rtpbin", "rtpjitterbuffer", "sdpdemux"})) return {};
  return std::chrono::milliseconds(property_or(element, "latency", G_TYPE_UINT, 0U));
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/picture_path.hpp"

#include <gst/video/navigation.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>

#include "gst/base/object_lock.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit {
namespace {

using picture::Framing;
using picture::Mapping;

// In the order of GstVideoOrientationMethod.
constexpr std::array kFlips{Mapping::flip(false, false, false), Mapping::flip(true, true, false),
                            Mapping::flip(false, true, true),   Mapping::flip(true, false, true),
                            Mapping::flip(false, true, false),  Mapping::flip(false, false, true),
                            Mapping::flip(true, false, false),  Mapping::flip(true, true, true)};

struct Passing {
  GstElement* element;
  GstPad* input;
  GstPad* output;
  GstVideoInfo from;
  GstVideoInfo to;
};

// No property tells what an automatic flip has made of its tags, and the tags on its pad need not:
// videoflip 1.22 keeps an orientation that later tags leave out, and 1.24 does not. But it maps a
// pointer's position back to its input. That event goes no further.
Mapping automatic_flip(const Passing& at) {
  if (gst_pad_is_blocked(at.input) || gst_pad_is_blocked(at.output)) return {};
  constexpr picture::Box kPointer{0.125, 0.375};  // Each flip takes it to another place.
  GstEvent* event = gst_navigation_event_new_mouse_move(
      kPointer.x * at.to.width, kPointer.y * at.to.height, GST_NAVIGATION_MODIFIER_NONE);
  const auto mapped = std::make_shared<picture::Box>(kPointer);
  const Probe probe(at.input, GST_PAD_PROBE_TYPE_EVENT_UPSTREAM,
                    [mapped, size = size_of(at.from), seqnum = gst_event_get_seqnum(event)](
                        GstPad*, GstPadProbeInfo* info) {
                      GstEvent* seen = GST_PAD_PROBE_INFO_EVENT(info);
                      if (gst_event_get_seqnum(seen) != seqnum) return GST_PAD_PROBE_OK;
                      gst_navigation_event_get_coordinates(seen, &mapped->x, &mapped->y);
                      *mapped = {mapped->x / size.width, mapped->y / size.height};
                      return GST_PAD_PROBE_DROP;
                    });
  gst_pad_send_event(at.output, event);
  return std::ranges::min(kFlips, {}, [&](const Mapping& flip) {
    const picture::Box moved = flip.move(*mapped);
    return std::hypot(moved.x - kPointer.x, moved.y - kPointer.y);
  });
}

Mapping flip_of(const Passing& at) {
  const auto method = property_or<guint>(at.element, "video-direction", G_TYPE_ENUM, 0);
  if (method == GST_VIDEO_ORIENTATION_AUTO) return automatic_flip(at);
  return method < kFlips.size() ? kFlips.at(method) : Mapping{};
}

Mapping crop_of(const Passing& at) {
  // videocrop works out a side that is -1.
  const auto cut = [&](const char* near_side, const char* far_side, int both) {
    const int near = property_or(at.element, near_side, G_TYPE_INT, 0);
    const int far = property_or(at.element, far_side, G_TYPE_INT, 0);
    if (near != -1 || near + far == both) return near;
    return far == -1 ? both / 2 : both - far;
  };
  return Mapping::onto(
      {-cut("left", "right", at.from.width - at.to.width),
       -cut("top", "bottom", at.from.height - at.to.height), at.from.width, at.from.height},
      size_of(at.to));
}

Mapping mapping_of(const Passing& at) {
  if (is(Trait::kCropping, at.element)) return crop_of(at);
  const bool flips = GST_IS_VIDEO_DIRECTION(at.element);
  const Mapping flip = flips ? flip_of(at) : Mapping{};
  GstVideoInfo turned = at.from;
  if (flip.transposes) {
    std::swap(turned.width, turned.height);
    std::swap(turned.par_n, turned.par_d);
  }
  if (size_of(turned) == size_of(at.to) ||
      !property_or<gboolean>(at.element, "add-borders", G_TYPE_BOOLEAN, !flips))
    return flip;
  return flip.then(Mapping::onto(area_in(at.to, turned, size_of(turned)), size_of(at.to)));
}

std::optional<Framing> framing_of(GstElement* element, GstPad* input, GstPad* output) {
  const std::optional<GstVideoInfo> from = picture_at(input);
  const std::optional<GstVideoInfo> to = picture_at(output);
  if (!from || !to) return std::nullopt;
  const double before = shape_of(*from, size_of(*from));
  const double after = shape_of(*to, size_of(*to));
  const Mapping mapping = mapping_of({element, input, output, *from, *to});
  if (mapping == Mapping{} && before == after) return std::nullopt;
  return Framing{before, is(Trait::kGate, element) ? after : before, mapping};
}

// What the src pad at the start of a path knows. `descent` is only for a link's.
struct PathStart {
  std::uint64_t source = new_unit_id();
  std::optional<Descent> descent = {};
};

PathStart path_start(GstPad* src_pad, const std::optional<Descent>& news = {}) {
  constexpr const char* kMark = "jit-path-start";
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  auto* start = static_cast<PathStart*>(g_object_get_data(G_OBJECT(src_pad), kMark));
  if (start == nullptr) {
    start = new PathStart;
    g_object_set_data_full(G_OBJECT(src_pad), kMark, start,
                           [](gpointer owned) { delete static_cast<PathStart*>(owned); });
  }
  if (news) start->descent = news;
  return *start;
}

bool is_fed(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  const std::string_view name = factory != nullptr ? GST_OBJECT_NAME(factory) : "";
  return name == "appsrc" || name == "brokersrc";
}

}  // namespace

std::optional<GstVideoInfo> picture_at(GstPad* pad) {
  const CapsPtr caps = results_caps(CapsPtr(gst_pad_get_current_caps(pad)).get());
  // Under a coded type's name, GStreamer asks for no more than a size.
  gst_structure_set_name(gst_caps_get_structure(caps.get(), 0), "image/jpeg");
  return picture_info(caps.get());
}

double shape_of(const GstVideoInfo& info, picture::Size size) {
  const bool is_known = info.par_n > 0 && info.par_d > 0;
  return 1.0 * size.width * (is_known ? info.par_n : 1) /
         (1.0 * size.height * (is_known ? info.par_d : 1));
}

PicturePath::PicturePath(GstPad* sink_pad) {
  std::set<GstPad*> seen;
  ObjectPtr<GstPad> start;
  for (ObjectPtr<GstPad> input = retain(sink_pad); input && seen.insert(input.get()).second;) {
    ObjectPtr<GstPad> output(gst_pad_get_peer(input.get()));
    if (!output) break;
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(output.get()));
    // The children of a bin such as glvideoflip do not tell what it does.
    const bool flips = element && GST_IS_VIDEO_DIRECTION(element.get());
    input = flips ? ObjectPtr<GstPad>(gst_element_get_static_pad(element.get(), "sink"))
                  : sole_input_of(output.get());
    if (element && input && (flips || !GST_IS_BIN(element.get()))) {
      hops_.push_back({element.get(), count_pads(element.get(), GST_PAD_SRC) > 1,
                       framing_of(element.get(), input.get(), output.get())});
    } else if (element) {
      is_fed_ |= is_fed(element.get());
    }
    start = std::move(output);
  }
  if (!start) return;
  const auto [source, link] = path_start(start.get());
  source_ = link ? link->source : source;
  if (link) is_fed_ = link->is_fed;
  if (link && link->framing != Framing{link->framing.shape})
    hops_.push_back({.framing = link->framing});
}

PicturePath::Fork PicturePath::fork_from(const PicturePath& other) const {
  const auto depth_of = [](const PicturePath& path, auto hop) {
    return static_cast<std::size_t>(hop - path.hops_.begin()) + 1;
  };
  for (auto hop = hops_.begin(); hop != hops_.end() && hop->element != nullptr; ++hop) {
    const auto shared = std::ranges::find(other.hops_, hop->element, &Hop::element);
    if (shared != other.hops_.end()) return {depth_of(*this, hop), depth_of(other, shared)};
  }
  if (!is_fed_ || source_ == other.source_) return {};
  const auto fork = std::ranges::find_if(other.hops_, &Hop::forks);
  return {kWhole, fork != other.hops_.end() ? depth_of(other, fork) : 0};
}

Framing PicturePath::framing(double shape, std::size_t depth) const {
  Framing whole{shape};
  for (std::size_t place = 0; place < std::min(depth, hops_.size()); ++place) {
    if (const std::optional<Framing>& hop = hops_[place].framing)
      whole = {hop->shape, hop->fitted_shape, hop->mapping.then(whole.mapping)};
  }
  return whole;
}

std::optional<Descent> PicturePath::descent_at(GstPad* sink_pad) {
  const std::optional<GstVideoInfo> own = picture_at(sink_pad);
  if (!own) return std::nullopt;
  const PicturePath path(sink_pad);
  return Descent{path.source_, path.is_fed_, path.framing(shape_of(*own, size_of(*own)))};
}

void mark_descent(GstPad* src_pad, const Descent& descent) { path_start(src_pad, descent); }

}  // namespace jit

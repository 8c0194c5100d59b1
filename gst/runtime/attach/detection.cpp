// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/detection.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit {
namespace {

using picture::Box;
using picture::Rect;

std::optional<GstVideoInfo> picture_at(GstPad* pad) {
  const CapsPtr caps = results_caps(CapsPtr(gst_pad_get_current_caps(pad)).get());
  // Under a coded type's name, GStreamer asks for no more than a size.
  gst_structure_set_name(gst_caps_get_structure(caps.get(), 0), "image/jpeg");
  return picture_info(caps.get());
}

// An element that gives its pictures another size, or cuts a part out.
struct Reshaping {
  ObjectPtr<GstElement> element;
  GstVideoInfo from;
  GstVideoInfo to;

  // Where the whole input lies in the output.
  [[nodiscard]] Rect area() const {
    if (!is(Trait::kCropping, element.get())) {
      const bool borders = property_or(element.get(), "add-borders", G_TYPE_BOOLEAN, TRUE) != FALSE;
      return borders ? area_in(to, from, size_of(from)) : Rect::of(size_of(to));
    }
    // videocrop works out a side that is -1.
    const auto cut = [this](const char* near_side, const char* far_side, int both) {
      const int near = property_or(element.get(), near_side, G_TYPE_INT, 0);
      const int far = property_or(element.get(), far_side, G_TYPE_INT, 0);
      if (near != -1 || near + far == both) return near;
      return far == -1 ? both / 2 : both - far;
    };
    return {-cut("left", "right", from.width - to.width),
            -cut("top", "bottom", from.height - to.height), from.width, from.height};
  }
};

struct Passing {
  ObjectPtr<GstElement> element;
  ObjectPtr<GstPad> input;
  ObjectPtr<GstPad> output;
};

// The elements before a pad, the nearest first, for as long as each has one input.
std::vector<Passing> way_before(GstPad* sink_pad) {
  std::vector<Passing> way;
  std::set<GstPad*> seen;
  for (ObjectPtr<GstPad> input = retain(sink_pad); input && seen.insert(input.get()).second;) {
    ObjectPtr<GstPad> output(gst_pad_get_peer(input.get()));
    input = output ? sole_input_of(output.get()) : nullptr;
    ObjectPtr<GstElement> element(input ? gst_pad_get_parent_element(output.get()) : nullptr);
    if (element && !GST_IS_BIN(element.get()))
      way.push_back({std::move(element), retain(input.get()), std::move(output)});
  }
  return way;
}

// Those between the results' pad and the fork at which their frames have left the video.
std::vector<Reshaping> reshapings_between(GstPad* video_pad, GstPad* results_pad) {
  const std::vector<Passing> shared = way_before(video_pad);
  std::vector<Passing> way = way_before(results_pad);
  way.erase(std::ranges::find_first_of(way, shared, {}, &Passing::element, &Passing::element),
            way.end());
  // The broker behind a tap is given the video itself, with any crop meta.
  if (!way.empty() && is(Trait::kGate, way.back().element.get())) way.pop_back();
  std::vector<Reshaping> found;
  for (auto& [element, input, output] : way) {
    const auto from = picture_at(input.get());
    const auto to = picture_at(output.get());
    if (from && to && (size_of(*from) != size_of(*to) || is(Trait::kCropping, element.get())))
      found.push_back({std::move(element), *from, *to});
  }
  return found;
}

// Where the video's picture lies in the buffer's frame, in pixels. It may reach beyond that frame.
Box picture_in(GstBuffer* buffer, GstPad* sink_pad, GstPad* video_pad,
               const std::optional<GstVideoInfo>& video) {
  const std::optional<GstVideoInfo> own = picture_at(sink_pad);
  if (!own) return video ? Box{0, 0, 1.0 * video->width, 1.0 * video->height} : Box{0, 0, 1, 1};
  const std::vector<Reshaping> steps = reshapings_between(video_pad, sink_pad);
  const Rect visible = Cropping::of(buffer, *own).visible;
  GstVideoInfo first = steps.empty() ? *own : steps.back().from;
  if (steps.empty()) first.width = visible.width;
  if (steps.empty()) first.height = visible.height;

  const Rect area = video ? area_in(first, *video, size_of(*video)) : Rect::of(size_of(first));
  Box box{1.0 * area.x, 1.0 * area.y, 1.0 * area.width, 1.0 * area.height};
  for (const Reshaping& step : steps | std::views::reverse) {
    const Rect to = step.area();
    const double across = 1.0 * to.width / step.from.width;
    const double down = 1.0 * to.height / step.from.height;
    box = {to.x + box.x * across, to.y + box.y * down, box.width * across, box.height * down};
  }
  return {box.x + visible.x, box.y + visible.y, box.width, box.height};
}

}  // namespace

Detection read_detection(GstBuffer* buffer, GstPad* sink_pad, GstPad* video_pad,
                         const std::optional<GstVideoInfo>& video) {
  Results all = read_results(buffer);
  Detection detection{.results = {}, .sightings = {}, .cut_short = all.size() > kMaxFindings};
  detection.results = std::make_shared<Results>(
      filtered(std::move(all), [](std::size_t place, Finding&) { return place < kMaxFindings; }));
  const Box whole = picture_in(buffer, sink_pad, video_pad, video);
  for (const Finding& each : *detection.results) {
    if (!each.has_box()) continue;
    const Box box{(each.box.x - whole.x) / whole.width, (each.box.y - whole.y) / whole.height,
                  each.box.width / whole.width, each.box.height / whole.height};
    const std::uint64_t kind = 2 * std::uint64_t{each.label} + static_cast<unsigned>(each.kind);
    detection.sightings.push_back({kind, box, each.id});
  }
  return detection;
}

Results place_results(const picture::Tracks::View& view, const Rect& visible) {
  const auto pixel = [](double share, int length) {
    return static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * length));
  };
  const picture::Placement placement{Rect::of(visible.size()), visible};
  std::map<int, int> new_ids;
  auto placed = view.boxes.begin();
  Results results = filtered(
      *std::static_pointer_cast<const Results>(view.details), [&](std::size_t, Finding& each) {
        if (!each.has_box()) return true;
        const auto& [box, id] = *placed++;
        if (each.id != each.parent_id) new_ids.emplace(each.id, id);
        each.id = id;
        const int left = pixel(box.x, visible.width);
        const int top = pixel(box.y, visible.height);
        if (box.x + box.width < 0 || box.y + box.height < 0) return false;
        const std::optional<Rect> inside =
            placement.move({left, top, std::max(pixel(box.x + box.width, visible.width) - left, 1),
                            std::max(pixel(box.y + box.height, visible.height) - top, 1)});
        each.box = inside.value_or(Rect{});
        return inside.has_value();
      });
  for (Finding& each : results) {
    const auto parent = new_ids.find(each.parent_id);
    if (parent != new_ids.end()) each.parent_id = parent->second;
  }
  return results;
}

}  // namespace jit

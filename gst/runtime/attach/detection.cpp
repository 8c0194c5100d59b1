// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/detection.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit {
namespace {

using picture::Box;
using picture::Rect;

struct DetectionDetails {
  Results results;
  /// The shapes of the picture in which the sightings lie, and how far up the video's path that is.
  /// The rest is left until a frame leaves, since a result may come before the video has its caps.
  picture::Framing origin = {};
  std::size_t depth = 0;
};

}  // namespace

Detection read_detection(GstBuffer* buffer, GstPad* sink_pad, const PicturePath& video_path,
                         const std::optional<GstVideoInfo>& video) {
  Results all = read_results(buffer);
  Detection detection{.details = {}, .sightings = {}, .cut_short = all.size() > kMaxFindings};
  DetectionDetails details{
      filtered(std::move(all), [](std::size_t place, Finding&) { return place < kMaxFindings; })};

  Rect visible{0, 0, 1, 1};
  picture::Framing framing;
  if (const std::optional<GstVideoInfo> own = picture_at(sink_pad)) {
    const PicturePath path(sink_pad);
    const PicturePath::Fork fork = path.fork_from(video_path);
    visible = Cropping::of(buffer, *own).visible;
    framing = path.framing(shape_of(*own, visible.size()), fork.own_depth);
    details.depth = fork.other_depth;
  } else if (video) {
    visible = Rect::of(size_of(*video));
    framing = {shape_of(*video, visible.size())};
  }
  details.origin = {framing.shape, framing.fitted_shape};

  const picture::Mapping back = framing.mapping.inverse();
  for (const Finding& each : details.results) {
    if (!each.has_box()) continue;
    const Box box{(1.0 * each.box.x - visible.x) / visible.width,
                  (1.0 * each.box.y - visible.y) / visible.height,
                  1.0 * each.box.width / visible.width, 1.0 * each.box.height / visible.height};
    const std::uint64_t kind = 2 * std::uint64_t{each.label} + static_cast<unsigned>(each.kind);
    detection.sightings.push_back({kind, back.move(box), each.id});
  }
  detection.details = std::make_shared<DetectionDetails>(std::move(details));
  return detection;
}

Results place_results(const picture::Tracks::View& view, const PicturePath& path,
                      const GstVideoInfo& video, const Rect& visible) {
  const auto& details = *std::static_pointer_cast<const DetectionDetails>(view.details);
  const picture::Mapping mapping =
      details.origin.to(path.framing(shape_of(video, visible.size()), details.depth));
  const auto pixel = [](double share, int length) {
    return static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * length));
  };
  const picture::Placement placement{Rect::of(visible.size()), visible};
  std::map<int, int> new_ids;
  auto placed = view.boxes.begin();
  Results results = filtered(details.results, [&](std::size_t, Finding& each) {
    if (!each.has_box()) return true;
    const auto& [found, id] = *placed++;
    const Box box = mapping.move(found);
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

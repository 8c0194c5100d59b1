// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Results are the metas that a detector has put on a frame. This reads and adds them, and moves
// them between pictures of different size, borders and crop. Their coordinates are those of the
// frame as it is stored, before any GstVideoCropMeta is applied.

#include <gst/video/video.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/picture/geometry.hpp"

namespace jit {

/// A GstVideoRegionOfInterestMeta, or an entry of a GstAnalyticsRelationMeta.
struct Finding {
  enum class Kind : std::uint8_t { kRegion, kObject, kClasses, kTrack };
  struct Class {
    GQuark label = 0;
    double confidence = 0;
  };
  struct Track {
    std::uint64_t id = 0;
    GstClockTime first_seen = 0;
    GstClockTime last_seen = 0;
    bool lost = false;
  };
  struct Relation {
    std::uint32_t to = 0;    ///< A place in the results.
    std::uint8_t types = 0;  ///< GstAnalyticsRelTypes.
  };

  Kind kind = Kind::kRegion;
  GQuark label = 0;
  picture::Rect box = {};
  // Of a region.
  int id = 0;
  int parent_id = 0;
  std::vector<std::shared_ptr<const GstStructure>> params = {};
  // Of the other kinds.
  double location_confidence = 0;
  std::vector<Class> classes = {};
  Track track = {};
  std::vector<Relation> relations = {};

  [[nodiscard]] bool has_box() const { return kind == Kind::kRegion || kind == Kind::kObject; }
  /// A region's is the first "confidence" among its parameters.
  [[nodiscard]] std::optional<double> confidence() const;
};

using Results = std::vector<Finding>;

/// Of one frame, on a link and in a jitattach.
constexpr std::size_t kMaxFindings = 1024;
/// Of buffers that have a frame's results and no pixels.
constexpr const char* kResultsType = "application/x-jit-results";

bool has_results(GstBuffer* buffer);
Results read_results(GstBuffer* buffer);
/// These need a writable buffer.
void add_results(GstBuffer* buffer, const Results& results);
void remove_results(GstBuffer* buffer);
void remove_boxes(GstBuffer* buffer);

/// Leaves out the findings at the places that `keeps` refuses, and the classes and tracks that are
/// related to no other box. It may change those that it keeps.
Results filtered(Results results, const std::function<bool(std::size_t, Finding&)>& keeps);
/// One that lies outside `placement.from` is left out.
Results moved(Results results, const picture::Placement& placement);

/// Copies the metas whose API `picks` chooses, as they are.
void copy_metas(GstBuffer* to, GstBuffer* from, const std::function<bool(GType)>& picks);
/// Adds the GstVideoRegionOfInterestMetas of `from` to `to`, as moved() places them.
void copy_boxes(GstBuffer* to, GstBuffer* from, const picture::Placement& placement);
/// Adds the boxes, and every other meta with coordinates that can follow the placement. Before
/// GStreamer 1.28 those follow only a scaling of the whole frame.
void copy_results(GstBuffer* to, const GstVideoInfo& to_info, GstBuffer* from,
                  const GstVideoInfo& from_info, const picture::Placement& placement);

/// Caps of kResultsType with the size, the pixels' shape and the rate of a stream's, which may be
/// null.
CapsPtr results_caps(const GstCaps* stream);

}  // namespace jit

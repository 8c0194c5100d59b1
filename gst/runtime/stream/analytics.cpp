// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/analytics.hpp"

#include <gst/analytics/analytics.h>

#include <algorithm>
#include <map>

namespace jit {
namespace {

std::optional<Finding> read_entry(GstAnalyticsMtd& entry) {
  const GstAnalyticsMtdType type = gst_analytics_mtd_get_mtd_type(&entry);
  Finding finding;
  if (type == gst_analytics_od_mtd_get_mtd_type()) {
    auto& [x, y, width, height] = finding.box;
    gfloat confidence = 0;
    gst_analytics_od_mtd_get_location(&entry, &x, &y, &width, &height, &confidence);
    finding.kind = Finding::Kind::kObject;
    finding.label = gst_analytics_od_mtd_get_obj_type(&entry);
    finding.location_confidence = confidence;
  } else if (type == gst_analytics_cls_mtd_get_mtd_type()) {
    finding.kind = Finding::Kind::kClasses;
    for (gsize i = 0; i < gst_analytics_cls_mtd_get_length(&entry); ++i) {
      finding.classes.push_back(
          {gst_analytics_cls_mtd_get_quark(&entry, i), gst_analytics_cls_mtd_get_level(&entry, i)});
    }
  } else if (type == gst_analytics_tracking_mtd_get_mtd_type()) {
    guint64 id = 0;
    gboolean lost = FALSE;
    gst_analytics_tracking_mtd_get_info(&entry, &id, &finding.track.first_seen,
                                        &finding.track.last_seen, &lost);
    finding.kind = Finding::Kind::kTrack;
    finding.track.id = id;
    finding.track.lost = lost != FALSE;
  } else {
    return std::nullopt;
  }
  return finding;
}

// Returns its id in the meta.
std::optional<guint> add_entry(GstAnalyticsRelationMeta* meta, const Finding& finding) {
  GstAnalyticsMtd entry{};
  bool added = false;
  if (finding.kind == Finding::Kind::kObject) {
    const auto& [x, y, width, height] = finding.box;
    added = gst_analytics_relation_meta_add_od_mtd(meta, finding.label, x, y, width, height,
                                                   static_cast<gfloat>(finding.location_confidence),
                                                   &entry);
  } else if (finding.kind == Finding::Kind::kClasses && !finding.classes.empty()) {
    std::vector<gfloat> levels;
    std::vector<GQuark> labels;
    for (const Finding::Class& each : finding.classes) {
      levels.push_back(static_cast<gfloat>(each.confidence));
      labels.push_back(each.label);
    }
    added = gst_analytics_relation_meta_add_cls_mtd(meta, levels.size(), levels.data(),
                                                    labels.data(), &entry);
  } else if (finding.kind == Finding::Kind::kTrack) {
    const Finding::Track& track = finding.track;
    added = gst_analytics_relation_meta_add_tracking_mtd(meta, track.id, track.first_seen, &entry);
    if (added) gst_analytics_tracking_mtd_update_last_seen(&entry, track.last_seen);
    if (added && track.lost) gst_analytics_tracking_mtd_set_lost(&entry);
  }
  return added ? std::optional(entry.id) : std::nullopt;
}

}  // namespace

void read_analytics(GstBuffer* buffer, Results& results) {
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (meta == nullptr) return;
  std::map<guint, std::uint32_t> places;
  GstAnalyticsMtd entry{};
  for (gpointer position = nullptr;
       gst_analytics_relation_meta_iterate(meta, &position, GST_ANALYTICS_MTD_TYPE_ANY, &entry);) {
    if (std::optional<Finding> finding = read_entry(entry)) {
      places[entry.id] = static_cast<std::uint32_t>(results.size());
      results.push_back(std::move(*finding));
    }
  }
  for (const auto& [from, place] : places) {
    for (const auto& [to, other] : places) {
      const auto types =
          static_cast<std::uint8_t>(gst_analytics_relation_meta_get_relation(meta, from, to));
      if (types != 0) results[place].relations.push_back({other, types});
    }
  }
}

void add_analytics(GstBuffer* buffer, const Results& results) {
  const auto count = static_cast<gsize>(std::ranges::count_if(
      results, [](const Finding& each) { return each.kind != Finding::Kind::kRegion; }));
  if (count == 0) return;
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  // Its table of relations is copied whenever it grows.
  GstAnalyticsRelationMetaInitParams room{count, count * sizeof(Finding)};
  if (meta == nullptr) meta = gst_buffer_add_analytics_relation_meta_full(buffer, &room);

  std::vector<std::optional<guint>> ids;
  for (const Finding& each : results) ids.push_back(add_entry(meta, each));
  for (std::size_t place = 0; place < results.size(); ++place) {
    for (const auto& [other, types] : results[place].relations) {
      const std::optional<guint> from = ids[place];
      const std::optional<guint> to = ids.at(other);
      if (!from || !to) continue;
      gst_analytics_relation_meta_set_relation(meta, static_cast<GstAnalyticsRelTypes>(types),
                                               *from, *to);
    }
  }
}

bool is_analytics(const GstMeta* meta) {
  return meta->info->api == GST_ANALYTICS_RELATION_META_API_TYPE;
}

}  // namespace jit

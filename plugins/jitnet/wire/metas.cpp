// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/metas.hpp"

#include <algorithm>

#include "plugins/jitnet/wire/caps_codec.hpp"

namespace jit::net {
namespace {

using DatePtr = std::unique_ptr<GDateTime, Releaser<g_date_time_unref>>;
using TagListPtr = std::unique_ptr<GstTagList, MiniObjectReleaser>;

Metas::Timecode to_timecode(const GstVideoTimeCode& code) {
  GDateTime* jam = code.config.latest_daily_jam;
  const StringPtr text(jam != nullptr ? g_date_time_format_iso8601(jam) : nullptr);
  return {code.config.fps_n, code.config.fps_d, static_cast<std::uint32_t>(code.config.flags),
          code.hours,        code.minutes,      code.seconds,
          code.frames,       code.field_count,  text ? text.get() : ""};
}

// A date crosses as GStreamer's text for it.
bool is_date(GType type) { return type == GST_TYPE_DATE_TIME || type == G_TYPE_DATE; }

void add_tag(GstTagList* tags, const char* name, const GValue* sent) {
  const GType type = gst_tag_get_type(name);
  const gchar* text = G_VALUE_HOLDS_STRING(sent) ? g_value_get_string(sent) : nullptr;
  if (text != nullptr && *text == '\0') return;
  if (G_VALUE_TYPE(sent) == type) gst_tag_list_add_value(tags, GST_TAG_MERGE_APPEND, name, sent);
  if (text == nullptr || !is_date(type)) return;

  const std::unique_ptr<GstDateTime, Releaser<gst_date_time_unref>> time(
      gst_date_time_new_from_iso8601_string(text));
  if (time && type == GST_TYPE_DATE_TIME)
    gst_tag_list_add(tags, GST_TAG_MERGE_APPEND, name, time.get(), nullptr);
  if (!time || type != G_TYPE_DATE || !gst_date_time_has_day(time.get())) return;
  const auto day = static_cast<GDateDay>(gst_date_time_get_day(time.get()));
  const auto month = static_cast<GDateMonth>(gst_date_time_get_month(time.get()));
  const auto year = static_cast<GDateYear>(gst_date_time_get_year(time.get()));
  if (!g_date_valid_dmy(day, month, year)) return;
  const std::unique_ptr<GDate, Releaser<g_date_free>> date(g_date_new_dmy(day, month, year));
  gst_tag_list_add(tags, GST_TAG_MERGE_APPEND, name, date.get(), nullptr);
}

}  // namespace

bool Metas::keep_to_limits() {
  bool shed = results.size() > kMaxFindings;
  const auto cut = [&shed](auto& items, std::size_t max) {
    shed |= items.size() > max;
    items.resize(std::min(items.size(), max));
  };
  results = filtered(std::move(results), [&](std::size_t place, Finding& each) {
    shed |= std::erase_if(each.params, [](auto& param) { return !can_encode(param.get()); }) > 0;
    cut(each.params, kMaxParams);
    cut(each.classes, kMaxFindings);
    return place < kMaxFindings;
  });
  cut(timestamps, kMaxMetasOfKind);
  cut(timecodes, kMaxMetasOfKind);
  cut(captions, kMaxMetasOfKind);
  return shed;
}

Metas read_metas(GstBuffer* buffer) {
  Metas metas{read_results(buffer), {}, {}, {}};
  for (gpointer position = nullptr; GstMeta* meta = gst_buffer_iterate_meta(buffer, &position);) {
    if (meta->info->api == GST_REFERENCE_TIMESTAMP_META_API_TYPE) {
      const auto& own = *reinterpret_cast<GstReferenceTimestampMeta*>(meta);
      metas.timestamps.push_back(
          {CapsPtr(gst_caps_ref(own.reference)), own.timestamp, own.duration});
    } else if (meta->info->api == GST_VIDEO_TIME_CODE_META_API_TYPE) {
      const GstVideoTimeCode& code = reinterpret_cast<GstVideoTimeCodeMeta*>(meta)->tc;
      if (code.config.fps_d > 0) metas.timecodes.push_back(to_timecode(code));
    } else if (meta->info->api == GST_VIDEO_CAPTION_META_API_TYPE) {
      const auto& own = *reinterpret_cast<GstVideoCaptionMeta*>(meta);
      metas.captions.push_back({own.caption_type, std::string(own.data, own.data + own.size)});
    }
  }
  return metas;
}

void add_metas(GstBuffer* buffer, const Metas& metas) {
  add_results(buffer, metas.results);
  for (const Metas::Timestamp& each : metas.timestamps)
    gst_buffer_add_reference_timestamp_meta(buffer, each.reference.get(), each.time, each.duration);
  for (const Metas::Timecode& each : metas.timecodes) {
    const DatePtr jam(g_date_time_new_from_iso8601(each.daily_jam.c_str(), nullptr));
    constexpr auto kKnownFlags =
        GST_VIDEO_TIME_CODE_FLAGS_DROP_FRAME | GST_VIDEO_TIME_CODE_FLAGS_INTERLACED;
    // It adds none that is not valid.
    gst_buffer_add_video_time_code_meta_full(
        buffer, each.rate_numerator, each.rate_denominator, jam.get(),
        static_cast<GstVideoTimeCodeFlags>(each.flags & kKnownFlags), each.hours, each.minutes,
        each.seconds, each.frames, each.field);
  }
  for (const Metas::Caption& each : metas.captions) {
    gst_buffer_add_video_caption_meta(
        buffer, each.type, reinterpret_cast<const guint8*>(each.data.data()), each.data.size());
  }
}

StructurePtr to_fields(const GstTagList* tags) {
  StructurePtr fields(gst_structure_new_empty("tags"));
  for (gint i = 0; i < gst_tag_list_n_tags(tags); ++i) {
    const gchar* name = gst_tag_list_nth_tag_name(tags, i);
    GValue values = G_VALUE_INIT;
    g_value_init(&values, GST_TYPE_ARRAY);
    for (guint at = 0; at < gst_tag_list_get_tag_size(tags, name); ++at) {
      const GValue* value = gst_tag_list_get_value_index(tags, name, at);
      GValue text = G_VALUE_INIT;
      if (is_date(G_VALUE_TYPE(value))) {
        g_value_take_string(g_value_init(&text, G_TYPE_STRING), gst_value_serialize(value));
        gst_value_array_append_and_take_value(&values, &text);
      } else {
        gst_value_array_append_value(&values, value);
      }
    }
    gst_structure_take_value(fields.get(), name, &values);
    if (encode_structure(fields.get()).size() > kLargestCaps)
      gst_structure_remove_field(fields.get(), name);
  }
  return fields;
}

EventPtr to_tag_event(const GstStructure* fields, bool global) {
  TagListPtr tags(gst_tag_list_new_empty());
  gst_tag_list_set_scope(tags.get(), global ? GST_TAG_SCOPE_GLOBAL : GST_TAG_SCOPE_STREAM);
  for (gint i = 0; i < gst_structure_n_fields(fields); ++i) {
    const gchar* name = gst_structure_nth_field_name(fields, i);
    const GValue* values = gst_structure_get_value(fields, name);
    if (!gst_tag_exists(name) || !GST_VALUE_HOLDS_ARRAY(values)) continue;
    for (guint at = 0; at < gst_value_array_get_size(values); ++at)
      add_tag(tags.get(), name, gst_value_array_get_value(values, at));
  }
  return EventPtr(gst_tag_list_is_empty(tags.get()) ? nullptr : gst_event_new_tag(tags.release()));
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/fuse/set_meta.hpp"

#include <array>

#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/clock.hpp"

namespace jit {
namespace {

constexpr guint kVersion = 1;

Duration duration_in(const GstStructure* fields, const char* name) {
  guint64 time = 0;
  gst_structure_get_uint64(fields, name, &time);
  return to_duration(time).value_or(0ns);
}

}  // namespace

void add_set_meta(GstBuffer* buffer, const SetMeta& set) {
  static std::array<const gchar*, 1> no_tags{};
  static const GstMetaInfo* const info =
      gst_meta_register_custom(GST_JIT_SET_META_NAME, no_tags.data(), nullptr, nullptr, nullptr);
  if (GstMeta* earlier = gst_buffer_get_meta(buffer, info->api))
    gst_buffer_remove_meta(buffer, earlier);
  GstStructure* fields =
      gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, GST_JIT_SET_META_NAME));

  std::vector<const gchar*> inputs;
  std::vector<const gchar*> missing;
  for (const SetMeta::Input& input : set.inputs) {
    inputs.push_back(input.pad.c_str());
    if (!input.buffer) {
      missing.push_back(input.pad.c_str());
      continue;
    }
    GstStructure* about =
        gst_structure_new("jit-member", "age", G_TYPE_UINT64, to_clock_time(input.age), nullptr);
    const SamplePtr sample(
        gst_sample_new(input.buffer.get(), input.caps.get(), &input.segment, about));
    gst_structure_set(fields, input.pad.c_str(), GST_TYPE_SAMPLE, sample.get(), nullptr);
  }
  const auto complete = static_cast<gboolean>(missing.empty());
  inputs.push_back(nullptr);
  missing.push_back(nullptr);
  gst_structure_set(fields, "version", G_TYPE_UINT, kVersion, "complete", G_TYPE_BOOLEAN, complete,
                    "skew", G_TYPE_UINT64, to_clock_time(set.skew), "inputs", G_TYPE_STRV,
                    inputs.data(), "missing", G_TYPE_STRV, missing.data(), nullptr);
}

SetMeta read_set_meta(GstBuffer* buffer) {
  const GstStructure* fields = gst_jit_buffer_get_set(buffer);
  if (fields == nullptr || !gst_structure_has_field_typed(fields, "inputs", G_TYPE_STRV)) return {};
  SetMeta set{{}, duration_in(fields, "skew")};
  auto* const* pad =
      static_cast<gchar**>(g_value_get_boxed(gst_structure_get_value(fields, "inputs")));
  for (; *pad != nullptr; ++pad) {
    SetMeta::Input& input = set.inputs.emplace_back();
    input.pad = *pad;
    if (!gst_structure_has_field_typed(fields, *pad, GST_TYPE_SAMPLE)) continue;
    GstSample* sample = gst_value_get_sample(gst_structure_get_value(fields, *pad));
    input.buffer.reset(gst_buffer_ref(gst_sample_get_buffer(sample)));
    if (GstCaps* caps = gst_sample_get_caps(sample)) input.caps.reset(gst_caps_ref(caps));
    input.segment = *gst_sample_get_segment(sample);
    input.age = duration_in(gst_sample_get_info(sample), "age");
  }
  return set;
}

}  // namespace jit

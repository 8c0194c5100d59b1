// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/wishes.hpp"

#include <string>

#include "gst/names/address.hpp"

namespace jit::net {
namespace {

// A picture of that size with four bytes a pixel is as large as a frame may be.
constexpr const char* kLimits =
    "limits, width=[1,8192], height=[1,8192], framerate=[0/1,1000/1], "
    "pixel-aspect-ratio=[1/4,4/1], rate=[1,768000], channels=[1,64]";

bool is_range(const GValue* value) {
  return GST_VALUE_HOLDS_INT_RANGE(value) || GST_VALUE_HOLDS_FRACTION_RANGE(value);
}

// Returns the field that is beyond its limits, if any.
const char* narrow(GstStructure* wished, const GstStructure* limits) {
  for (gint i = 0; i < gst_structure_n_fields(limits); ++i) {
    const char* field = gst_structure_nth_field_name(limits, i);
    const GValue* value = gst_structure_get_value(wished, field);
    const GValue* allowed = gst_structure_get_value(limits, field);
    if (value == nullptr) continue;
    GValue common = G_VALUE_INIT;
    if (!gst_value_intersect(&common, value, allowed)) return field;
    // Within a range, a consumer gets no more than the source has.
    is_range(value) ? g_value_unset(&common) : gst_structure_take_value(wished, field, &common);
  }
  return nullptr;
}

}  // namespace

CapsPtr within_reason(const GstCaps* wish) {
  if (gst_caps_get_size(wish) == 0) return CapsPtr(gst_caps_copy(wish));
  const StructurePtr limits(gst_structure_new_from_string(kLimits));
  CapsPtr kept(gst_caps_new_empty());
  std::string excess;
  for (guint i = 0; i < gst_caps_get_size(wish); ++i) {
    StructurePtr each(gst_structure_copy(gst_caps_get_structure(wish, i)));
    // Other media may mean other things by these names.
    const std::string type = gst_structure_get_name(each.get());
    const bool limited =
        type.starts_with("video/") || type.starts_with("image/") || type.starts_with("audio/");
    if (const char* field = limited ? narrow(each.get(), limits.get()) : nullptr) {
      excess = field;
    } else {
      gst_caps_append_structure(kept.get(), each.release());
    }
  }
  if (!gst_caps_is_empty(kept.get())) return kept;
  const StringPtr allowed(
      gst_value_serialize(gst_structure_get_value(limits.get(), excess.c_str())));
  throw NetError("The " + excess + " that is wished for is not within " + allowed.get() + ".");
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/caps_pin.hpp"

#include <string_view>
#include <utility>

namespace jit {

CapsPin::CapsPin(CapsPtr first) {
  if (!first) return;
  const GstStructure* all = gst_caps_get_structure(first.get(), 0);
  const std::string_view type = gst_structure_get_name(all);
  if (!type.starts_with("image/")) {
    const bool coded = type.starts_with("video/") || type.starts_with("audio/");
    if (!coded || type.ends_with("/x-raw") || type == "video/x-bayer") pinned_ = std::move(first);
    return;
  }
  // An image's other fields are its encoder's own.
  pinned_.reset(gst_caps_new_empty_simple(gst_structure_get_name(all)));
  for (const char* field : {"width", "height", "framerate"}) {
    if (const GValue* value = gst_structure_get_value(all, field))
      gst_caps_set_value(pinned_.get(), field, value);
  }
  first_image_ = std::move(first);
}

bool CapsPin::narrow(CapsPtr& wish) const {
  if (!pinned_ || !gst_caps_can_intersect(pinned_.get(), wish.get())) return false;
  wish.reset(gst_caps_intersect_full(pinned_.get(), wish.get(), GST_CAPS_INTERSECT_FIRST));
  return true;
}

CapsPtr CapsPin::steady(const CapsPtr& caps) const {
  const bool same = first_image_ && caps && gst_caps_can_intersect(caps.get(), pinned_.get());
  return share(same ? first_image_ : caps);
}

}  // namespace jit

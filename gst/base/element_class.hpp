// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace jit {

/// Whether the class in the element's metadata, such as "Codec/Muxer", has any of these words.
inline bool has_class(GstElement* element, std::initializer_list<std::string_view> words) {
  const gchar* text = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  const std::string_view classes = text != nullptr ? text : "";
  return std::ranges::any_of(
      words, [&](std::string_view word) { return classes.find(word) != std::string_view::npos; });
}

}  // namespace jit

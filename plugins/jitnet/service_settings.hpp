// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string_view>
#include <vector>

#include "gst/names/address.hpp"
#include "plugins/jitnet/link_settings.hpp"

namespace jit::net {

/// A link's properties, with `service` in place of `uri`.
inline std::vector<Property<LinkSettings>> service_properties() {
  std::vector<Property<LinkSettings>> table = LinkSettings::properties();
  g_param_spec_unref(g_param_spec_ref_sink(table.front().spec));
  table.front().spec = g_param_spec_string(
      "service", "Service",
      "A name within this process, or jit:///NAME or jit://HOST:PORT/NAME for any process", nullptr,
      kMutableReady);
  return table;
}

/// Its `uri` is the service's name or URI. Throws NetError.
inline LinkPlace service_place(GstElement* element, const LinkSettings& settings) {
  if (!StringPtr(property_or<gchar*>(element, "service", G_TYPE_STRING, nullptr)))
    throw NetError("Set service to a name, or to jit:///NAME.");
  return settings.place();
}

inline bool is_remote(const LinkPlace& place) { return place.uri.starts_with("jit:"); }

}  // namespace jit::net

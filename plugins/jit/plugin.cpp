// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gst/gst.h>

#include "plugins/jit/elements.hpp"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  return jit::register_jitsrc(plugin) && jit::register_jitfilter(plugin) &&
         jit::register_jitfuse(plugin) && jit::register_typebroker(plugin) &&
         jit::register_jitattach(plugin);
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, jit,
                  "Just-in-time pacing of live sources to their bottleneck", register_elements,
                  PACKAGE_VERSION, "LGPL", PACKAGE, "Unknown package origin")

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gst/gst.h>

#include "gst/base/plugin.hpp"
#include "plugins/jit/elements.hpp"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  return jit::register_jitsrc(plugin) && jit::register_jitfilter(plugin) &&
         jit::register_jitfuse(plugin) && jit::register_typebroker(plugin) &&
         jit::register_jitattach(plugin);
}

}  // namespace

JIT_PLUGIN_DEFINE(jit, "Just-in-time pacing of live sources to their bottleneck", register_elements)

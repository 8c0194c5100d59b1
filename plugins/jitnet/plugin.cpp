// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gst/gst.h>

#include "gst/base/plugin.hpp"
#include "plugins/jitnet/elements.hpp"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  return jit::net::register_brokersink(plugin) && jit::net::register_brokersrc(plugin) &&
         jit::net::register_jitcall(plugin) && jit::net::register_jitserve(plugin) &&
         jit::net::register_device_provider(plugin);
}

}  // namespace

JIT_PLUGIN_DEFINE(jitnet, "Sharing and pacing of streams between processes and hosts",
                  register_elements)

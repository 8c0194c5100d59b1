// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit::net {

bool register_brokersink(GstPlugin* plugin);
bool register_brokersrc(GstPlugin* plugin);

/// Registers `jitdeviceprovider`, which shows a directory's streams as devices.
bool register_jitcall(GstPlugin* plugin);
bool register_jitserve(GstPlugin* plugin);
bool register_device_provider(GstPlugin* plugin);

}  // namespace jit::net

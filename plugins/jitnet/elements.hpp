// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit::net {

bool register_brokersink(GstPlugin* plugin);
bool register_brokersrc(GstPlugin* plugin);

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit {

bool register_jitsrc(GstPlugin* plugin);
bool register_jitfilter(GstPlugin* plugin);
bool register_jitfuse(GstPlugin* plugin);
bool register_jitattach(GstPlugin* plugin);
bool register_typebroker(GstPlugin* plugin);

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit {

bool register_tracer(GstPlugin* plugin);

}  // namespace jit

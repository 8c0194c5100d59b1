// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What all our plugins say of themselves.

#include <gst/gst.h>

// Before GStreamer 1.26, `gst-inspect-1.0 --exists` may deny an element whose plugin has a lower
// version than the tool. There the version begins with the series that the plugin is built for.
#if GST_CHECK_VERSION(1, 26, 0)
#define JIT_PLUGIN_VERSION PACKAGE_VERSION
#elif GST_CHECK_VERSION(1, 24, 0)
#define JIT_PLUGIN_VERSION "1.24.0+" PACKAGE "-" PACKAGE_VERSION
#else
#define JIT_PLUGIN_VERSION "1.22.0+" PACKAGE "-" PACKAGE_VERSION
#endif

#define JIT_PLUGIN_DEFINE(name, description, init)                                 \
  GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, name, description, init, \
                    JIT_PLUGIN_VERSION, "LGPL", PACKAGE, "The " PACKAGE " project")

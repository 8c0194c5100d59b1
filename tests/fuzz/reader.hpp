// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What each fuzzed reader defines, for either driver.

#include <gst/gst.h>

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace jit::fuzz {

/// Inputs that it accepts.
std::vector<std::string> seeds();
/// Reads the bytes, and does with the result what the product does. False if they are refused.
/// Ends the process if it finds a fault.
bool feed(std::string_view bytes);

/// GLib's own fatal messages end in a trap, at which libFuzzer does not save the input.
inline void abort_at_warning(const gchar* domain, GLogLevelFlags level, const gchar* text,
                             gpointer data) {
  g_log_default_handler(domain, level, text, data);
  if ((level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING)) != 0) std::abort();
}

/// GStreamer itself warns the author of caps of 0.10, or with a number in quotes, and rightly so.
inline void tolerate_old_caps() {
  [[maybe_unused]] static const guint handler = g_log_set_handler(
      "GStreamer", G_LOG_LEVEL_WARNING,
      [](const gchar* domain, GLogLevelFlags level, const gchar* text, gpointer data) {
        if (!g_str_has_prefix(text, "0.10-style") &&
            !g_str_has_prefix(text, "Received a structure"))
          abort_at_warning(domain, level, text, data);
      },
      nullptr);
}

inline void start_gstreamer() {
  gst_init(nullptr, nullptr);
  g_log_set_default_handler(abort_at_warning, nullptr);
}

}  // namespace jit::fuzz

#define FUZZ_REQUIRE(condition) \
  ((condition) ? void() : g_log(nullptr, G_LOG_LEVEL_ERROR, G_STRLOC ": %s is false", #condition))

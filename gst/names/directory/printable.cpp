// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/printable.hpp"

#include <glib.h>

#include "gst/base/handles.hpp"

namespace jit::net {

std::string printable(const std::string& text, bool ascii_only) {
  const StringPtr valid(g_utf8_make_valid(text.data(), static_cast<gssize>(text.size())));
  std::string shown;
  for (const char* at = valid.get(); *at != '\0'; at = g_utf8_next_char(at)) {
    const std::string bytes(at, static_cast<const char*>(g_utf8_next_char(at)));
    const gunichar each = g_utf8_get_char(at);
    const bool is_safe = g_ascii_isprint(*at) ||
                         (!ascii_only && g_unichar_isprint(each) && !g_unichar_isspace(each));
    shown += is_safe ? bytes : StringPtr(g_uri_escape_string(bytes.c_str(), nullptr, FALSE)).get();
  }
  return shown;
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/markup.hpp"

#include "gst/base/handles.hpp"
#include "gst/core/analysis/text.hpp"

namespace jit::tool {

// XML has no way to write control characters, nor some others that are not printable.
std::string xml_text(const std::string& text, std::size_t longest) {
  const StringPtr valid(g_utf8_make_valid(text.c_str(), std::ssize(text)));
  std::string shown;
  for (const gchar* each = valid.get(); *each != '\0';) {
    const gchar* next = g_utf8_find_next_char(each, nullptr);
    shown += g_unichar_isprint(g_utf8_get_char(each)) ? std::string(each, next) : " ";
    each = next;
  }
  return StringPtr(g_markup_escape_text(trace::shortened(shown, longest).c_str(), -1)).get();
}

}  // namespace jit::tool

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/markup.hpp"

#include <string>

#include "gst/base/handles.hpp"

namespace jit {
namespace {

// Subtitle parsers may end their text with a NUL.
std::string text_of(GstBuffer* buffer) {
  std::string bytes(gst_buffer_get_size(buffer), '\0');
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return StringPtr(g_utf8_make_valid(bytes.c_str(), -1)).get();
}

GstBuffer* to_buffer(const std::string& text) {
  return text.empty() ? gst_buffer_new() : gst_buffer_new_memdup(text.data(), text.size());
}

}  // namespace

GstBuffer* strip_markup(GstBuffer* input, GstCaps* /*from*/, GstCaps* /*to*/, gpointer /*data*/) {
  GMarkupParser parser{};
  parser.text = [](GMarkupParseContext*, const gchar* text, gsize length, gpointer plain,
                   GError**) { static_cast<std::string*>(plain)->append(text, length); };
  const std::string markup = text_of(input);
  const std::string document = "<markup>" + markup + "</markup>";
  std::string plain;
  const std::unique_ptr<GMarkupParseContext, Releaser<g_markup_parse_context_free>> context(
      g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &plain, nullptr));
  const bool parsed =
      g_markup_parse_context_parse(context.get(), document.data(), std::ssize(document), nullptr) &&
      g_markup_parse_context_end_parse(context.get(), nullptr);
  return to_buffer(parsed ? plain : markup);
}

GstBuffer* escape_markup(GstBuffer* input, GstCaps* /*from*/, GstCaps* /*to*/, gpointer /*data*/) {
  return to_buffer(StringPtr(g_markup_escape_text(text_of(input).c_str(), -1)).get());
}

}  // namespace jit

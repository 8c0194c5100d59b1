// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/description.hpp"

#include <utility>

#include "gst/runtime/reach.hpp"

namespace jit {
namespace {

constexpr const char* kHead = "jit-head";
constexpr const char* kTail = "jit-tail";

// False if the description has left that end unconnected for good.
bool expose(GstElement* bin, const char* end_name, const char* pad_name) {
  const ObjectPtr<GstElement> end(gst_bin_get_by_name(GST_BIN(bin), end_name));
  const ObjectPtr<GstPad> pad(end ? gst_element_get_static_pad(end.get(), pad_name) : nullptr);
  if (!pad || gst_pad_is_linked(pad.get())) return false;
  mark_unnamed(end.get());
  return gst_element_add_pad(bin, gst_ghost_pad_new(pad_name, pad.get()));
}

bool has_late_pads(GstElement* bin) {
  for (const auto& element : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin)))) {
    for (const GList* each = gst_element_get_pad_template_list(element.get()); each != nullptr;
         each = each->next) {
      if (GST_PAD_TEMPLATE_PRESENCE(each->data) == GST_PAD_SOMETIMES) return true;
    }
  }
  return false;
}

// The description goes between two plain elements. The parser then takes caps at either end, and
// links pads that appear only later, such as decodebin's.
ObjectPtr<GstElement> parse(const std::string& text, bool with_input, ErrorPtr& error) {
  const std::string joint = "identity silent=true name=";
  const std::string whole =
      (with_input ? joint + kHead + " ! " : "") + text + " ! " + joint + kTail;
  const auto flags =
      static_cast<GstParseFlags>(GST_PARSE_FLAG_FATAL_ERRORS | GST_PARSE_FLAG_PLACE_IN_BIN);
  GError* failure = nullptr;
  ObjectPtr<GstElement> bin = adopt(gst_parse_launch_full(whole.c_str(), nullptr, flags, &failure));
  error.reset(failure);
  if (error) return nullptr;

  if (!bin || !GST_IS_BIN(bin.get()) || !expose(bin.get(), kTail, "src") ||
      (with_input && !expose(bin.get(), kHead, "sink"))) {
    error.reset(g_error_new_literal(GST_PARSE_ERROR, GST_PARSE_ERROR_SYNTAX, "syntax error"));
    return nullptr;
  }
  if (!with_input && !GST_OBJECT_FLAG_IS_SET(bin.get(), GST_ELEMENT_FLAG_SOURCE)) {
    error.reset(g_error_new_literal(GST_PARSE_ERROR, GST_PARSE_ERROR_LINK, "it has no source"));
    return nullptr;
  }
  return bin;
}

}  // namespace

void Description::set(const char* text) {
  const std::scoped_lock lock(mutex_);
  text_ = text != nullptr ? text : "";
}

StringPtr Description::text() const {
  const std::scoped_lock lock(mutex_);
  return StringPtr(text_.empty() ? nullptr : g_strdup(text_.c_str()));
}

ObjectPtr<GstElement> Description::build() {
  const StringPtr text = this->text();
  ErrorPtr error;
  ObjectPtr<GstElement> bin = text ? parse(text.get(), role_ == Role::kFilter, error) : nullptr;
  if (bin) gst_element_set_name(bin.get(), property_);
  single_use_ = bin && has_late_pads(bin.get());
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  return bin;
}

bool Description::check(GstElement* owner) const {
  std::unique_lock lock(mutex_);
  if (!error_) return true;
  const std::string cause = error_->message;
  const std::string text = text_;
  lock.unlock();
  GST_ELEMENT_ERROR(owner, RESOURCE, SETTINGS,
                    ("Cannot use %s=\"%s\": %s.", property_, text.c_str(), cause.c_str()),
                    ("It must be a launch description with %s one open output.",
                     role_ == Role::kFilter ? "one open input and" : "a source and"));
  return false;
}

}  // namespace jit

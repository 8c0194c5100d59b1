// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/description.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "gst/runtime/graph/secrets.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

using Role = Description::Role;

constexpr std::array kBeginnings{"a source", "one open input", "a mixer"};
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

// By the nearest element that is particular about its caps.
bool carries_audio(GstPad* src_pad) {
  const CapsPtr caps(gst_pad_query_caps(src_pad, nullptr));
  return gst_caps_get_size(caps.get()) > 0 &&
         g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps.get(), 0)), "audio/");
}

// A source's description may have a second open end. If just one of the two is audio, that becomes
// the "audio" pad and the other the "src" pad, in whichever order they were written.
void expose_audio(GstElement* bin) {
  std::vector<ObjectPtr<GstPad>> open;
  for (const auto& element : collect<GstElement>(gst_bin_iterate_elements(GST_BIN(bin)))) {
    for (auto& pad : collect<GstPad>(gst_element_iterate_src_pads(element.get()))) {
      if (!gst_pad_is_linked(pad.get())) open.push_back(std::move(pad));
    }
  }
  if (open.size() != 1) return;
  const ObjectPtr<GstPad> ghost(gst_element_get_static_pad(bin, "src"));
  const ObjectPtr<GstPad> last(gst_ghost_pad_get_target(GST_GHOST_PAD(ghost.get())));
  const bool audio_is_last = carries_audio(last.get());
  if (audio_is_last == carries_audio(open.front().get())) return;
  if (audio_is_last) gst_ghost_pad_set_target(GST_GHOST_PAD(ghost.get()), open.front().get());
  gst_element_add_pad(bin, gst_ghost_pad_new("audio", (audio_is_last ? last : open.front()).get()));
}

// Such as compositor and audiomixer, or a bin around one, as glvideomixer is.
bool mixes(GstElement* element) {
  if (!GST_IS_BIN(element)) return is(Trait::kMixer, element);
  return std::ranges::any_of(collect<GstElement>(gst_bin_iterate_elements(GST_BIN(element))),
                             [](const auto& child) { return is(Trait::kMixer, child.get()); });
}

// The description goes between two plain elements. The parser then takes caps at either end, and
// links pads that appear only later, such as decodebin's.
ObjectPtr<GstElement> parse(const std::string& text, Role role, ErrorPtr& error) {
  const bool with_input = role == Role::kFilter;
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
  if (role == Role::kMixer && !find_mixer(bin.get())) {
    error.reset(g_error_new_literal(GST_PARSE_ERROR, GST_PARSE_ERROR_LINK,
                                    "it does not begin with a mixer, such as compositor"));
    return nullptr;
  }
  if (role == Role::kSource && !GST_OBJECT_FLAG_IS_SET(bin.get(), GST_ELEMENT_FLAG_SOURCE)) {
    error.reset(g_error_new_literal(GST_PARSE_ERROR, GST_PARSE_ERROR_LINK, "it has no source"));
    return nullptr;
  }
  if (role == Role::kSource) expose_audio(bin.get());
  return bin;
}

}  // namespace

bool can_rebuild(GstElement* element, const char* property) {
  GST_OBJECT_LOCK(element);
  const bool stopped =
      GST_STATE(element) <= GST_STATE_READY && GST_STATE_NEXT(element) <= GST_STATE_READY;
  GST_OBJECT_UNLOCK(element);
  if (!stopped) {
    GST_ELEMENT_WARNING(
        element, CORE, STATE_CHANGE,
        ("The %s property can only be changed in the NULL or READY state.", property), (nullptr));
  }
  return stopped;
}

ObjectPtr<GstElement> find_mixer(GstElement* bin) {
  for (auto& element : collect<GstElement>(gst_bin_iterate_elements(GST_BIN(bin)))) {
    const GstPadTemplate* inputs = gst_element_get_pad_template(element.get(), "sink_%u");
    if (inputs != nullptr && element->numsinkpads == 0 && mixes(element.get()))
      return std::move(element);
  }
  return nullptr;
}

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
  ObjectPtr<GstElement> bin = text ? parse(text.get(), role_, error) : nullptr;
  if (bin) gst_element_set_name(bin.get(), property_);
  single_use_ =
      bin && std::ranges::any_of(collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin.get()))),
                                 [](const auto& each) { return has_late_pads(each.get()); });
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  return bin;
}

std::string Description::cause() const {
  const std::scoped_lock lock(mutex_);
  return error_ ? without_secrets_of(text_, error_->message) : "";
}

bool Description::check(GstElement* owner) const {
  std::unique_lock lock(mutex_);
  if (!error_) return true;
  const std::string cause = without_secrets_of(text_, error_->message);
  const std::string text = without_secrets(text_);
  lock.unlock();
  GST_ELEMENT_ERROR(owner, RESOURCE, SETTINGS,
                    ("Cannot use %s=\"%s\": %s.", property_, text.c_str(), cause.c_str()),
                    ("It must be a launch description with %s and one open output.",
                     kBeginnings.at(static_cast<std::size_t>(role_))));
  return false;
}

}  // namespace jit

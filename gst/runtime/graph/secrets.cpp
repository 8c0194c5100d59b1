// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/secrets.hpp"

#include <memory>

#include "gst/base/text.hpp"

namespace jit {
namespace {

using RegexPtr = std::unique_ptr<GRegex, Releaser<g_regex_unref>>;

constexpr const char* kMask = "***";

// People do not escape their passwords, so one may hold any character, up to the line's last @.
constexpr const char* kUserInfo = R"((://|=["']?)(?:[^\s/:@=]*:(?!//)[^\n]*|[^\s/=]+)(?=@))";
constexpr const char* kSecretName =
    R"((?<![a-z])(?:pw|pwd|pass|passwd|password|passphrase|loginpas|secret|token|api-?key|)"
    R"(authorization|cookies?))";
constexpr const char* kSecretValue = R"((?:"(?:\\.|[^"])*"|'[^']*'|\\".*?\\"|(?:\\.|\S)+))";

RegexPtr compile(const std::string& pattern) {
  return RegexPtr(g_regex_new(pattern.c_str(), G_REGEX_CASELESS, GRegexMatchFlags{}, nullptr));
}

// Keeps the first group of each match. A text that is too much for the matcher is hidden whole.
std::string masked(const RegexPtr& regex, const std::string& text) {
  const StringPtr result(
      g_regex_replace(regex.get(), text.c_str(), -1, 0, "\\1***", GRegexMatchFlags{}, nullptr));
  return result ? result.get() : kMask;
}

bool is_secret_name(const char* name) {
  static const RegexPtr regex = compile(std::string(kSecretName) + "$");
  return g_regex_match(regex.get(), valid_utf8(name).c_str(), GRegexMatchFlags{}, nullptr) != FALSE;
}

gboolean hide_field(GQuark name, GValue* value, gpointer changed) {
  if (G_VALUE_HOLDS_STRING(value) && g_value_get_string(value) != nullptr) {
    const std::string text = g_value_get_string(value);
    const std::string shown =
        is_secret_name(g_quark_to_string(name)) ? kMask : without_secrets(text);
    if (shown == text) return TRUE;
    g_value_set_string(value, shown.c_str());
  } else if (G_VALUE_HOLDS(value, G_TYPE_ERROR) && g_value_get_boxed(value) != nullptr) {
    const auto* error = static_cast<const GError*>(g_value_get_boxed(value));
    const std::string shown = without_secrets(error->message);
    if (shown == error->message) return TRUE;
    g_value_take_boxed(value, g_error_new_literal(error->domain, error->code, shown.c_str()));
  } else if (GST_VALUE_HOLDS_STRUCTURE(value)) {
    StructurePtr shown = without_secrets(gst_value_get_structure(value));
    if (!shown) return TRUE;
    g_value_take_boxed(value, shown.release());
  } else {
    return TRUE;
  }
  *static_cast<bool*>(changed) = true;
  return TRUE;
}

}  // namespace

std::string without_secrets(std::string_view text) {
  static const RegexPtr user_info = compile(kUserInfo);
  static const RegexPtr parameter = compile(std::string("([?&]") + kSecretName + R"(=)[^\s&]+)");
  static const RegexPtr property =
      compile(std::string("((?<![?&])") + kSecretName + R"(\s*=\s*))" + kSecretValue);
  return masked(user_info, masked(parameter, masked(property, valid_utf8(text))));
}

std::string without_secrets_of(std::string_view description, std::string_view complaint) {
  const std::string shown = without_secrets(description);
  std::string result = without_secrets(complaint);
  for (std::size_t open = result.find('"'); open != std::string::npos;) {
    const std::size_t close = result.find('"', open + 1);
    if (close == std::string::npos) break;
    std::string quoted = result.substr(open + 1, close - open - 1);
    if (description.find(quoted) != std::string_view::npos &&
        shown.find(quoted) == std::string::npos) {
      result.replace(open + 1, quoted.size(), kMask);
      quoted = kMask;
    }
    open = result.find('"', open + quoted.size() + 2);
  }
  return result;
}

StructurePtr without_secrets(const GstStructure* fields) {
  if (fields == nullptr) return nullptr;
  StructurePtr copy(gst_structure_copy(fields));
  bool changed = false;
  gst_structure_map_in_place(copy.get(), hide_field, &changed);
  return changed ? std::move(copy) : nullptr;
}

MessagePtr without_secrets(MessagePtr message) {
  constexpr unsigned kWithText = GST_MESSAGE_ERROR | GST_MESSAGE_WARNING | GST_MESSAGE_INFO |
                                 GST_MESSAGE_PROGRESS | GST_MESSAGE_ELEMENT;
  if (GST_MESSAGE_TYPE_IS_EXTENDED(message.get()) || (message->type & kWithText) == 0)
    return message;
  StructurePtr fields = without_secrets(gst_message_get_structure(message.get()));
  if (!fields) return message;
  MessagePtr shown(gst_message_new_custom(message->type, message->src, fields.release()));
  gst_message_set_seqnum(shown.get(), gst_message_get_seqnum(message.get()));
  return shown;
}

}  // namespace jit

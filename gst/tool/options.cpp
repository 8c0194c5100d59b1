// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/options.hpp"

#include <algorithm>
#include <sstream>

#include "gst/base/handles.hpp"

namespace jit::tool {

Options::Options(const Words& words, const Words& flags, const Words& with_values) {
  const GOptionArgFunc store = [](const gchar* name, const gchar* value, gpointer self,
                                  GError**) -> gboolean {
    auto& options = *static_cast<Options*>(self);
    if (*name == '\0') {
      options.operands_.emplace_back(value);
    } else {
      options.values_[name + 2] = value != nullptr ? value : "";
    }
    return TRUE;
  };
  std::vector<GOptionEntry> entries;
  const auto add = [&](const char* name, GOptionFlags kind) {
    entries.push_back({name, 0, kind, G_OPTION_ARG_CALLBACK, reinterpret_cast<gpointer>(store),
                       nullptr, nullptr});
  };
  for (const std::string& name : flags) {
    add(name.c_str(), G_OPTION_FLAG_NO_ARG);
    // GLib would take --json=no for --json.
    if (std::ranges::any_of(words, [&](auto& word) { return word.starts_with("--" + name + "="); }))
      throw UsageError("--" + name + " takes no value.");
  }
  // A "filename" keeps its bytes in any locale.
  for (const std::string& name : with_values) add(name.c_str(), G_OPTION_FLAG_FILENAME);
  add(G_OPTION_REMAINING, G_OPTION_FLAG_FILENAME);
  entries.emplace_back();

  const std::unique_ptr<GOptionContext, Releaser<g_option_context_free>> context(
      g_option_context_new(nullptr));
  g_option_context_set_help_enabled(context.get(), FALSE);
  g_option_context_set_main_group(context.get(), g_option_group_new("", "", "", this, nullptr));
  g_option_context_add_main_entries(context.get(), entries.data(), nullptr);
  std::vector<gchar*> arguments{const_cast<gchar*>("gst-jit-1.0")};
  for (const std::string& word : words) arguments.push_back(const_cast<gchar*>(word.c_str()));
  auto count = static_cast<gint>(arguments.size());
  gchar** first = arguments.data();
  GError* error = nullptr;
  if (g_option_context_parse(context.get(), &count, &first, &error)) return;
  // GLib quotes the value of an unknown option, which may be a URL with a password.
  const std::string message = ErrorPtr(error)->message;
  throw UsageError(message.substr(0, message.find_first_of("=:", message.find('-'))));
}

std::optional<std::string> Options::text(const std::string& name) const {
  return has(name) ? std::optional(values_.at(name)) : std::nullopt;
}

std::optional<double> Options::number(const std::string& name, double min, double max) const {
  if (!has(name)) return std::nullopt;
  gchar* end = nullptr;
  const double value = g_ascii_strtod(values_.at(name).c_str(), &end);
  if (*end == '\0' && value >= min && value <= max) return value;
  std::ostringstream message;
  message.precision(8);
  message << "--" << name << " takes a number from " << min << " to " << max << ", not \""
          << values_.at(name) << "\".";
  throw UsageError(message.str());
}

std::optional<Duration> Options::seconds(const std::string& name, double min, double max) const {
  const std::optional<double> value = number(name, min, max);
  return value ? std::optional(scale(1s, *value)) : std::nullopt;
}

std::string Options::pipeline() const {
  std::string text;
  for (const std::string& word : operands_) text += (text.empty() ? "" : " ") + word;
  return text;
}

}  // namespace jit::tool

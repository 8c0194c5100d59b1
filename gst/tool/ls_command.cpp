// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/tool/ls_command.hpp"

#include <glib-unix.h>

#include <csignal>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string_view>

#include "gst/base/handles.hpp"
#include "gst/base/text.hpp"
#include "gst/names/directory/directory.hpp"
#include "gst/tool/arguments.hpp"
#include "gst/tool/usage.hpp"

namespace jit::tool {
namespace {

using net::Directory;
using net::Entry;

struct LsOptions {
  bool watch = false;
  bool json = false;
  std::string directory;
  std::string group;
};

// A terminal that is not set to UTF-8 takes some of its bytes for controls.
std::string shown(const std::string& text) {
  return percent_escaped(text, !g_get_charset(nullptr));
}

LsOptions parse(const std::vector<std::string>& words) {
  LsOptions options;
  Options known;
  known.flag("--watch", options.watch);
  known.flag("--json", options.json);
  known.text("--directory", [&](std::string where) { options.directory = std::move(where); });
  known.text("--group", [&](std::string group) { options.group = std::move(group); });
  if (!known.parse(words).empty()) throw UsageError("");
  return options;
}

// All ASCII, since JSON ends up on terminals too. Entries hold only valid UTF-8.
std::string ascii_json(const std::string& text) {
  glong size = 0;
  const std::unique_ptr<gunichar2, Releaser<g_free>> units(
      g_utf8_to_utf16(text.c_str(), -1, nullptr, &size, nullptr));
  std::ostringstream quoted;
  quoted << '"' << std::hex << std::setfill('0');
  for (glong i = 0; i < size; ++i) {
    const gunichar2 unit = units.get()[i];
    if (unit < ' ' || unit > '~') {
      quoted << "\\u" << std::setw(4) << unit;
    } else {
      quoted << (unit == '"' || unit == '\\' ? "\\" : "") << static_cast<char>(unit);
    }
  }
  return quoted.str() + '"';
}

std::string json_fields(const Entry& entry) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? "null" : ascii_json(text);
  };
  return R"("name": )" + ascii_json(entry.address.name) + R"(, "uri": )" +
         ascii_json(entry.address.uri()) + R"(, "caps": )" + or_null(entry.caps) + R"(, "key": )" +
         or_null(entry.key);
}

std::string line(const Entry& entry) {
  return shown(entry.address.uri()) + (entry.caps.empty() ? "" : "  " + shown(entry.caps));
}

void print_list(const std::vector<Entry>& entries, bool json) {
  if (!json) {
    for (const Entry& entry : entries) std::cout << line(entry) << '\n';
    return;
  }
  std::cout << R"({"version": 1, "streams": [)";
  for (const Entry& entry : entries)
    std::cout << (&entry == entries.data() ? "\n  {" : ",\n  {") << json_fields(entry) << '}';
  std::cout << (entries.empty() ? "]}\n" : "\n]}\n");
}

void print_change(Directory::Change change, const Entry& entry, bool json) {
  std::string_view word = "added";
  if (change == Directory::Change::kUpdated) word = "updated";
  if (change == Directory::Change::kRemoved) word = "removed";
  if (json) {
    std::cout << R"({"version": 1, "change": ")" << word << R"(", )" << json_fields(entry) << "}\n";
  } else {
    std::cout << word << ' ' << line(entry) << '\n';
  }
}

void follow(Directory& directory, bool json) {
  const std::unique_ptr<GMainLoop, Releaser<g_main_loop_unref>> loop(
      g_main_loop_new(nullptr, FALSE));
  const GSourceFunc quit = [](gpointer running) {
    g_main_loop_quit(static_cast<GMainLoop*>(running));
    return G_SOURCE_REMOVE;
  };
  for (const int signal : {SIGINT, SIGTERM}) g_unix_signal_add(signal, quit, loop.get());
  const std::unique_ptr<Directory::Watch> watch = directory.watch(
      [&](Directory::Change change, const Entry& entry) {
        print_change(change, entry, json);
        // libnats has the process ignore SIGPIPE.
        if (!std::cout.flush()) g_idle_add(quit, loop.get());
      },
      [](const std::string& trouble) { g_printerr("%s\n", shown(trouble).c_str()); });
  g_main_loop_run(loop.get());
}

}  // namespace

int run_ls(const std::vector<std::string>& words) try {
  const LsOptions options = parse(words);
  const std::shared_ptr<Directory> directory = Directory::open(options.directory, options.group);
  if (options.watch) {
    follow(*directory, options.json);
  } else {
    print_list(directory->list(), options.json);
  }
  return std::cout.flush() ? 0 : 1;
} catch (const net::NetError& error) {
  // It may quote a server.
  throw net::NetError(shown(error.what()));
}

}  // namespace jit::tool

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <glib-unix.h>

#include <csignal>
#include <iostream>
#include <string_view>

#include "gst/base/handles.hpp"
#include "gst/base/text.hpp"
#include "gst/names/directory/directory.hpp"
#include "gst/tool/json.hpp"
#include "gst/tool/options.hpp"

namespace jit::tool {
namespace {

using net::Directory;
using net::Entry;

// A terminal that is not set to UTF-8 takes some of its bytes for controls.
std::string shown(const std::string& text) {
  return percent_escaped(text, !g_get_charset(nullptr));
}

// As a brokersrc or a jitcall takes it.
std::string uri_of(const Entry& entry) {
  net::Address address = entry.address;
  if (!entry.service.empty()) address.name = entry.service;
  return address.uri();
}

Json entry_json(const Entry& entry) {
  Json fields{{"name", entry.address.name},
              {"uri", uri_of(entry)},
              {"caps", json_or_null(entry.caps)},
              {"key", json_or_null(entry.key)}};
  if (!entry.service.empty()) fields["service"] = entry.service;
  return fields;
}

std::string line(const Entry& entry) {
  return shown(uri_of(entry)) + (entry.service.empty() ? "" : "  (service)") +
         (entry.caps.empty() ? "" : "  " + shown(entry.caps));
}

void print_list(const std::vector<Entry>& entries, bool json) {
  if (!json) {
    for (const Entry& entry : entries) std::cout << line(entry) << '\n';
    return;
  }
  Json streams = Json::array();
  Json servers = Json::array();
  for (const Entry& entry : entries)
    (entry.service.empty() ? streams : servers).push_back(entry_json(entry));
  Json all{{"version", kJsonVersion}, {"streams", std::move(streams)}};
  if (!servers.empty()) all["servers"] = std::move(servers);
  std::cout << json_text(all);
}

void print_change(Directory::Change change, const Entry& entry, bool json) {
  std::string_view word = "added";
  if (change == Directory::Change::kUpdated) word = "updated";
  if (change == Directory::Change::kRemoved) word = "removed";
  if (json) {
    Json fields{{"version", kJsonVersion}, {"change", word}};
    fields.update(entry_json(entry));
    std::cout << json_text(fields, true);
  } else {
    std::cout << word << ' ' << line(entry) << '\n';
  }
}

void print_changes(Directory& directory, bool json) {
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

int run_ls(const Words& words) try {
  const Options options(words, {"watch", "json"}, {"directory", "group"});
  if (!options.operands().empty()) throw UsageError("");
  const std::shared_ptr<Directory> directory =
      Directory::open(options.text("directory").value_or(""), options.text("group").value_or(""));
  if (options.has("watch")) {
    print_changes(*directory, options.has("json"));
  } else {
    print_list(directory->list(), options.has("json"));
  }
  return std::cout.flush() ? 0 : 1;
} catch (const net::NetError& error) {
  // It may quote a server.
  throw net::NetError(shown(error.what()));
}

}  // namespace

const Command kLs{
    "ls",
    "usage: gst-jit-1.0 ls [--watch] [--json] [--directory=WHERE] [--group=GROUP]\n"
    "\n"
    "Lists the streams and the servers of services, or with --watch each change until "
    "interrupted.\n"
    "WHERE is a folder or a nats:// URL. It defaults to $GST_JIT_DIRECTORY, and then to the\n"
    "folder of this user or of the Unix group GROUP.\n",
    run_ls};

}  // namespace jit::tool

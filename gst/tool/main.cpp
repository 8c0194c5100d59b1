// SPDX-License-Identifier: LGPL-2.1-or-later

// gst-jit-1.0

#include <gst/gst.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

#include "gst/names/keys.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/tool/options.hpp"

namespace jit::tool {
namespace {

int run_keygen(const Words& words) {
  const Words files = Options(words, {}, {}).operands();
  if (files.size() != 1 || files[0].empty()) throw UsageError("");
  if constexpr (JIT_HAS_KEYS == 1) {
    net::make_key_files(files[0]);
  } else {
    throw std::runtime_error("gst-jit was built without ZeroMQ, and so has no use for keys.");
  }
  g_print("Keep %s on this host, and add %s.pub to the trusted keys of its peers.\n",
          files[0].c_str(), files[0].c_str());
  return 0;
}

constexpr Command kKeygen{
    "keygen",
    "usage: gst-jit-1.0 keygen FILE\n"
    "\n"
    "Writes a new secret key to FILE, for key-file, and its public key to FILE.pub, for the\n"
    "trusted-keys of its peers. It replaces neither.\n",
    run_keygen};

constexpr std::array kCommands{&kTop, &kReport, &kSweep, &kTypes, &kLs, &kKeygen};

std::string whole_usage() {
  std::string text;
  for (const Command* command : kCommands) text += std::string(command->usage) + "\n";
  return text +
         "usage: gst-jit-1.0 [SUBCOMMAND] --help | --version\n"
         "\n"
         "The exit code is 0, 1 for a failure, 2 for bad usage and 130 after Ctrl-C.\n";
}

int run_command(const Words& words) {
  const std::string name = words.empty() ? "" : words.front();
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  const bool known = command != kCommands.end();
  const std::string usage = known ? (*command)->usage : whole_usage();
  const auto asks = [&](const char* option) {
    return std::find(words.begin(), std::ranges::find(words, "--"), option) !=
           std::ranges::find(words, "--");
  };
  try {
    if (asks("--help") || asks("-h")) {
      g_print("%s", usage.c_str());
    } else if (asks("--version")) {
      g_print("gst-jit-1.0 " PACKAGE_VERSION "\n");
    } else if (known) {
      return (*command)->run({words.begin() + 1, words.end()});
    } else {
      throw UsageError(name.empty() ? "" : "Unknown subcommand: " + name);
    }
    return 0;
  } catch (const UsageError& error) {
    g_printerr("%s%s%s", without_secrets(error.what()).c_str(), *error.what() != '\0' ? "\n" : "",
               usage.c_str());
    return 2;
  } catch (const std::exception& error) {
    g_printerr("%s\n", without_secrets(error.what()).c_str());
    return 1;
  }
}

}  // namespace
}  // namespace jit::tool

int main(int argc, char** argv) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe,cert-err33-c): no thread runs yet, and "C" will do.
  std::setlocale(LC_ALL, "");
  gst_init(nullptr, nullptr);
  // A drawing is UTF-8 in any locale.
  g_set_print_handler([](const gchar* text) { std::cout << text; });
  return jit::tool::run_command({argv + 1, argv + argc});
}

// SPDX-License-Identifier: LGPL-2.1-or-later

// gst-jit-1.0

#include <gst/gst.h>

#include <clocale>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "gst/tool/keygen_command.hpp"
#include "gst/tool/ls_command.hpp"
#include "gst/tool/sweep_command.hpp"
#include "gst/tool/types_command.hpp"
#include "gst/tool/usage.hpp"

int main(int argc, char** argv) {
  using namespace jit::tool;
  // NOLINTNEXTLINE(concurrency-mt-unsafe,cert-err33-c): no thread runs yet, and "C" will do.
  std::setlocale(LC_ALL, "");
  gst_init(nullptr, nullptr);
  // A drawing is UTF-8 in any locale.
  g_set_print_handler([](const gchar* text) { std::cout << text; });
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string command = words.empty() ? "" : words.front();
  std::string usage =
      std::string(kSweepUsage) + "\n" + kTypesUsage + "\nusage: gst-jit-1.0 --help | --version\n";
  usage.insert(0, std::string(kKeygenUsage) + "\n" + kLsUsage + "\n");
  if (command == "keygen") usage = kKeygenUsage;
  if (command == "ls") usage = kLsUsage;
  if (command == "sweep") usage = kSweepUsage;
  if (command == "types") usage = kTypesUsage;
  try {
    if (words == std::vector<std::string>{"--version"}) {
      g_print("gst-jit-1.0 " PACKAGE_VERSION "\n");
    } else if (!words.empty() && (words.back() == "--help" || words.back() == "-h")) {
      g_print("%s", usage.c_str());
    } else if (command == "keygen") {
      return run_keygen({words.begin() + 1, words.end()});
    } else if (command == "ls") {
      return run_ls({words.begin() + 1, words.end()});
    } else if (command == "sweep") {
      return run_sweep({words.begin() + 1, words.end()});
    } else if (command == "types") {
      return run_types({words.begin() + 1, words.end()});
    } else {
      throw UsageError("");
    }
    return 0;
  } catch (const UsageError& error) {
    g_printerr("%s%s", error.what(), usage.c_str());
    return 2;
  } catch (const std::exception& error) {
    g_printerr("%s\n", error.what());
    return 1;
  }
}

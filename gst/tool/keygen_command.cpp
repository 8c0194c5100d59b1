// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/keygen_command.hpp"

#include <glib.h>

#include <stdexcept>

#include "gst/names/keys.hpp"
#include "gst/tool/arguments.hpp"
#include "gst/tool/usage.hpp"

namespace jit::tool {

int run_keygen(const std::vector<std::string>& words) {
  const std::vector<std::string> files = Options().parse(words);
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

}  // namespace jit::tool

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <glib.h>

#include <stdexcept>

#include "gst/names/keys.hpp"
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

}  // namespace

const Command kKeygen{
    "keygen",
    "usage: gst-jit-1.0 keygen FILE\n"
    "\n"
    "Writes a new secret key to FILE, for key-file, and its public key to FILE.pub, for the\n"
    "trusted-keys of its peers. It replaces neither.\n",
    run_keygen};

}  // namespace jit::tool

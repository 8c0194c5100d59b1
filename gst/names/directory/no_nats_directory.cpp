// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats_directory.hpp"

namespace jit::net {

std::shared_ptr<Directory> open_nats_directory(const std::string& /*url*/) {
  throw NetError(
      "This gst-jit was built without NATS. Install libnats, and build with -Dnats=enabled.");
}

}  // namespace jit::net

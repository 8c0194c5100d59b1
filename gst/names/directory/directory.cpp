// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/directory.hpp"

#include <glib.h>

#include "gst/names/directory/backend.hpp"

namespace jit::net {

std::shared_ptr<Directory> Directory::open(const std::string& where, const std::string& group) {
  const char* fallback = g_getenv("GST_JIT_DIRECTORY");
  const std::string place = where.empty() && fallback != nullptr ? fallback : where;
  if (place.empty() || place.starts_with('/')) return open_folder_directory(place, group);
  if (place.starts_with("nats://") || place.starts_with("tls://")) {
    // To ignore it would suggest a protection that is not there.
    if (!group.empty())
      throw NetError("A group applies only to a folder. NATS has credentials of its own.");
    if constexpr (JIT_HAS_NATS == 1) return nats::open_directory(place);
    throw NetError(
        "This gst-jit was built without NATS. Install libnats, and build with -Dnats=enabled.");
  }
  // It is not shown, as it may be a mistyped URL with a password.
  throw NetError(std::string(where.empty() ? "GST_JIT_DIRECTORY" : "The directory") +
                 " must be the absolute path of a folder, or a nats:// URL.");
}

}  // namespace jit::net

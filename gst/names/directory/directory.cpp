// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/directory.hpp"

#include <glib.h>

#include <algorithm>
#include "gst/base/log.hpp"
#include "gst/names/directory/backend.hpp"

namespace jit::net {
namespace {

void pass_on(const std::string& cause, std::string* outage) {
  if (outage != nullptr) {
    *outage = cause;
  } else if (!cause.empty()) {
    throw NetError(cause);
  }
}

}  // namespace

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

std::optional<Entry> Directory::look_up(const std::string& name, const std::stop_token& stop,
                                        std::string* outage) {
  std::optional<Entry> found;
  const std::string cause = find(name, stop, found);
  GST_CAT_DEBUG(directory_log(), "looked up %s: %s", name.c_str(),
                found ? found->address.uri().c_str() : "not found");
  pass_on(stop.stop_requested() ? "" : cause, outage);
  return found;
}

std::vector<Entry> Directory::list(std::string* outage) {
  std::vector<Entry> entries;
  pass_on(find_all(entries), outage);
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.address.name; });
  return entries;
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <string>
#include <vector>

#include "gst/base/element.hpp"

namespace jit::net {

/// Where a stream is, and who may have it. An empty text is one that is not set.
struct LinkPlace {
  std::string uri;
  std::string directory;
  std::string group;
  std::string key_file;
  std::string trusted_keys;
};

/// The properties that both ends of a link have.
class LinkSettings {
 public:
  explicit LinkSettings(GstElement* owner) : owner_(owner) {}

  static std::vector<Property<LinkSettings>> properties();
  /// Makes an element with a `uri` property a handler of jit: URIs.
  static void add_uri_handler(GType type, GstURIType direction);

  /// Throws NetError if a setting lacks its counterpart.
  [[nodiscard]] LinkPlace place() const;

 private:
  GstElement* owner_;
  mutable std::mutex mutex_;
  LinkPlace place_;
};

/// Posts `jit-peer-connected` or `jit-peer-lost`.
void post_connected(GstElement* owner, const std::string& peer);
void post_lost(GstElement* owner, const std::string& peer, const std::string& reason);

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "gst/base/element.hpp"

namespace jit::net {

/// For those who take one for the other.
constexpr const char* kIsStream =
    "That name is a stream's, which takes a brokersrc, not a jitcall.";
constexpr const char* kIsService =
    "That name is a service's, which takes a jitcall, not a brokersrc.";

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

/// Peers must not be able to fill the bus of an application that never reads it. Any thread may
/// call.
class WarningLimit {
 public:
  /// Counts one more, unless there have been too many of late.
  bool allows();

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point since_;
  int count_ = 0;
};

/// Posts `jit-peer-connected` or `jit-peer-lost`.
void post_connected(GstElement* owner, const std::string& peer);
void post_lost(GstElement* owner, const std::string& peer, const std::string& reason);

}  // namespace jit::net

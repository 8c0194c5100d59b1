// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <list>
#include <memory>

#include "gst/names/directory/directory.hpp"
#include "plugins/jitnet/link/server.hpp"
#include "plugins/jitnet/link_settings.hpp"

namespace jit::net {

/// Makes a stream or a server reachable for as long as it lasts: takes its name, and listens.
class Publication {
 public:
  /// Throws NetError.
  Publication(const LinkPlace& place, bool insecure, Server::Stream& stream);
  ~Publication();
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;

  /// Tells the directory what is on offer.
  void offer(const GstCaps* caps);
  /// Whether its subscribers are all on this host.
  [[nodiscard]] bool is_local() const { return is_local_; }

 private:
  void listen_locally(const std::string& socket, const std::string& group, Server::Stream& stream);
  void listen_on_port(const std::string& group, bool insecure, Server::Stream& stream);
  void enlist(Server::Stream& stream, Directory::Listen listen = {});

  Entry entry_;
  Access access_;
  std::set<std::string> trusted_;
  std::shared_ptr<Directory> directory_;
  std::unique_ptr<Directory::Registration> registration_;
  bool is_local_ = false;
  /// The last one takes new subscribers. Any others have lost their files but not their
  /// subscribers. Once a local stream is registered, only the directory's thread uses them.
  std::list<Server::Listing> listings_;
};

}  // namespace jit::net

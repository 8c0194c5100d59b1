// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/listening_socket.hpp"
#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/memory/memory_channel.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// A publisher's way to one subscriber. There are two connections, so that control messages do not
/// wait behind frames.
struct SubscriberChannel {
  std::shared_ptr<Socket> socket;
  std::string peer;  ///< For people.
  std::string control_id;
  std::string data_id = {};
  std::shared_ptr<MemoryChannel> memory = {};  ///< Null unless the link is within this host.

  /// It may be lost.
  void tell(const Message& message) const { socket->send(parts_of({control_id, encode(message)})); }
  /// On the connection of that id. False if it is lost.
  [[nodiscard]] bool send(const std::string& id, const Message& message) const {
    return socket->send(parts_of({id, encode(message)}));
  }
};

/// Listens at one endpoint for all streams of the process that share it. It admits subscribers,
/// watches that they live, and hands their messages to their streams.
///
/// It calls streams and subscribers on its own thread, and with its lock. All streams depend on
/// both, so those calls must not block or run foreign code.
class Server {
 public:
  static constexpr std::size_t kMostPeers = 256;
  /// So many streams in a folder get a server of their own, and so kMostPeers each. Further ones
  /// share those, and save five descriptors each.
  static constexpr std::size_t kMostLocal = 32;

  /// The publisher's end of one subscription.
  class Subscriber {
   public:
    virtual ~Subscriber() = default;
    /// Throws NetError to drop it.
    virtual void receive(Message message) = 0;
    /// Why it must go, if it must.
    [[nodiscard]] virtual std::optional<Bye> trouble() const = 0;
    /// The last call. `cause` is empty if it has left of its own accord, or the stream is
    /// withdrawn.
    virtual void end(const std::string& cause) = 0;
  };

  class Stream {
   public:
    virtual ~Stream() = default;
    /// Its subscribers are then a service's clients.
    [[nodiscard]] virtual bool is_service() const { return false; }
    /// Throws NetError to turn it away.
    virtual std::shared_ptr<Subscriber> serve(SubscriberChannel channel, Request request) = 0;
    /// A peer has been turned away before it became a subscriber. The directory's troubles come
    /// here too, on a thread of the directory's.
    virtual void warn(const std::string& text) = 0;
  };

  /// Serves a stream for as long as it lasts.
  class Listing {
   public:
    /// `endpoint` is ZeroMQ's. With keys, the stream is for those that are `trusted`. Throws
    /// NetError.
    Listing(const std::string& endpoint, std::string name, const Access& access,
            std::set<std::string> trusted, Stream& stream);
    ~Listing();
    Listing(const Listing&) = delete;
    Listing& operator=(const Listing&) = delete;

    /// With the port that the system has chosen, if it was left open.
    [[nodiscard]] const std::string& endpoint() const { return server_->listener_.endpoint(); }
    /// Its socket's files are gone. It keeps the subscribers that it has, and takes no more.
    void retire();
    [[nodiscard]] bool has_subscribers() const;

   private:
    // These need the registry's lock.
    static Server* enrol(std::unique_ptr<Server> server);
    static Server* at_port(const std::string& endpoint, const Access& access);
    static Server* at_path(const std::string& path, const Access& access);

    Server* server_;
    std::string name_;
  };

  Server(std::shared_ptr<AccessControl> access_control, const std::string& endpoint,
         const Access& access);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  struct Entry {
    Stream* stream;
    std::set<std::string> trusted;
    std::string path;  ///< Its name for a Unix socket.
    bool retired = false;
  };
  struct Session {
    SubscriberChannel channel;
    std::string name;
    std::string key;
    std::uint64_t token = 0;
    Request request;
    RealClock::time_point heard;
    std::shared_ptr<Subscriber> subscriber = {};  ///< Null until it has attached.
    std::shared_ptr<Connection> data = {};
  };
  struct Caller {
    SubscriberChannel channel;
    std::string key;
    std::shared_ptr<Connection> connection;
  };
  using Sessions = std::map<std::string, Session>;

  void add(const std::string& name, Entry entry);
  /// True if it was the last.
  bool remove(const std::string& name);

  void run(const std::stop_token& stop);
  // These need the lock.
  void renew_trust();
  /// False if there may be more to receive.
  bool serve();
  void dispatch(Parts& parts);
  void greet(const Caller& caller, Message message);
  void attach(const Caller& caller, const Attach& asked);
  void subscribe(const Caller& caller, Subscribe asked);
  void converse(Sessions::iterator session, Message message);
  void review();
  Sessions::iterator drop(Sessions::iterator session, const Bye& bye);
  Sessions::iterator forget(Sessions::iterator session, const std::string& cause);
  void turn_away(const std::string& peer, const std::string& cause);

  std::shared_ptr<AccessControl> access_control_;
  ListeningSocket listener_;
  RealClock::time_point next_review_;

  std::mutex mutex_;
  std::map<std::string, Entry> streams_;  ///< They change only under the registry's lock too.
  Sessions sessions_;                     ///< By their control connections.
  StoppableThread thread_;
};

}  // namespace jit::net

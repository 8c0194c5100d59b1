// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gst/core/service/dispatcher.hpp"
#include "gst/runtime/service/ends.hpp"

namespace jit::service {

/// The servers of one service, as all of its callers in the process see them. It carries out what a
/// Dispatcher decides.
///
/// Its lock comes after a caller's and a server's, so it calls servers without it.
class Farm {
 public:
  /// Keeps a farm connected to its servers for as long as it lasts.
  class Finder {
   public:
    virtual ~Finder() = default;
  };
  /// It may throw.
  using MakeFinder = std::function<std::unique_ptr<Finder>(Farm&)>;
  using Connect = std::function<std::unique_ptr<ServerEnd>(std::shared_ptr<ClientEnd>)>;

  /// A server has come, or has gone with a `cause` that is empty if it was stopped.
  struct PeerNews {
    std::string server;
    std::optional<std::string> cause;
  };
  /// What has happened for a caller since it last asked.
  struct News {
    Dispatcher::Progress progress;
    std::map<ServerId, CapsPtr> wishes;  ///< Of the servers in its assignments.
    std::vector<std::pair<FrameId, Answer>> answers;
    std::vector<PeerNews> peers;
    Wish wish;
    std::size_t window = 0;
    std::size_t servers = 0;
  };

  /// The farm of that `key`, which is made with that finder if nobody has it.
  static std::shared_ptr<Farm> obtain(const std::string& key, const MakeFinder& make_finder);
  Farm() = default;
  ~Farm();
  Farm(const Farm&) = delete;
  Farm& operator=(const Farm&) = delete;

  // For a finder.
  /// `connect` is called at once, and the server counts from its first timetable until its close().
  void add_server(const std::string& name, const Connect& connect);
  /// Why no server is to be had, as a sentence.
  void set_trouble(std::string trouble);
  [[nodiscard]] std::size_t callers() const;

  // For a caller.
  /// `wake` says that it should step(). It is called under the lock.
  CallerId add_caller(std::function<void()> wake);
  void remove_caller(CallerId id);
  /// Forgets its frames.
  void flush(CallerId id);
  News step(CallerId id, const Dispatcher::Stream& stream, std::optional<FrameId> arrived = {});
  /// Call one of these for each assignment.
  void submit(ServerId server, Call call);
  void withdraw(CallId call);
  [[nodiscard]] std::string trouble() const;

 private:
  class End;
  using Order = std::variant<Booking, Dispatcher::Cancel, Call>;

  struct Server {
    std::string name;
    std::shared_ptr<ServerEnd> end = {};
    CapsPtr wish = {};
    bool heard = false;
  };
  struct Member {
    std::function<void()> wake;
    std::vector<std::pair<FrameId, Answer>> answers = {};
    std::vector<PeerNews> peers = {};
  };

  // These need the lock.
  void wake(const Dispatcher::Callers& callers);
  void tell_all(const PeerNews& news);
  /// Sends the orders, and lets go of closed servers. It releases the lock.
  void send_orders(std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  Dispatcher dispatcher_;
  std::map<ServerId, Server> servers_;
  std::vector<std::shared_ptr<ServerEnd>> closed_;
  std::map<CallerId, Member> members_;
  std::deque<std::pair<ServerId, Order>> orders_;
  bool sending_ = false;
  std::uint64_t next_id_ = 0;
  std::string trouble_;

  std::unique_ptr<Finder> finder_;
};

}  // namespace jit::service

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <nats/nats.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "gst/base/handles.hpp"
#include "tests/directory/child.hpp"

namespace jit::test {

/// A loopback port that stays ours while no server listens on it.
class Port {
 public:
  Port();
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(number_); }
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] int socket() const { return socket_.get(); }

 private:
  net::Descriptor socket_;
  int number_ = 0;
};

/// A real nats-server on loopback, with a store of its own.
class NatsServer {
 public:
  /// `settings` are more lines for its configuration file.
  explicit NatsServer(const std::string& settings = "", bool has_jetstream = true);

  /// Returns when it takes clients.
  void start();
  void kill() { process_.reset(); }
  void signal(int number) const { process_->signal(number); }
  void erase_store() const;
  [[nodiscard]] std::string address() const { return port_.address(); }
  [[nodiscard]] std::string url() const { return "nats://" + address(); }

 private:
  Scratch folder_;
  Port port_;
  std::unique_ptr<Child> process_;
};

/// Three servers that have chosen a leader.
class NatsCluster {
 public:
  NatsCluster();

  [[nodiscard]] std::string url() const;
  NatsServer& at(std::size_t index) { return *servers_.at(index); }

 private:
  std::array<Port, 3> routes_;
  std::array<std::unique_ptr<NatsServer>, 3> servers_;
};

/// What an administrator, or another program, does with libnats alone.
class NatsAdmin {
 public:
  explicit NatsAdmin(const std::string& url);

  /// Makes the directory's bucket before any publisher does.
  void make_bucket(std::chrono::nanoseconds lifetime, int replicas = 1) const;
  void remove_bucket() const;
  void put(const std::string& key, const std::string& value) const;
  /// Nothing if the key has no value.
  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  /// How many servers have all of the bucket, and which of them leads. Zero if none does.
  [[nodiscard]] std::pair<int, std::string> replicas() const;

  [[nodiscard]] natsConnection* connection() const { return connection_.get(); }
  [[nodiscard]] jsCtx* jetstream() const { return jetstream_.get(); }

 private:
  using StorePtr = std::unique_ptr<kvStore, Releaser<kvStore_Destroy>>;
  [[nodiscard]] StorePtr store() const;

  std::unique_ptr<natsConnection, Releaser<natsConnection_Destroy>> connection_;
  std::unique_ptr<jsCtx, Releaser<jsCtx_Destroy>> jetstream_;
};

/// Throws unless it is NATS_OK.
void require(natsStatus status);

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <string>
#include <thread>

#include "tests/directory/nats_server.hpp"

namespace jit::test {

/// Forwards connections from one loopback port to another.
class Cable {
 public:
  enum class State : std::uint8_t {
    kWhole,
    kMute,    ///< Loses all bytes without a word. Connections that have lost some never heal.
    kBroken,  ///< Closes every connection.
  };

  explicit Cable(const Port& target);

  [[nodiscard]] std::string address() const { return port_.address(); }
  void set(State state) { state_ = state; }

 private:
  struct Connection {
    net::Descriptor near;
    net::Descriptor far;
    bool spoiled = false;
  };

  void serve();
  void accept_one();

  Port port_;
  int target_;
  std::atomic<State> state_ = State::kWhole;
  std::list<Connection> connections_;
  std::jthread thread_;
};

}  // namespace jit::test

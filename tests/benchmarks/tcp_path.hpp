// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/benchmarks/hosts.hpp"

namespace jit::test {

/// One hop of a path: the host that listens at `address`, and the one that receives.
struct Hop {
  const Host* from;
  const Host* to;
  std::string address;
};

/// Plain TCP connections in a row, for items of one size. Each relay takes in a whole item before
/// it passes it on, as one that looks at it must.
class TcpPath {
 public:
  TcpPath(const std::vector<Hop>& hops, std::size_t bytes, const std::function<void()>& arrived);
  ~TcpPath();
  TcpPath(const TcpPath&) = delete;
  TcpPath& operator=(const TcpPath&) = delete;

  void send();

 private:
  std::string item_;
  std::vector<int> sockets_;  ///< Each hop's sender, then its receiver.
  std::vector<std::jthread> threads_;
};

}  // namespace jit::test

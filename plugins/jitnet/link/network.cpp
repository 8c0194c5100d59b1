// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/network.hpp"

#include <glib.h>

#include <algorithm>

#include "plugins/jitnet/link/descriptor_claim.hpp"

namespace jit::net {
namespace {

// One thread encrypts about 375 MB/s.
constexpr unsigned kMostThreads = 4;
// A context has three and each of its threads two. The meter has three, and the first socket one.
constexpr int kDescriptors = 7 + 2 * kMostThreads;
// ZeroMQ's default is 1023, and a link has up to four.
constexpr int kMostSockets = 16 << 10;

}  // namespace

std::shared_ptr<Network> Network::get() {
  struct Shared {
    std::mutex mutex;
    std::weak_ptr<Network> network;
  };
  // Never destroyed, since a program may exit with its pipeline running.
  static auto* const shared = new Shared;
  const std::scoped_lock lock(shared->mutex);
  std::shared_ptr<Network> network = shared->network.lock();
  if (!network) shared->network = network = std::make_shared<Network>();
  return network;
}

Network::Network() : threads_(std::min(g_get_num_processors(), kMostThreads)) {
  const DescriptorClaim claim = DescriptorClaim::require(kDescriptors);
  context_ = std::make_shared<zmq::context_t>(static_cast<int>(threads_), kMostSockets);
  // A context opens its descriptors with its first socket.
  const Socket first(context_, zmq::socket_type::pair, Socket::Threads::kOne);
  meter_ = std::make_shared<Meter>();
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/soak/cable.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>
#include <vector>

namespace jit::test {
namespace {

constexpr int kLookMs = 100;

// False once either end has closed. Frames are so small that a write never waits.
bool forward(const pollfd& from, const pollfd& to, bool loses) {
  if (from.revents == 0) return true;
  std::array<char, 16384> bytes{};
  const ssize_t size = recv(from.fd, bytes.data(), bytes.size(), 0);
  return size > 0 && (loses || send(to.fd, bytes.data(), size, MSG_NOSIGNAL) == size);
}

}  // namespace

Cable::Cable(const Port& target) : target_(target.number()) {
  if (listen(port_.socket(), SOMAXCONN) != 0) throw std::runtime_error("cannot listen");
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) serve();
  });
}

void Cable::serve() {
  std::vector<pollfd> ends{{port_.socket(), POLLIN, 0}};
  for (const Connection& each : connections_)
    ends.insert(ends.end(), {{each.near.get(), POLLIN, 0}, {each.far.get(), POLLIN, 0}});
  poll(ends.data(), ends.size(), kLookMs);

  const State state = state_;
  std::size_t next = 1;
  connections_.remove_if([&](Connection& each) {
    const pollfd& near = ends[next++];
    const pollfd& far = ends[next++];
    each.spoiled |= state == State::kMute;
    return state == State::kBroken || !forward(near, far, each.spoiled) ||
           !forward(far, near, each.spoiled);
  });
  if (ends[0].revents != 0) accept_one();
}

void Cable::accept_one() {
  Connection made{net::Descriptor(accept4(port_.socket(), nullptr, nullptr, SOCK_CLOEXEC)),
                  net::Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
  const sockaddr_in place{AF_INET, htons(target_), {htonl(INADDR_LOOPBACK)}, {}};
  if (!made.near ||
      connect(made.far.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0)
    return;
  const int on = 1;
  for (const int each : {made.near.get(), made.far.get()})
    setsockopt(each, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  connections_.push_back(std::move(made));
}

}  // namespace jit::test

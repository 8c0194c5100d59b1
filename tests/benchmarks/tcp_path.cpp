// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/benchmarks/tcp_path.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

namespace jit::test {
namespace {

bool send_all(int socket, const std::string& item) {
  return send(socket, item.data(), item.size(), MSG_NOSIGNAL) == std::ssize(item);
}

void require(bool condition) {
  if (!condition) throw std::runtime_error("Cannot make a TCP connection.");
}

}  // namespace

TcpPath::TcpPath(const std::vector<Hop>& hops, std::size_t bytes,
                 const std::function<void()>& arrived)
    : item_(bytes, 'x') {
  for (const Hop& hop : hops) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {}, .sin_zero = {}};
    inet_pton(AF_INET, hop.address.c_str(), &address.sin_addr);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    int listener = -1;
    int receiver = -1;
    hop.from->run([&] { listener = socket(AF_INET, SOCK_STREAM, 0); });
    hop.to->run([&] { receiver = socket(AF_INET, SOCK_STREAM, 0); });
    require(listener >= 0 && receiver >= 0);
    require(bind(listener, any, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, any, &size) == 0 && connect(receiver, any, size) == 0);
    const int sender = accept(listener, nullptr, nullptr);
    const int on = 1;
    require(sender >= 0 && setsockopt(sender, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    close(listener);
    sockets_.insert(sockets_.end(), {sender, receiver});
  }
  for (std::size_t i = 1; i < sockets_.size(); i += 2) {
    threads_.emplace_back([this, i, arrived, item = item_]() mutable {
      while (recv(sockets_[i], item.data(), item.size(), MSG_WAITALL) == std::ssize(item)) {
        if (i + 1 == sockets_.size()) {
          arrived();
        } else if (!send_all(sockets_[i + 1], item)) {
          break;
        }
      }
    });
  }
}

TcpPath::~TcpPath() {
  // What is still on its way must not fill the cable for the next contender.
  const linger abort{1, 0};
  for (const int each : sockets_) {
    setsockopt(each, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
    shutdown(each, SHUT_RDWR);
  }
  threads_.clear();
  for (const int each : sockets_) close(each);
}

void TcpPath::send() { require(send_all(sockets_[0], item_)); }

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Either end of a link, played on bare sockets on loopback, in real time.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gst/base/clock.hpp"
#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/wire/protocol.hpp"
#include "tests/support/check.hpp"
#include "tests/support/links.hpp"

namespace jit::test {

using namespace net;  // NOLINT(google-build-using-namespace): only tests of links include this.

inline std::string free_port() {
  const int file = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  CHECK(file >= 0 && bind(file, any, size) == 0 && getsockname(file, any, &size) == 0);
  close(file);
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

struct Playing : Pipeline {
  explicit Playing(const std::string& description) : Pipeline(description) {
    if (description.find("name=sink") != std::string::npos) meter("sink");
    set_state(GST_STATE_PLAYING);
  }
  void await_frames(std::size_t more) {
    const std::size_t count = shown().size() + more;
    while (shown().size() < count) CHECK(!serve_bus(10 * GST_MSECOND));
  }
};

inline std::string viewer(const std::string& settings) {
  return "brokersrc " + settings + " ! fakesink name=sink";
}

struct Mock {
  Mock(const Context& context, zmq::socket_type type) : socket(context, type) {}

  Parts next() {
    Parts parts;
    while ((parts = socket.receive()).empty()) Socket::await({&socket}, std::nullopt);
    return parts;
  }
  /// A router's also tells from whom.
  template <class Kind>
  Kind await(std::string* peer = nullptr) {
    for (;;) {
      const Parts parts = next();
      if (peer != nullptr) *peer = parts[0].to_string();
      Message message = decode(parts.at(peer != nullptr ? 1 : 0).to_string_view());
      if (auto* wanted = std::get_if<Kind>(&message)) return std::move(*wanted);
    }
  }
  void say(const std::string& bytes) { CHECK(socket.send(parts_of({bytes}))); }

  Socket socket;
};

struct Client : Mock {
  Client(const Context& context, const std::string& port)
      : Mock(context, zmq::socket_type::dealer) {
    socket.setup().connect("tcp://" + port);
  }
  void subscribe(const char* wish = "ANY") {
    say(encode(Subscribe{"door", {CapsPtr(gst_caps_from_string(wish)), {{Policy::kReactive}}}}));
  }
};

// A publisher with one honest subscriber, which must notice nothing.
struct Door {
  Door() { honest.await_frames(1); }
  ~Door() {
    honest.await_frames(3);
    CHECK(honest.messages(GST_MESSAGE_WARNING).empty() && !publisher.serve_bus());
  }
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;

  Context context = std::make_shared<zmq::context_t>();
  std::string port = free_port();
  Playing publisher{camera(100) + " ! brokersink uri=jit://" + port + "/door"};
  Playing honest{viewer("uri=jit://" + port + "/door")};
};

// A publisher whose clock is days ahead.
struct Impostor : Mock {
  static constexpr Duration kAhead = 77h;

  explicit Impostor(const std::string& port)
      : Mock(std::make_shared<zmq::context_t>(), zmq::socket_type::router) {
    socket.setup().bind("tcp://" + port);
  }
  void greet() {
    await<Subscribe>(&control);
    socket.send(parts_of({control, encode(Accept{1})}));
    const Time asked = await<Ping>(&control).asked;
    socket.send(parts_of({control, encode(Pong{asked, now() + kAhead})}));
    await<Attach>(&data);
  }

  std::string control;
  std::string data;
};

}  // namespace jit::test

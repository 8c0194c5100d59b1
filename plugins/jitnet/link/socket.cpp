// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/socket.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <algorithm>
#include <climits>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include "gst/runtime/stream/control_events.hpp"

namespace jit::net {
namespace {

// For what other threads open between a claim and its use.
constexpr int kSpare = 16;
constexpr int kPlenty = 64;

std::mutex claims_mutex;
int claimed = 0;

int descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

// The kernel hands out the lowest numbers, so the free ones are at the top. To try dup() instead
// would for a moment take the very descriptors that another thread has claimed.
bool are_free(int count) {
  for (int number = descriptor_limit() - 1; number >= 0 && count > 0; --number)
    count -= fcntl(number, F_GETFD) < 0 ? 1 : 0;
  return count <= 0;
}

// The kernel then ends the connection of a host that has gone, and frees what waits for it.
constexpr int kKeepAliveSeconds = 10;

int milliseconds(Duration time) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(non_negative(time)).count());
}

[[noreturn]] void fail(int cause) {
  if (cause == EMFILE || cause == ENFILE) throw OutOfDescriptors();
  throw zmq::error_t(cause);
}

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type) try {
  return {context, type};
} catch (const zmq::error_t& error) {
  fail(error.num());
}

}  // namespace

OutOfDescriptors::OutOfDescriptors()
    : NetError("Too many open files: the process has a limit of " +
               std::to_string(descriptor_limit()) +
               " file descriptors. Raise it with ulimit -n, or LimitNOFILE for a service.") {}

std::optional<DescriptorClaim> DescriptorClaim::try_for(int count) {
  std::optional<DescriptorClaim> claim(std::in_place);
  const std::scoped_lock lock(claims_mutex);
  if (!are_free(kSpare + claimed + count)) return std::nullopt;
  claimed += count;
  claim->count_ = count;
  return claim;
}

DescriptorClaim DescriptorClaim::require(int count) {
  std::optional<DescriptorClaim> claim = try_for(count);
  if (!claim) throw OutOfDescriptors();
  return std::move(*claim);
}

bool DescriptorClaim::are_plenty() { return try_for(kPlenty).has_value(); }

DescriptorClaim::~DescriptorClaim() {
  if (count_ == 0) return;
  const std::scoped_lock lock(claims_mutex);
  claimed -= count_;
}

Socket::Socket(Context context, zmq::socket_type type, Threads threads)
    : context_(std::move(context)),
      socket_(make_socket(*context_, type)),
      signal_(socket_.get(zmq::sockopt::fd)),
      nudge_(threads == Threads::kMany ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1) {
  if (threads == Threads::kMany && !nudge_) fail(errno);
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, kKeepAliveSeconds);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, kKeepAliveSeconds);
}

void Socket::monitor(int events, Socket& watcher) {
  const std::string endpoint = "inproc://events-" + std::to_string(new_unit_id());
  const std::scoped_lock lock(mutex_, watcher.mutex_);
  if (zmq_socket_monitor(socket_.handle(), endpoint.c_str(), events) != 0) fail(errno);
  watcher.socket_.connect(endpoint);
}

void Socket::stop_monitor() {
  const std::scoped_lock lock(mutex_);
  if (socket_) zmq_socket_monitor(socket_.handle(), nullptr, 0);
}

void Socket::close(Duration linger) {
  Context last;  // Its end waits, so that is after the lock's.
  const std::scoped_lock lock(mutex_);
  if (!socket_) return;
  const int wait = milliseconds(linger);
  zmq_setsockopt(socket_.handle(), ZMQ_LINGER, &wait, sizeof wait);
  socket_.close();
  last.swap(context_);
}

bool Socket::send(Parts parts) {
  const std::scoped_lock lock(mutex_);
  if (!socket_) return false;
  bool sent = true;
  for (std::size_t i = 0; sent && i < parts.size(); ++i) {
    const int flags = ZMQ_DONTWAIT | (i + 1 < parts.size() ? ZMQ_SNDMORE : 0);
    int result = 0;
    while ((result = zmq_msg_send(parts[i].handle(), socket_.handle(), flags)) < 0 &&
           errno == EINTR) {
    }
    sent = result >= 0;
  }
  // Sending may have used up the signal that the receiver waits for.
  int events = 0;
  std::size_t size = sizeof events;
  if (zmq_getsockopt(socket_.handle(), ZMQ_EVENTS, &events, &size) != 0 ||
      (events & ZMQ_POLLIN) != 0)
    wake();
  return sent;
}

Parts Socket::receive() {
  const std::scoped_lock lock(mutex_);
  Parts parts;
  while (socket_ && (parts.empty() || parts.back().more())) {
    zmq::message_t part;
    if (zmq_msg_recv(part.handle(), socket_.handle(), ZMQ_DONTWAIT) >= 0) {
      parts.push_back(std::move(part));
    } else if (errno != EINTR) {
      return {};
    }
  }
  return parts;
}

void Socket::await(std::initializer_list<Socket*> sockets, std::optional<Duration> longest,
                   std::span<pollfd> others) {
  std::vector<pollfd> files(others.begin(), others.end());
  for (const Socket* socket : sockets) {
    if (socket == nullptr) continue;
    files.push_back({socket->signal_, POLLIN, 0});
    files.push_back({socket->nudge_.get(), POLLIN, 0});
  }
  poll(files.data(), files.size(), longest ? milliseconds(*longest) : -1);
  std::copy_n(files.begin(), others.size(), others.begin());
  for (std::size_t i = others.size() + 1; i < files.size(); i += 2) {
    eventfd_t count = 0;
    if (files[i].revents != 0) eventfd_read(files[i].fd, &count);
  }
}

void Socket::wake() const { eventfd_write(nudge_.get(), 1); }

MonitorEvent parse_monitor_event(const Parts& parts) {
  MonitorEvent event;
  const auto* bytes = parts.front().data<char>();
  std::memcpy(&event.kind, bytes, sizeof event.kind);
  std::memcpy(&event.descriptor, bytes + sizeof event.kind, sizeof event.descriptor);
  return event;
}

Parts parts_of(std::initializer_list<std::string_view> texts) {
  Parts parts;
  parts.reserve(texts.size() + 1);
  for (const std::string_view text : texts) parts.emplace_back(text.data(), text.size());
  return parts;
}

}  // namespace jit::net

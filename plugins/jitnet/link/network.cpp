// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/network.hpp"

#include <fcntl.h>
#include <glib.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <span>
#include <thread>
#include <utility>
#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "plugins/jitnet/link/socket.hpp"

namespace jit::net {
namespace {

// epoll shows only bytes that ZeroMQ has not read yet, as in a flood. A sweep finds the rest.
constexpr std::chrono::milliseconds kSweepInterval = 250ms;
// Busy connections are checked no more often. Loopback carries 5 MB in that time.
constexpr Duration kRest = 2ms;
// A local connection that may hold this much is only swept, which saves a wake-up for each frame.
constexpr std::size_t kLargeLimit = 256 << 20;
constexpr std::size_t kMaxEventsAtOnce = 64;
// ZMTP puts up to 9 bytes around a part, and CURVE 33.
constexpr std::size_t kPartOverhead = 42;
// A Unix socket has no count of its bytes, but each read lowers its peek offset, which ZeroMQ does
// not use. It is set again when it has run down by half.
constexpr int kCountdown = INT_MAX;

ino_t inode_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

template <class Value>
Value option_of(int descriptor, int level, int name, Value otherwise = {}) {
  socklen_t size = sizeof otherwise;
  getsockopt(descriptor, level, name, &otherwise, &size);
  return otherwise;
}

void set_countdown(int descriptor) {
  setsockopt(descriptor, SOL_SOCKET, SO_PEEK_OFF, &kCountdown, sizeof kCountdown);
}

void shut_down(int descriptor) { shutdown(descriptor, SHUT_RDWR); }

// One thread encrypts about 375 MB/s.
constexpr unsigned kMaxIoThreads = 4;
// A context has three and each of its threads two. The meter has three, and the first socket one.
constexpr int kNetworkDescriptors = 7 + 2 * kMaxIoThreads;
// ZeroMQ's default is 1023, and a link has up to four.
constexpr int kMostSockets = 16 << 10;

}  // namespace

Meter::Meter()
    : arrivals_(epoll_create1(EPOLL_CLOEXEC)),
      nudge_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      pin_(fcntl(nudge_.get(), F_DUPFD_CLOEXEC, 0)) {
  epoll_event event{EPOLLIN | EPOLLET, {nullptr}};
  if (!pin_ || epoll_ctl(arrivals_.get(), EPOLL_CTL_ADD, nudge_.get(), &event) != 0)
    throw OutOfDescriptors();
  thread_.start("link:meter", [this](const std::stop_token& stop) { run(stop); });
}

Meter::~Meter() {
  thread_.request_stop();
  eventfd_write(nudge_.get(), 1);
}

void Meter::run(const std::stop_token& stop) {
  std::array<epoll_event, kMaxEventsAtOnce> events{};
  RealClock::time_point next_sweep;
  RealClock::time_point last_check;
  for (bool idle = true; !stop.stop_requested();) {
    const int ready = epoll_wait(arrivals_.get(), events.data(), events.size(),
                                 idle ? -1 : static_cast<int>(kSweepInterval.count()));
    std::unique_lock lock(mutex_);
    for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
      const auto found = open_.find(static_cast<Connection*>(event.data.ptr));
      if (found != open_.end() && !(*found)->check()) open_.erase(found);
    }
    if (RealClock::now() >= next_sweep) {
      std::erase_if(open_, [](Connection* each) { return !each->check(); });
      next_sweep = RealClock::now() + kSweepInterval;
    }
    idle = open_.empty();
    lock.unlock();
    const bool is_busy = RealClock::now() - last_check < kRest;
    if (is_busy && std::cmp_less(ready, events.size())) std::this_thread::sleep_for(kRest);
    last_check = RealClock::now();
  }
}

Connection::Connection(std::shared_ptr<Meter> meter, int descriptor, std::size_t limit,
                       std::function<void()> overrun)
    : meter_(std::move(meter)),
      descriptor_(descriptor),
      inode_(inode_of(descriptor)),
      limit_(limit),
      overrun_(std::move(overrun)) {
  const std::scoped_lock lock(meter_->mutex_);
  with_pinned([this](int pinned) {
    is_local_ = option_of<int>(pinned, SOL_SOCKET, SO_DOMAIN) == AF_UNIX;
    if (is_local_) set_countdown(pinned);
    if (limit_ >= kLargeLimit && is_local_) return;
    // The entry goes when ZeroMQ closes the socket.
    epoll_event event{EPOLLIN | EPOLLET, {this}};
    epoll_ctl(meter_->arrivals_.get(), EPOLL_CTL_ADD, pinned, &event);
  });
  if (meter_->open_.empty()) eventfd_write(meter_->nudge_.get(), 1);
  meter_->open_.insert(this);
}

Connection::~Connection() {
  const std::scoped_lock lock(meter_->mutex_);
  meter_->open_.erase(this);
}

bool Connection::is_open() const { return inode_ != 0 && inode_of(descriptor_) == inode_; }

void Connection::cut() {
  const std::scoped_lock lock(meter_->mutex_);
  with_pinned(shut_down);
}

void Connection::count(const Parts& message) {
  for (const zmq::message_t& part : message) handed_over_ += part.size() + kPartOverhead;
}

// A copy of the descriptor stays this socket, whatever becomes of the number.
void Connection::with_pinned(const std::function<void(int)>& action) const {
  const int pin = meter_->pin_.get();
  if (inode_ == 0 || dup3(descriptor_, pin, O_CLOEXEC) < 0) return;
  if (inode_of(pin) == inode_) action(pin);
  dup3(meter_->nudge_.get(), pin, O_CLOEXEC);
}

std::uint64_t Connection::bytes_read() {
  if (!is_local_) {
    const std::uint64_t received =
        option_of<tcp_info>(descriptor_, IPPROTO_TCP, TCP_INFO).tcpi_bytes_received;
    int unread = 0;
    ioctl(descriptor_, FIONREAD, &unread);
    return received - std::min<std::uint64_t>(received, unread);
  }
  const int left = option_of(descriptor_, SOL_SOCKET, SO_PEEK_OFF, kCountdown);
  const std::uint64_t read = read_before_ + (left >= 0 ? kCountdown - left : 0);
  if (left < kCountdown / 2) {
    with_pinned(set_countdown);
    read_before_ = read;
  }
  return read;
}

bool Connection::check() {
  const std::uint64_t counted = handed_over_;
  const std::uint64_t read = bytes_read();
  if (!is_open()) return false;
  // The overhead is an upper bound, and what is left of it must not add up to room for a flood.
  if (counted > read) handed_over_ -= counted - read;
  if (read <= handed_over_ + limit_) return true;
  GST_CAT_WARNING(link_log(), "cutting descriptor %d: ZeroMQ holds over %zu bytes of it",
                  descriptor_, limit_);
  guarded(nullptr, overrun_);
  with_pinned(shut_down);
  return false;
}

std::shared_ptr<Network> Network::get() {
  struct Shared {
    std::mutex mutex;
    std::map<ino_t, std::weak_ptr<Network>> networks;
  };
  // Never destroyed, since a program may exit with its pipeline running.
  static auto* const shared = new Shared;
  // ZeroMQ's threads make the connections, and stay in the namespace in which they have started.
  struct stat network_namespace{};
  stat("/proc/thread-self/ns/net", &network_namespace);
  const std::scoped_lock lock(shared->mutex);
  std::weak_ptr<Network>& known = shared->networks[network_namespace.st_ino];
  std::shared_ptr<Network> network = known.lock();
  if (!network) known = network = std::make_shared<Network>();
  return network;
}

Network::Network() : threads_(std::min(g_get_num_processors(), kMaxIoThreads)) {
  const DescriptorClaim claim = DescriptorClaim::require(kNetworkDescriptors);
  context_ = std::make_shared<zmq::context_t>(static_cast<int>(threads_), kMostSockets);
  // A context opens its descriptors with its first socket.
  const Socket first(context_, zmq::socket_type::pair, Socket::Threads::kOne);
  meter_ = std::make_shared<Meter>();
}

}  // namespace jit::net

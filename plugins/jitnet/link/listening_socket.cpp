// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/listening_socket.hpp"

#include <arpa/inet.h>
#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ranges>
#include <thread>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/link/local_socket.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {
namespace {

// RFC 27 of ZeroMQ.
constexpr const char* kZapEndpoint = "inproc://zeromq.zap.01";
enum ZapPart : std::uint8_t { kRequestId = 1, kDomain = 2, kAddress = 3, kKey = 6 };
constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kKeyLetters = 40;

// How soon to look again whether ZeroMQ has closed a connection that was cut.
constexpr Duration kClosingTime = 1ms;
// And whether a descriptor has become free, or a claim has lapsed.
constexpr Duration kDoorRetry = 100ms;
// A flood of connections must not keep the lock from others.
constexpr int kMaxRequestsAtOnce = 64;

constexpr Duration kListenerLinger = 200ms;
// A subscriber's messages wait in ZeroMQ up to this count and size.
constexpr int kMostWaiting = 64;
constexpr std::int64_t kLargestRequest = kLargestCaps + kEnvelope;
// More than a stream would post.
constexpr std::size_t kMostRefusals = 16;

// TCP_ESTABLISHED of <netinet/tcp.h>, which clashes with the <linux/tcp.h> that links need.
constexpr std::uint8_t kEstablished = 1;

// What the kernel knows of one end of a connection.
struct SocketEnd {
  sa_family_t family = AF_UNSPEC;
  in_port_t port = 0;  ///< In the network's order, as is the address.
  std::array<std::uint32_t, 4> address{};
  std::string path;

  /// Empty if it has no IP address.
  [[nodiscard]] std::string host() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(family, address.data(), text.data(), text.size());
    return text.data();
  }
};

SocketEnd end_of(int descriptor, decltype(getsockname) get) {
  sockaddr_storage any{};
  socklen_t size = sizeof any;
  SocketEnd end;
  if (get(descriptor, reinterpret_cast<sockaddr*>(&any), &size) != 0) return end;
  end.family = any.ss_family;
  if (end.family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(any);
    end.port = ipv4.sin_port;
    end.address[0] = ipv4.sin_addr.s_addr;
  } else if (end.family == AF_INET6) {
    const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(any);
    end.port = ipv6.sin6_port;
    std::memcpy(end.address.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
  } else if (end.family == AF_UNIX) {
    end.path = reinterpret_cast<const sockaddr_un&>(any).sun_path;
  }
  return end;
}

// This end as ZeroMQ writes it: tcp://ADDRESS:PORT or ipc://PATH. Empty unless the descriptor is a
// connection.
std::string local_endpoint(int descriptor) {
  int listens = 1;
  socklen_t size = sizeof listens;
  getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  if (listens != 0) return "";
  const SocketEnd end = end_of(descriptor, getsockname);
  if (end.family == AF_UNIX) return "ipc://" + end.path;
  return "tcp://" + bracketed(end.host()) + ":" + std::to_string(ntohs(end.port));
}

// Who owns the other end of a TCP connection. Nothing unless that is open, and on this host.
// sock_diag(7) looks up the socket whose ends are those of ours, swapped.
std::optional<uid_t> peer_user(int descriptor) {
  const SocketEnd ours = end_of(descriptor, getsockname);
  const SocketEnd theirs = end_of(descriptor, getpeername);
  struct {
    nlmsghdr header;
    inet_diag_req_v2 request;
  } question{};
  question.header = {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  question.request.sdiag_family = static_cast<std::uint8_t>(theirs.family);
  question.request.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.request.id;
  id.idiag_sport = theirs.port;
  id.idiag_dport = ours.port;
  std::ranges::copy(theirs.address, id.idiag_src);
  std::ranges::copy(ours.address, id.idiag_dst);
  std::ranges::fill(id.idiag_cookie, INET_DIAG_NOCOOKIE);

  struct {
    nlmsghdr header;
    inet_diag_msg socket;
  } answer{};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (kernel.get() < 0 || send(kernel.get(), &question, sizeof question, 0) != sizeof question ||
      recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // A socket that its process has closed is said to be root's.
  if (answer.socket.idiag_state != kEstablished || answer.socket.idiag_inode == 0)
    return std::nullopt;
  return answer.socket.idiag_uid;
}

// By the host's user database.
bool is_in_group(uid_t user, gid_t group) {
  constexpr std::size_t kFirstGuess = 4096;
  std::vector<char> texts(kFirstGuess);
  passwd record{};
  passwd* found = nullptr;
  while (getpwuid_r(user, &record, texts.data(), texts.size(), &found) == ERANGE)
    texts.resize(2 * texts.size());
  if (found == nullptr) return false;
  std::vector<gid_t> groups(1);
  int count = 1;
  while (getgrouplist(record.pw_name, record.pw_gid, groups.data(), &count) < 0)
    groups.resize(count);
  groups.resize(count);
  return std::ranges::count(groups, group) > 0;
}

}  // namespace

// One PULL socket takes the events of all monitors, where a PAIR for each would cost a descriptor.
AccessControl::AccessControl()
    : network_(Network::get()),
      requests_(network_->context(), zmq::socket_type::rep),
      events_(network_->context(), zmq::socket_type::pull, Socket::Threads::kOne) {
  requests_.setup().bind(kZapEndpoint);
  thread_.start("link:access", [this](const std::stop_token& stop) { run(stop); });
}

AccessControl::~AccessControl() {
  thread_.request_stop();
  requests_.wake();
  thread_.join();
  // Closing would free the name only a little later.
  zmq_unbind(requests_.setup().handle(), kZapEndpoint);
}

void AccessControl::run(const std::stop_token& stop) {
  for (std::vector<pollfd> doors; !stop.stop_requested();) {
    try {
      std::unique_lock lock(mutex_);
      const std::optional<Duration> longest = serve(doors);
      doors.clear();
      for (const ListeningSocket* each : listeners_ | std::views::values) {
        if (each->door_ && !each->door_is_stuck_) doors.push_back({each->door_.get(), POLLIN, 0});
      }
      lock.unlock();
      Socket::await({&requests_, &events_}, longest, doors);
    } catch (const std::exception&) {
      report_exception(nullptr);
      std::this_thread::sleep_for(kDoorRetry);
    }
  }
}

// Returns how long to wait for more.
std::optional<Duration> AccessControl::serve(const std::vector<pollfd>& doors) {
  take_events();
  std::optional<Duration> longest;
  for (ListeningSocket* each : listeners_ | std::views::values) {
    while (!each->expected_.empty() && each->expected_.front().second < RealClock::now())
      each->expected_.pop_front();
    while (!each->visitors_.empty() && each->visitors_.front().lapses < RealClock::now())
      each->visitors_.pop_front();
    const auto door = std::ranges::find(doors, each->door_.get(), &pollfd::fd);
    if (std::exchange(each->door_is_stuck_, false) || (door != doors.end() && door->revents != 0))
      each->answer_door();
    if (each->door_is_stuck_ || !each->expected_.empty() || !each->visitors_.empty())
      longest = kDoorRetry;
  }
  for (int handled = 0; handled < kMaxRequestsAtOnce; ++handled) {
    if (request_.empty()) {
      request_ = requests_.receive();
      if (request_.empty()) return longest;
      take_events();
      const auto found = listeners_.find(request_.at(kDomain).to_string());
      if (found != listeners_.end()) suspects_ = found->second->cut_;
    }
    if (!authenticate()) break;
  }
  return kClosingTime;
}

void AccessControl::take_events() {
  for (Parts parts; !(parts = events_.receive()).empty();) {
    const MonitorEvent event = parse_monitor_event(parts);
    if (event.kind == ZMQ_EVENT_ACCEPTED) {
      // The number may be another socket's by now, so only the kernel can say whose it is.
      if (ListeningSocket* listener = listener_at(local_endpoint(event.descriptor)))
        listener->admit(event.descriptor);
    } else if (ListeningSocket* listener = listener_at(parts.back().to_string())) {
      listener->is_closed_ = true;
      closed_.notify_all();
    }
  }
}

ListeningSocket* AccessControl::listener_at(const std::string& endpoint) const {
  const std::string everywhere =
      (endpoint.starts_with("tcp://[") ? "tcp://[::]:" : "tcp://0.0.0.0:") +
      endpoint.substr(endpoint.rfind(':') + 1);
  const auto all = listeners_ | std::views::values;
  const auto found = std::ranges::find_if(all, [&](const ListeningSocket* each) {
    return each->endpoint_ == endpoint || each->endpoint_ == everywhere;
  });
  return found != all.end() ? *found : nullptr;
}

// A request does not name its connection. But ZeroMQ has told of that connection earlier, so once
// all that were cut have closed, the answer can reach only one that was admitted. Whether a key may
// have the stream that it asks for is seen later.
bool AccessControl::authenticate() {
  std::erase_if(suspects_, [](const auto& each) { return !each->is_open(); });
  if (!suspects_.empty()) return false;
  const Parts request = std::exchange(request_, {});
  std::array<char, kKeyLetters + 1> key{};
  if (request.size() > kKey && request[kKey].size() == kKeyBytes)
    zmq_z85_encode(key.data(), request[kKey].data<std::uint8_t>(), kKeyBytes);
  const auto found = listeners_.find(request.at(kDomain).to_string());
  ListeningSocket* listener = found != listeners_.end() ? found->second : nullptr;
  const bool trusted =
      listener != nullptr && (!listener->access_.keys || listener->trusted_.contains(key.data()));
  requests_.send(parts_of({"1.0", request.at(kRequestId).to_string_view(), trusted ? "200" : "400",
                           "", trusted ? key.data() : "", ""}));
  if (!trusted && listener != nullptr) {
    listener->note({request.at(kAddress).to_string(),
                    std::string("Its key ") + key.data() + " is not trusted."});
  }
  return true;
}

ListeningSocket::ListeningSocket(AccessControl& access_control, const std::string& endpoint,
                                 Access access)
    : access_control_(access_control),
      access_(std::move(access)),
      domain_(std::to_string(new_unit_id())),
      socket_(
          std::make_shared<Socket>(access_control.network_->context(), zmq::socket_type::router)) {
  zmq::socket_t& socket = socket_->setup();
  socket.set(zmq::sockopt::router_mandatory, true);
  socket.set(zmq::sockopt::maxmsgsize, kLargestRequest);
  socket.set(zmq::sockopt::rcvhwm, kMostWaiting);
  socket.set(zmq::sockopt::backlog, static_cast<int>(kMostConnections));
  socket.set(zmq::sockopt::handshake_ivl, static_cast<int>(2 * kLongestSilence / 1ms));
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
  socket.set(zmq::sockopt::zap_domain, domain_);
  // On one thread, ZeroMQ tells of a connection before it asks to authenticate that.
  socket.set(zmq::sockopt::affinity, access_control.network_->next_affinity());
  if (access_.keys) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, access_.keys->secret_key);
  }
  if (endpoint.starts_with(kLocalScheme)) door_ = open_door(endpoint.substr(kLocalScheme.size()));

  const std::scoped_lock lock(access_control_.mutex_);
  socket_->monitor(ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CLOSED, access_control_.events_);
  access_control_.requests_.wake();
  try {
    socket.bind(endpoint);
    endpoint_ = socket.get(zmq::sockopt::last_endpoint);
    access_control_.listeners_.emplace(domain_, this);
  } catch (const std::exception&) {
    socket_->stop_monitor();
    throw;
  }
}

ListeningSocket::~ListeningSocket() {
  socket_->close(kListenerLinger);
  std::unique_lock lock(access_control_.mutex_);
  access_control_.closed_.wait(lock, [this] { return is_closed_; });
  access_control_.listeners_.erase(domain_);
  access_control_.requests_.wake();
}

void ListeningSocket::trust(std::set<std::string> keys) {
  const std::scoped_lock lock(access_control_.mutex_);
  trusted_ = std::move(keys);
}

std::shared_ptr<Connection> ListeningSocket::origin_of(zmq::message_t& part) {
  const std::scoped_lock lock(connections_mutex_);
  const auto found = connections_.find(zmq_msg_get(part.handle(), ZMQ_SRCFD));
  return found != connections_.end() ? found->second : nullptr;
}

Descriptor ListeningSocket::redeem(std::uint64_t ticket) {
  const std::scoped_lock lock(access_control_.mutex_);
  const auto found = std::ranges::find(visitors_, ticket, &Visitor::ticket);
  if (found == visitors_.end()) return Descriptor();
  Descriptor connection = std::move(found->connection);
  visitors_.erase(found);
  return connection;
}

std::vector<ListeningSocket::Refusal> ListeningSocket::take_refusals() {
  const std::scoped_lock lock(refusals_mutex_);
  return std::exchange(refusals_, {});
}

void ListeningSocket::note(Refusal refusal) {
  const std::scoped_lock lock(refusals_mutex_);
  if (refusals_.size() < kMostRefusals) refusals_.push_back(std::move(refusal));
  socket_->wake();
}

void ListeningSocket::answer_door() {
  Descriptor caller(accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller && errno != EMFILE && errno != ENFILE) return;
  // The query stays, and would wake AccessControl again at once.
  door_is_stuck_ = !caller;
  std::optional<DescriptorClaim> control = DescriptorClaim::try_for(1);
  std::optional<DescriptorClaim> data = DescriptorClaim::try_for(1);
  const bool has_room = control && data;
  // The door asks for no key, so a stream that needs one passes no memory.
  const bool stays = has_room && !access_.keys && DescriptorClaim::are_plenty();
  const std::uint64_t ticket = stays ? new_unit_id() : 0;
  if (answer_room_query(caller, has_room, ticket) && control && data) {
    const auto lapses = RealClock::now() + kLongestSilence;
    expected_.emplace_back(std::move(*control), lapses);
    expected_.emplace_back(std::move(*data), lapses);
    if (stays) visitors_.push_back({ticket, std::move(caller), lapses});
  }
  if (!has_room) note({"a subscriber", OutOfDescriptors().what()});
}

void ListeningSocket::admit(int descriptor) {
  const auto known = connections_.find(descriptor);
  if (known != connections_.end() && known->second->is_open()) return;
  const std::string address = end_of(descriptor, getpeername).host();
  const std::string peer = address.empty() ? "a subscriber" : address;
  const std::shared_ptr<Meter>& meter = access_control_.network_->meter();
  if (const std::optional<std::string> objection = objection_to(descriptor)) {
    std::erase_if(cut_, [](const auto& each) { return !each->is_open(); });
    cut_.emplace_back(std::make_shared<Connection>(meter, descriptor, kMostHeld, [] {}))->cut();
    note({peer, *objection});
    return;
  }
  const std::scoped_lock lock(connections_mutex_);
  connections_[descriptor] = std::make_shared<Connection>(
      meter, descriptor, kMostHeld,
      [this, peer] { note({peer, "It has sent a message that is too large."}); });
}

std::optional<std::string> ListeningSocket::objection_to(int descriptor) {
  if (!expected_.empty()) {
    expected_.pop_front();
  } else if (!DescriptorClaim::try_for(0)) {
    return OutOfDescriptors().what();
  }
  if (connections_.size() >= kMostConnections) {
    const std::scoped_lock lock(connections_mutex_);
    std::erase_if(connections_, [](const auto& each) { return !each.second->is_open(); });
  }
  if (connections_.size() >= kMostConnections)
    return "There are " + std::to_string(kMostConnections) + " connections already.";
  if (!access_.checks_user) return std::nullopt;
  const std::optional<uid_t> user = peer_user(descriptor);
  if (user && (*user == geteuid() || (access_.group && is_in_group(*user, *access_.group))))
    return std::nullopt;
  return (user ? "It belongs to the user " + std::to_string(*user) : "Its user is not known") +
         ". To admit other users, set group, keys or insecure=true.";
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/access_control.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <thread>
#include <utility>

#include "gst/base/guard.hpp"
#include "plugins/jitnet/link/listening_socket.hpp"
#include "plugins/jitnet/link/socket_ends.hpp"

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
constexpr Duration kRetry = 100ms;
// A flood of connections must not keep the lock from others.
constexpr int kMostAtOnce = 64;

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
      std::this_thread::sleep_for(kRetry);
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
    const auto door = std::ranges::find(doors, each->door_.get(), &pollfd::fd);
    if (std::exchange(each->door_is_stuck_, false) || (door != doors.end() && door->revents != 0))
      each->answer_door();
    if (each->door_is_stuck_ || !each->expected_.empty()) longest = kRetry;
  }
  for (int handled = 0; handled < kMostAtOnce; ++handled) {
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

}  // namespace jit::net

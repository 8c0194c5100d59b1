// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/subscription.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"

namespace jit::net {
namespace {

constexpr Duration kRetry = 200ms;
// A publisher that has turned us away is likely to do so again.
constexpr Duration kSlowRetry = 1s;
// Programs that are started together should not warn of one another.
constexpr Duration kPatience = 2s;

}  // namespace

Subscription::Subscription(GstElement* owner, const LinkPlace& place, Session::Listener& listener)
    : owner_(owner), listener_(listener), address_(Address::parse(place.uri)) {
  if (!place.key_file.empty()) {
    keys_ = read_secret_key(place.key_file);
    trusted_ = read_public_keys(place.trusted_keys);
  }
  if (address_.host.empty()) directory_ = Directory::open(place.directory, place.group);
}

void Subscription::pause() {
  GST_CAT_INFO_OBJECT(link_log(), owner_, "paused, giving the link up");
  const std::scoped_lock lock(mutex_);
  std::exchange(playing_, std::stop_source(std::nostopstate)).request_stop();
}

void Subscription::play() {
  const std::scoped_lock lock(mutex_);
  if (!playing_.stop_possible()) playing_ = {};
  changed_.notify_all();
  if (!thread_.joinable())
    thread_.start("link:control", [this](const std::stop_token& stop) { run(stop); });
}

void Subscription::stop() {
  give_up();
  thread_.join();
}

std::shared_ptr<Session> Subscription::session() const {
  const std::scoped_lock lock(mutex_);
  return session_;
}

void Subscription::tell(const Message& message) const {
  if (const auto current = session(); current && current->connected()) current->tell(message);
}

std::optional<Duration> Subscription::round_trip() const {
  const auto current = session();
  return current && current->connected() ? std::optional(current->round_trip()) : std::nullopt;
}

void Subscription::run(const std::stop_token& stop) try {
  const std::shared_ptr<Network> network = Network::get();
  waiting_since_ = RealClock::now();
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return playing_.stop_possible(); }) &&
         !stop.stop_requested()) {
    const std::stop_source playing = playing_;
    lock.unlock();
    const std::stop_callback link(stop, [&] { playing.request_stop(); });
    const std::optional<Bye> bye = attempt(network, playing.get_token());
    if (bye ? bye->final : !playing.stop_requested()) return;
    lock.lock();
    if (!bye) waiting_since_ = RealClock::now();
    const bool slow = RealClock::now() - waiting_since_ > 2 * kLongestSilence;
    if (bye) changed_.wait_for(lock, stop, slow ? kSlowRetry : kRetry, [] { return false; });
  }
} catch (const std::exception& error) {
  guarded(owner_, [&] { report({true, error.what()}, false); });
}

std::optional<Bye> Subscription::attempt(const std::shared_ptr<Network>& network,
                                         const std::stop_token& stop) {
  std::shared_ptr<Session> current;
  std::optional<Bye> bye;
  try {
    std::variant<Target, Bye> found = find(stop);
    if (auto* target = std::get_if<Target>(&found)) {
      GST_CAT_DEBUG_OBJECT(link_log(), owner_, "connecting to %s", target->endpoint.c_str());
      current = std::make_shared<Session>(network, std::move(*target), listener_);
    } else {
      bye = std::get<Bye>(found);
    }
  } catch (const OutOfDescriptors& error) {
    bye = {true, error.what()};
  } catch (const std::exception& error) {
    bye = {false, error.what()};
  }
  if (stop.stop_requested()) bye.reset();
  if (current) {
    std::unique_lock lock(mutex_);
    session_ = current;
    lock.unlock();
    bye = current->run(stop);
    if (!current->connected()) ++next_key_;
    if (bye && bye->final && listener_.relents()) bye->final = false;
    // What was on the link is gone, and a file with a hole must not pass for whole.
    if (bye && !listener_.is_live())
      bye = {true, "It is not live, and its link was lost before the end. " + bye->reason};
    lock.lock();
    session_.reset();
  }
  if (bye) report(*bye, current && current->connected());
  if (current) current->close();
  return bye;
}

std::variant<Target, Bye> Subscription::find(const std::stop_token& stop) {
  // With no directory to say which key the publisher has, they are tried in order.
  Entry entry{address_, "", trusted_.empty() ? "" : trusted_[next_key_ % trusted_.size()]};
  if (directory_) {
    // Without descriptors a look-up would find nothing, whatever is there.
    DescriptorClaim::require(2);
    std::string outage;
    const std::optional<Entry> found = directory_->look_up(address_.name, stop, &outage);
    if (!found) return Bye{false, outage.empty() ? "Nobody publishes it." : outage};
    entry = *found;
  }
  if (keys_ && std::ranges::count(trusted_, entry.key) == 0)
    return Bye{false, "It does not have a key that is trusted here."};
  const std::string& host = entry.address.host;
  std::string endpoint = "tcp://" + bracketed(host) + ":" + std::to_string(entry.address.port);
  if (host.empty())
    endpoint = std::string(kLocalScheme) + directory_->socket_path(address_.name).value_or("");
  return Target{endpoint, address_.name, keys_, entry.key};
}

void Subscription::report(const Bye& bye, bool was_connected) {
  const std::string uri = address_.uri();
  GST_CAT_INFO_OBJECT(link_log(), owner_, "no link: %s", bye.reason.c_str());
  if (was_connected) {
    post_lost(owner_, uri, bye.reason);
    waiting_since_ = RealClock::now();
  }
  if (bye.final) {
    GST_ELEMENT_ERROR(owner_, RESOURCE, OPEN_READ,
                      ("Cannot have %s. %s", uri.c_str(), bye.reason.c_str()), (nullptr));
  } else if (was_connected || (!warned_ && RealClock::now() - waiting_since_ > kPatience)) {
    warned_ = true;
    GST_ELEMENT_WARNING(owner_, RESOURCE, READ,
                        ("%s %s. %s", was_connected ? "Lost the publisher of" : "Waiting for",
                         uri.c_str(), bye.reason.c_str()),
                        ("It is tried again until it answers."));
  }
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/dialer.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"

namespace jit::net {
namespace {

constexpr Duration kRetry = 200ms;
// A publisher that has turned us away is likely to do so again.
constexpr Duration kSlowRetry = 1s;

}  // namespace

Route::Route(const LinkPlace& place) : address_(Address::parse(place.uri)) {
  if (!place.key_file.empty()) {
    keys_ = read_secret_key(place.key_file);
    trusted_ = read_public_keys(place.trusted_keys);
  }
  if (address_.host.empty()) directory_ = Directory::open(place.directory, place.group);
}

Entry Route::direct_entry(std::size_t misses) const {
  return {address_, "", trusted_.empty() ? "" : trusted_[misses % trusted_.size()]};
}

std::variant<Target, Bye> Route::target_of(const Entry& entry) const {
  if (keys_ && std::ranges::count(trusted_, entry.key) == 0)
    return Bye{false, "It does not have a key that is trusted here."};
  const auto [host, port, name] = entry.public_address();
  std::string endpoint = "tcp://" + bracketed(host) + ":" + std::to_string(port);
  if (host.empty())
    endpoint = std::string(kLocalScheme) + directory_->socket_path(name).value_or("");
  return Target{endpoint, name, keys_, entry.key};
}

void Dialer::pause() {
  GST_CAT_INFO_OBJECT(link_log(), owner_, "paused, giving the link up");
  const std::scoped_lock lock(mutex_);
  std::exchange(playing_, std::stop_source(std::nostopstate)).request_stop();
}

void Dialer::play() {
  const std::scoped_lock lock(mutex_);
  if (!playing_.stop_possible()) playing_ = {};
  changed_.notify_all();
  if (!thread_.joinable())
    thread_.start("link:control", [this](const std::stop_token& stop) { run(stop); });
}

void Dialer::stop() {
  give_up();
  thread_.join();
}

std::shared_ptr<Session> Dialer::session() const {
  const std::scoped_lock lock(mutex_);
  return session_;
}

void Dialer::tell(const Message& message) const {
  if (const auto current = session(); current && current->connected()) current->tell(message);
}

std::optional<Duration> Dialer::round_trip() const {
  const auto current = session();
  return current && current->connected() ? std::optional(current->round_trip()) : std::nullopt;
}

void Dialer::run(const std::stop_token& stop) try {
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
    const bool slow = waited() > 2 * kLongestSilence;
    if (bye) changed_.wait_for(lock, stop, slow ? kSlowRetry : kRetry, [] { return false; });
  }
} catch (const std::exception& error) {
  Bye bye{true, error.what()};
  guarded(owner_, [&] { report(bye, false); });
}

std::optional<Bye> Dialer::attempt(const std::shared_ptr<Network>& network,
                                   const std::stop_token& stop) {
  std::shared_ptr<Session> current;
  std::optional<Bye> bye;
  try {
    std::variant<Target, Bye> found = find(stop, misses_);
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
    if (!current->connected()) ++misses_;
    if (bye && bye->final && listener_.relents()) bye->final = false;
    // What was on the link is gone, and a file with a hole must not pass for whole.
    if (bye && !listener_.is_live())
      bye = {true, "It is not live, and its link was lost before the end. " + bye->reason};
    lock.lock();
    session_.reset();
  }
  const bool was_connected = current && current->connected();
  if (was_connected) waiting_since_ = RealClock::now();
  if (bye) {
    GST_CAT_INFO_OBJECT(link_log(), owner_, "no link: %s", bye->reason.c_str());
    report(*bye, was_connected);
  }
  if (current) current->close();
  return bye;
}

}  // namespace jit::net

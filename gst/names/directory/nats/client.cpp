// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/client.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <random>
#include <thread>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/time.hpp"

namespace jit::net::nats {
namespace {

// When a thread has been at one server for this long, another goes on to the next.
constexpr auto kStuckTime = kAnswerTime;
constexpr unsigned kMostThreads = 16;
// Long enough to pass over one silent server.
constexpr auto kPatience = kStuckTime + 1s;
constexpr auto kPause = 100ms;
constexpr auto kPartingTime = 500ms;

}  // namespace

// Connecting can block for any time, so it has a thread that nobody need wait for.
struct Client::Shared {
  explicit Shared(Url from) : url(std::move(from)), servers(url.servers) { shuffle(); }

  void shuffle() { std::ranges::shuffle(servers, std::minstd_rand(g_random_int())); }

  void dial(unsigned attempt) {
    guarded(nullptr, [&] { try_servers(attempt); });
    const std::scoped_lock lock(mutex);
    --threads;
    changed.notify_all();
  }

  // Tries each once, or until a later attempt takes over.
  void try_servers(unsigned attempt) {
    std::exception_ptr refused;
    std::string cause;
    std::unique_lock lock(mutex);
    for (std::size_t left = servers.size(); left > 0 && attempt == attempts && !bucket; --left) {
      // The one that we use goes last, for when it fails.
      const Server server = servers.front();
      std::ranges::rotate(servers, servers.begin() + 1);
      stuck_at = Clock::now() + kStuckTime;
      lock.unlock();
      std::shared_ptr<Bucket> made;
      std::vector<Server> peers;
      try {
        auto result = connect(url, server);
        if (auto* connection = std::get_if<ConnectionPtr>(&result)) {
          peers = peers_of(server, connection->get());
          made = std::make_shared<Bucket>(std::move(*connection), url.shown());
        } else {
          cause = std::get<std::string>(result);
        }
      } catch (const Outage& broken) {
        cause = broken.what();
      } catch (const std::exception&) {
        refused = std::current_exception();
      }
      GST_CAT_DEBUG(directory_log(), "%s %s", made ? "connected to" : "cannot connect to",
                    server.text().c_str());
      lock.lock();
      if (made && !bucket && !is_closed) adopt(std::move(made), server, peers);
    }
    if (attempt == attempts) {
      refusal = refused;
      outage = cause;
      stuck_at = {};
      ++results;
    }
  }

  void adopt(std::shared_ptr<Bucket> made, const Server& server, const std::vector<Server>& peers) {
    bucket = std::move(made);
    servers.clear();
    for (const std::vector<Server>& list : {url.servers, peers}) {
      for (const Server& each : list) {
        if (each.text() != server.text() &&
            std::ranges::count(servers, each.text(), &Server::text) == 0)
          servers.push_back(each);
      }
    }
    shuffle();
    servers.push_back(server);
  }

  const Url url;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::vector<Server> servers;
  std::shared_ptr<Bucket> bucket;
  // Of the last attempt.
  std::exception_ptr refusal;
  std::string outage;
  Clock::time_point stuck_at;  ///< In the past if no attempt is under way.
  unsigned attempts = 0;
  unsigned results = 0;
  unsigned threads = 0;
  bool is_closed = false;
};

Client::Client(Url url) : shown_(url.shown()), shared_(std::make_shared<Shared>(std::move(url))) {
  check_files(shared_->url);
}

Client::~Client() {
  std::shared_ptr<Bucket> last;
  std::unique_lock lock(shared_->mutex);
  ++shared_->attempts;
  shared_->is_closed = true;
  last = std::move(shared_->bucket);
  // The process may be about to exit, and take OpenSSL away from under a handshake. An attempt
  // that has already taken that long is at a silent server, and is not worth waiting for.
  shared_->changed.wait_until(lock, shared_->stuck_at - kStuckTime + kPartingTime,
                              [&] { return shared_->threads == 0; });
}

std::string Client::run(const std::function<void(const std::shared_ptr<Bucket>&)>& action,
                        const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (true) {
    std::string outage;
    const std::shared_ptr<Bucket> bucket = connection(deadline, stop, outage);
    if (!bucket) return outage;
    try {
      action(bucket);
      return "";
    } catch (const Outage& broken) {
      GST_CAT_DEBUG(directory_log(), "a request has failed: %s", broken.what());
      if (stop.stop_requested() || Clock::now() + kPause >= deadline) return broken.what();
    }
    std::this_thread::sleep_for(kPause);
  }
}

std::shared_ptr<Bucket> Client::connection(Clock::time_point deadline, const std::stop_token& stop,
                                           std::string& outage) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  if (shared.bucket && shared.bucket->is_connected()) return shared.bucket;
  shared.bucket.reset();
  const unsigned before = shared.results;
  while (!stop.stop_requested() && Clock::now() < deadline) {
    if (Clock::now() >= shared.stuck_at) {
      if (shared.threads >= kMostThreads) break;
      start_thread("directory:dial",
                   [own = shared_, attempt = ++shared.attempts] { own->dial(attempt); });
      shared.stuck_at = Clock::now() + kStuckTime;
      ++shared.threads;
    }
    const Clock::time_point until = std::min(deadline, shared.stuck_at);
    shared.changed.wait_until(lock, stop, until,
                              [&] { return shared.bucket || shared.results != before; });
    if (shared.bucket) return shared.bucket;
    if (shared.results == before) continue;
    if (shared.refusal) std::rethrow_exception(shared.refusal);
    outage = shared.outage;
    break;
  }
  if (outage.empty()) outage = "The directory " + shown_ + " is out of reach: no server answers.";
  return nullptr;
}

std::chrono::milliseconds retry_time() {
  constexpr std::chrono::milliseconds kShortest = 250ms;
  constexpr std::chrono::milliseconds kLongest = 1s;
  return std::chrono::milliseconds(g_random_int_range(kShortest.count(), kLongest.count()));
}

}  // namespace jit::net::nats

// SPDX-License-Identifier: LGPL-2.1-or-later

// What the name service's four calls cost, as MediaBroker's table I gives them for its LDAP server.

#include <glib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/directory/child.hpp"

#ifdef HAVE_NATS
#include "tests/directory/nats_server.hpp"
#endif

namespace jit::test {
namespace {

using net::Directory;
using net::Entry;

constexpr int kRounds = 500;
constexpr int kOtherStreams = 100;
// The slowest call, which is an update on its way to a watcher, over the store's own bare write.
constexpr double kMostBareWrites = 5;

struct Peer {
  const char* name;
  std::function<void()> action;
};

Entry camera(const std::string& name, int width = 1920) {
  return {{"127.0.0.1", 7000, name},
          "video/x-raw, format=(string)I420, width=(int)" + std::to_string(width) +
              ", height=(int)1080, framerate=(fraction)30/1",
          std::string(40, 'k')};
}

double time_us(const std::function<void()>& action) {
  const auto began = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began)
      .count();
}

// An update does not wait for a server, so it is timed until a watcher has heard it.
class Witness {
 public:
  // A new watch also tells of all other streams, and perhaps after the first update.
  Witness(Directory& directory, const std::string& name)
      : watch_(directory.watch([this, name](Directory::Change, const Entry& entry) {
          if (entry.address.name != name) return;
          const std::scoped_lock lock(mutex_);
          last_ = entry;
          changed_.notify_one();
        })) {}

  void await(const Entry& entry) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, std::chrono::minutes(1), [&] { return last_ == entry; }))
      throw std::runtime_error("the watcher heard nothing");
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Entry last_;
  std::unique_ptr<Directory::Watch> watch_;
};

void print_row(const char* name, std::vector<double> times, double bare_us) {
  std::ranges::sort(times);
  g_print("  %-28s %8.1f %8.1f %8.2f\n", name, median(times), times.at(times.size() * 99 / 100),
          median(times) / bare_us);
}

// The first peer is the one that ratios refer to.
bool compare(const char* title, const std::string& where, const std::vector<Peer>& peers) {
  const std::shared_ptr<Directory> publisher = Directory::open(where);
  const std::shared_ptr<Directory> reader = Directory::open(where);
  std::vector<std::unique_ptr<Directory::Registration>> others(kOtherStreams);
  for (int i = 0; i < kOtherStreams; ++i) others[i] = publisher->add(camera(std::to_string(i)), {});

  constexpr std::array kCalls{"register", "look up", "remove", "update, to a watcher"};
  std::array<std::vector<double>, kCalls.size()> ours;
  std::vector<std::vector<double>> theirs(peers.size());
  for (int round = 0; round < kRounds; ++round) {
    const Entry entry = camera("door " + std::to_string(round));
    std::unique_ptr<Directory::Registration> held;
    ours[0].push_back(time_us([&] { held = publisher->add(entry, {}); }));
    ours[1].push_back(time_us([&] {
      if (reader->look_up(entry.address.name) != entry) throw std::runtime_error("not listed");
    }));
    ours[2].push_back(time_us([&] { held.reset(); }));
    for (std::size_t i = 0; i < peers.size(); ++i) theirs[i].push_back(time_us(peers[i].action));
  }
  Witness witness(*reader, "0");
  for (int round = 0; round < kRounds; ++round) {
    const Entry entry = camera("0", round + 1);
    ours[3].push_back(time_us([&] {
      others[0]->update(entry);
      witness.await(entry);
    }));
  }

  g_print("\n%s with %d other streams: microseconds a call, over %d rounds\n", title, kOtherStreams,
          kRounds);
  g_print("  %-28s %8s %8s %8s\n", "", "median", "99 %", "ratio");
  const double bare = median(theirs.front());
  for (std::size_t i = 0; i < peers.size(); ++i) print_row(peers[i].name, theirs[i], bare);
  double slowest = 0;
  for (std::size_t i = 0; i < kCalls.size(); ++i) {
    print_row(kCalls.at(i), ours.at(i), bare);
    slowest = std::max(slowest, median(ours.at(i)));
  }
  return at_most("slowest call over a bare write", slowest / bare, kMostBareWrites);
}

bool compare_folder(const std::string& text) {
  const Scratch scratch;
  const auto replace = [&] {
    write_file(scratch / "draft", text);
    std::filesystem::rename(scratch / "draft", scratch / "file");
  };
  return compare("A folder", scratch / "streams",
                 {{"bare file write and rename", replace},
                  {"bare file read", [&] { read_file(scratch / "file"); }}});
}

#ifdef HAVE_NATS
bool compare_nats(const char* title, const std::string& url, const std::string& text) {
  // This makes the bucket.
  const auto first = Directory::open(url)->add(camera("first"), {});
  const NatsAdmin client(url);
  const NatsAdmin responder(url);
  natsSubscription* echo = nullptr;
  require(natsConnection_Subscribe(
      &echo, responder.connection(), "echo",
      [](natsConnection* connection, natsSubscription*, natsMsg* request, void*) {
        natsConnection_Publish(connection, natsMsg_GetReply(request), nullptr, 0);
        natsMsg_Destroy(request);
      },
      nullptr));
  const std::unique_ptr<natsSubscription, Releaser<natsSubscription_Destroy>> owned(echo);
  require(natsConnection_Flush(responder.connection()));

  const auto put = [&] {
    require(js_Publish(nullptr, client.jetstream(), "$KV.gst-jit.bare", text.data(),
                       static_cast<int>(text.size()), nullptr, nullptr));
  };
  const auto request = [&] {
    natsMsg* answer = nullptr;
    require(
        natsConnection_RequestString(&answer, client.connection(), "echo", text.c_str(), 60'000));
    natsMsg_Destroy(answer);
  };
  return compare(title, url, {{"bare key-value put", put}, {"bare NATS request", request}});
}
#endif

}  // namespace

bool compare_directory() {
  const std::string text = net::encode_entry(camera("door"));
  bool holds = compare_folder(text);
#ifdef HAVE_NATS
  holds &= compare_nats("One NATS server", NatsServer().url(), text);
  holds &= compare_nats("A NATS cluster of three", NatsCluster().at(0).url(), text);
#endif
  return holds;
}

}  // namespace jit::test

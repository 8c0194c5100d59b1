// SPDX-License-Identifier: LGPL-2.1-or-later

// What it costs to move items over links, beside plain TCP, and to set a link up.

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <semaphore>

#include "gst/base/clock.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/tcp_path.hpp"
#include "tests/support/links.hpp"

namespace jit::test {
namespace {

constexpr std::array<std::size_t, 5> kSizes{1, 1000, 10'000, 100'000, 1'000'000};
constexpr std::size_t kLarge = 100'000;
constexpr int kWarmUpItems = 5;
constexpr int kItems = 21;
constexpr Duration kWarmUp = 1s;
constexpr Duration kFlood = 3s;

double ms_since(Time time) { return 1000 * to_seconds(now() - time); }

// One item at a time, with the path idle in between.
struct Stopwatch {
  void stop() {
    times.push_back(ms_since(started));
    done.release();
  }
  double median_ms(const std::function<void()>& send) {
    for (int i = 0; i < kWarmUpItems + kItems; ++i) {
      spend(20);
      send();
      if (!done.try_acquire_for(10s)) throw std::runtime_error("An item has not arrived.");
    }
    return median({times.begin() + kWarmUpItems, times.end()});
  }

  std::atomic<Time> started;
  std::vector<double> times;
  std::counting_semaphore<> done{0};
};

// Items as fast as they go, counted from one arrival to another.
struct Tally {
  void count() {
    const Time time = now();
    if (!first) first = time;
    if (time < *first + kWarmUp || over) return;
    if (items++ == 0) from = time;
    until = time;
    over = until - from >= kFlood;
  }
  [[nodiscard]] double per_second() const { return (items - 1) / to_seconds(until - from); }

  std::optional<Time> first;
  Time from;
  Time until;
  double items = 0;
  std::atomic<bool> over = false;
};

// A publisher, a relay for each further hop, and a subscriber.
struct LinkPath {
  LinkPath(const std::vector<Hop>& hops, const std::string& source,
           const std::function<void()>& arrived) {
    std::string input = source;
    for (const Hop& hop : hops) {
      const std::string uri = " uri=jit://" + hop.address + ":5555/items";
      Pipeline& each =
          pipelines.emplace_back(input.append(" ! brokersink insecure=true").append(uri));
      hop.from->run([&] { each.play_until(0); });
      input = "brokersrc" + uri;
    }
    Pipeline& last = pipelines.emplace_back(input + " ! fakesink name=sink async=false");
    last.on_buffer("sink", [arrived](GstBuffer*) { arrived(); });
    hops.back().to->run([&] { last.play_until(0); });
    for (Pipeline& each : pipelines)
      await_posted(each, "jit-peer-connected",
                   &each == &pipelines.front() || &each == &last ? 1 : 2);
  }

  std::list<Pipeline> pipelines;
};

std::string flood(std::size_t bytes) {
  return "fakesrc sizetype=fixed filltype=zero format=time sizemax=" + std::to_string(bytes) +
         " ! application/x-items";
}

struct Cost {
  double ms;
  double per_second;
};

Cost over_tcp(const std::vector<Hop>& hops, std::size_t bytes) {
  Stopwatch watch;
  Tally tally;
  TcpPath idle(hops, bytes, [&] { watch.stop(); });
  const double ms = watch.median_ms([&] {
    watch.started = now();
    idle.send();
  });
  TcpPath busy(hops, bytes, [&] { tally.count(); });
  while (!tally.over) busy.send();
  return {ms, tally.per_second()};
}

Cost over_links(const std::vector<Hop>& hops, std::size_t bytes) {
  Stopwatch watch;
  Tally tally;
  double ms = 0;
  {
    LinkPath idle(hops,
                  "appsrc name=source is-live=true format=time do-timestamp=true "
                  "caps=application/x-items ! identity name=start",
                  [&] { watch.stop(); });
    Pipeline& first = idle.pipelines.front();
    first.on_buffer("start", [&](GstBuffer*) { watch.started = now(); });
    ms = watch.median_ms([&] {
      const BufferPtr item(gst_buffer_new_allocate(nullptr, bytes, nullptr));
      gst_buffer_memset(item.get(), 0, 'x', bytes);
      GstFlowReturn flow{};
      g_signal_emit_by_name(first.element("source").get(), "push-buffer", item.get(), &flow);
    });
  }
  const LinkPath busy(hops, flood(bytes), [&] { tally.count(); });
  while (!tally.over) spend(20);
  return {ms, tally.per_second()};
}

// Returns the worst ratio to TCP's throughput among the large items.
double compare(const char* title, const std::vector<Hop>& hops) {
  g_print("\n%s\n  %8s %10s %10s %6s %12s %12s %6s\n", title, "bytes", "link ms", "TCP ms", "ratio",
          "link items/s", "TCP items/s", "ratio");
  double worst = 1e9;
  for (const std::size_t bytes : kSizes) {
    const Cost ours = over_links(hops, bytes);
    const Cost tcp = over_tcp(hops, bytes);
    const Cost ratio{ours.ms / tcp.ms, ours.per_second / tcp.per_second};
    g_print("  %8zu %10.2f %10.2f %6.2f %12.1f %12.1f %6.2f\n", bytes, ours.ms, tcp.ms, ratio.ms,
            ours.per_second, tcp.per_second, ratio.per_second);
    if (bytes >= kLarge) worst = std::min(worst, ratio.per_second);
  }
  return worst;
}

// tcpserversink has no backpressure, so the source waits for the subscriber here.
double over_gdp(const Host& host, std::size_t bytes) {
  constexpr int kAhead = 4;
  std::counting_semaphore<> room(kAhead);
  Tally tally;
  Pipeline sender(flood(bytes) +
                  " ! identity name=wait ! gdppay ! tcpserversink sync=false async=false "
                  "host=127.0.0.1 port=5556 name=sink");
  Pipeline receiver(
      "tcpclientsrc host=127.0.0.1 port=5556 blocksize=1048576 ! gdpdepay ! fakesink name=sink "
      "async=false");
  sender.on_buffer("wait", [&, sink = sender.element("sink").get()](GstBuffer*) {
    while (!tally.over &&
           (property_or(sink, "num-handles", G_TYPE_UINT, 0U) == 0 || !room.try_acquire_for(10ms)))
      spend(1);
  });
  receiver.on_buffer("sink", [&](GstBuffer*) {
    tally.count();
    room.release();
  });
  host.run([&] {
    sender.play_until(0);
    receiver.play_until(0);
  });
  while (!tally.over) spend(20);
  sender.set_state(GST_STATE_NULL);
  return tally.per_second();
}

void time_set_up(const Host& host) {
  std::array<std::vector<double>, 5> times;
  for (int round = 0; round < kItems; ++round) {
    Pipeline publisher("appsrc is-live=true ! brokersink uri=jit://127.0.0.1:5555/items");
    Pipeline subscriber("brokersrc uri=jit://127.0.0.1:5555/items ! fakesink async=false");
    auto* column = times.begin();
    const auto time = [&](const std::function<void()>& action) {
      const Time began = now();
      action();
      (column++)->push_back(ms_since(began));
    };
    host.run([&] {
      time([&] { publisher.set_state(GST_STATE_PLAYING); });
      time([&] {
        subscriber.set_state(GST_STATE_PLAYING);
        await_posted(publisher, "jit-peer-connected");
      });
      time([&] { subscriber.set_state(GST_STATE_NULL); });
      time([&] { publisher.set_state(GST_STATE_NULL); });
      time([&] { TcpPath({{&host, &host, "127.0.0.1"}}, 1, {}); });
    });
  }
  g_print(
      "\nMilliseconds to publish %.2f, subscribe %.2f, unsubscribe %.2f and withdraw %.2f; to open "
      "and "
      "close a TCP connection with its thread %.2f\n",
      median(times[0]), median(times[1]), median(times[2]), median(times[3]), median(times[4]));
}

}  // namespace

bool compare_transport() {
  const std::array<Host, 3> hosts;
  const auto& [a, b, c] = hosts;
  a.connect(b, "10.0.0", "100mbit");
  b.connect(c, "10.0.1", "100mbit");
  const double worst = compare("Three hosts at 100 Mbit/s, with a relay in the middle",
                               {{&a, &b, "10.0.0.1"}, {&b, &c, "10.0.1.1"}});
  bool holds = at_least("throughput over TCP's, from 100 kB", worst, 0.95);

  const std::vector<Hop> loopback{{&a, &a, "127.0.0.1"}};
  compare("One host, on loopback", loopback);
  const double ours = over_links(loopback, kSizes.back()).per_second;
  const double stock = over_gdp(a, kSizes.back());
  g_print("  1 MB frames a second: %.0f over a link, %.0f through gdppay ! tcpserversink\n", ours,
          stock);
  holds &= at_least("their ratio", ours / stock, 1.5);
  time_set_up(a);
  return holds;
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// What a subscriber on the publisher's host spends on a frame, by the frame's size.

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "tests/benchmarks/bench.hpp"
#include "tests/directory/child.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr double kWarmUp = 1;
constexpr double kSeconds = 3;
constexpr int kRounds = 3;
constexpr std::array kSizes{"width=640,height=480", "width=1920,height=1080",
                            "width=3840,height=2160"};

// The publisher is another process, which is ready once `socket` exists.
double microseconds_a_frame(const std::string& publisher, const std::string& subscriber,
                            const std::string& socket) {
  std::vector<std::string> words{"gst-launch-1.0", "--quiet"};
  std::istringstream text(publisher);
  for (std::string word; text >> word;) words.push_back(word);
  Child child(words);
  eventually([&] { return std::filesystem::exists(socket); });
  Pipeline pipeline(subscriber + " ! fakesink name=sink sync=false");
  pipeline.meter("sink");
  pipeline.play_until(kWarmUp);
  const double before = cpu_seconds();
  const std::size_t frames = pipeline.shown().size();
  pipeline.play_until(kWarmUp + kSeconds);
  const double spent = cpu_seconds() - before;
  const auto count = static_cast<double>(pipeline.shown().size() - frames);
  pipeline.set_state(GST_STATE_NULL);
  // A shmsink that is killed leaves its memory behind.
  child.signal(SIGINT);
  child.wait();
  return 1e6 * spent / count;
}

double median_of_rounds(const std::function<double(const Scratch&)>& measure) {
  std::vector<double> costs;
  costs.reserve(kRounds);
  for (int round = 0; round < kRounds; ++round) costs.push_back(measure(Scratch()));
  return median(costs);
}

}  // namespace

bool compare_sharing() {
  g_print("\nA subscriber on the same host: microseconds of CPU for a frame of I420 at 30 fps\n");
  g_print("  %-24s %10s %10s\n", "", "brokersrc", "shmsrc");
  std::vector<double> ours;
  for (const char* size : kSizes) {
    const std::string caps = std::string("video/x-raw,format=I420,framerate=30/1,") + size;
    const std::string camera = "videotestsrc is-live=true pattern=black ! " + caps;
    ours.push_back(median_of_rounds([&](const Scratch& folder) {
      const std::string link = " uri=jit:///camera directory=" + folder / "streams";
      return microseconds_a_frame(camera + " ! jitsrc ! brokersink" + link, "brokersrc" + link,
                                  folder / "streams");
    }));
    const double stock = median_of_rounds([&](const Scratch& folder) {
      const std::string path = " socket-path=" + folder / "socket";
      return microseconds_a_frame(
          camera + " ! shmsink shm-size=100000000 wait-for-connection=false sync=false" + path,
          "shmsrc is-live=true do-timestamp=true" + path + " ! " + caps, folder / "socket");
    });
    g_print("  %-24s %10.0f %10.0f\n", size, ours.back(), stock);
  }
  return at_most("CPU at 4K over that at VGA", ours.back() / ours.front(), 1.25);
}

}  // namespace jit::test

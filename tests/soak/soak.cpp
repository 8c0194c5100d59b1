// SPDX-License-Identifier: LGPL-2.1-or-later

// Starts the site and the hub, and makes trouble for them from outside.

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "gst/names/keys.hpp"
#include "tests/soak/cable.hpp"
#include "tests/soak/residents.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr int kUsualMinutes = 20;
// Any less has no early part to compare with.
constexpr int kLeastMinutes = 2;
constexpr int kMostMinutes = 100'000;

std::unique_ptr<Child> launch(const std::string& description) {
  std::vector<std::string> words{"gst-launch-1.0", "--quiet", "--no-fault"};
  std::istringstream text(description);
  for (std::string word; text >> word;) words.push_back(word);
  return std::make_unique<Child>(words);
}

class Troublemaker {
 public:
  Troublemaker(const Plan& plan, Cable& cable, NatsServer& nats)
      : plan_(plan), cable_(cable), nats_(nats) {}

  void play(int round) {
    const auto at = [&](Duration into) { std::this_thread::sleep_until(plan_.at(round, into)); };
    const std::string room = std::to_string(round % kRooms);
    const auto subscribe = [&](const std::string& link) {
      return launch("brokersrc" + link + "! " + passing_consumer(visitors_++));
    };
    at(1s);
    auto killed_near = subscribe(plan_.local("near-" + room));
    auto killed_far = subscribe(plan_.remote(plan_.site, "far-" + room));
    const auto frozen = subscribe(plan_.local("near-" + room));
    const std::string hoarder = "brokersrc" + plan_.local("large") + "! appsink sync=false";
    auto killed_hoarder = launch(hoarder);
    const auto frozen_hoarder = launch(hoarder);
    at(3s);
    // For longer than either end waits.
    cable_.set(Cable::State::kMute);
    at(5s);
    killed_near.reset();
    killed_far.reset();
    frozen->signal(SIGSTOP);
    killed_hoarder.reset();
    frozen_hoarder->signal(SIGSTOP);
    mortal_.reset();
    at(7s);
    mortal_ = publish();
    at(10s);
    cable_.set(Cable::State::kWhole);
    at(15s);
    cable_.set(Cable::State::kBroken);
    nats_.kill();
    at(16s);
    cable_.set(Cable::State::kWhole);
    at(17s);
    if (round % 2 == 0) nats_.erase_store();
    nats_.start();
  }

 private:
  [[nodiscard]] std::unique_ptr<Child> publish() const {
    return launch(large_camera() + " ! jitsrc ! brokersink" + plan_.local("mortal") +
                  "jitserve element=identity" + plan_.service());
  }

  const Plan& plan_;
  Cable& cable_;
  NatsServer& nats_;
  std::unique_ptr<Child> mortal_ = publish();
  int visitors_ = 0;
};

std::vector<std::string> to_words(const char* role, const Plan& plan) {
  return {std::filesystem::read_symlink("/proc/self/exe"),
          role,
          std::to_string(plan.rounds),
          std::to_string(plan.start.time_since_epoch().count()),
          plan.folder,
          plan.nats,
          plan.site,
          plan.cable};
}

Plan from_words(const std::vector<std::string>& words) {
  using Clock = std::chrono::steady_clock;
  return {std::stoi(words.at(1)),
          Clock::time_point(Clock::duration(std::stoll(words.at(2)))),
          words.at(3),
          words.at(4),
          words.at(5),
          words.at(6)};
}

void relay_round(const char* role, Child& resident) {
  while (const std::optional<std::string> line = resident.read_line()) {
    g_print("%-4s %s\n", role, line->c_str());
    if (line->starts_with(kRoundMark)) return;
  }
  throw std::runtime_error(std::string("the ") + role + " has ended with status " +
                           std::to_string(resident.wait()));
}

bool relay_claims(const char* role, Child& resident) {
  g_print("\nThe %s\n%s", role, resident.read_all().c_str());
  const int status = resident.wait();
  if (status < 0) g_print("  SHORT it has died of signal %d\n", -status);
  return status == 0;
}

double children_cpu_seconds() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec);
}

bool supervise(int minutes) {
  // GLib and the C library keep freed blocks for each thread, which would count as in use.
  g_setenv("G_SLICE", "always-malloc", TRUE);
  g_setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", TRUE);
  g_setenv("G_DEBUG", "fatal-warnings", TRUE);
  const Scratch folder;
  // Any other program may rewrite the user's registry without our plugins.
  g_setenv("GST_REGISTRY", (folder / "registry.bin").c_str(), TRUE);
  g_setenv("GST_REGISTRY_UPDATE", "no", TRUE);
  if (Child({"gst-inspect-1.0", "--exists", "--atleast-version=0.0", "brokersrc"}).wait() != 0)
    throw std::runtime_error("the plugins are not found");
  const Port port;
  NatsServer nats;
  Cable cable(port);
  const Plan plan{static_cast<int>(minutes * 1min / kRound),
                  std::chrono::steady_clock::now() + 3s,
                  folder.path(),
                  nats.url(),
                  port.address(),
                  cable.address()};
  net::make_key_files(plan.key_file());
  g_print("%d cameras for %d minutes, in %d rounds\n", 4 * kRooms, minutes, plan.rounds);

  Child site(to_words("site", plan));
  Child hub(to_words("hub", plan));
  Troublemaker trouble(plan, cable, nats);
  for (int round = 0; round < plan.rounds; ++round) {
    trouble.play(round);
    relay_round("site", site);
    relay_round("hub", hub);
  }
  bool holds = relay_claims("site", site);
  holds &= relay_claims("hub", hub);
  g_print("\nAll processes together took %.2f of a processor. The soak has %s.\n",
          (cpu_seconds() + children_cpu_seconds()) / (60.0 * minutes), holds ? "passed" : "FAILED");
  return holds;
}

int run(const std::vector<std::string>& words) {
  if (words.size() > 1 && words[0] == "site") return run_site(from_words(words)) ? 0 : 1;
  if (words.size() > 1 && words[0] == "hub") return run_hub(from_words(words)) ? 0 : 1;
  gint64 minutes = kUsualMinutes;
  if (words.size() > 1 ||
      (words.size() == 1 && !g_ascii_string_to_signed(words[0].c_str(), 10, kLeastMinutes,
                                                      kMostMinutes, &minutes, nullptr))) {
    g_printerr("usage: ./dev soak [MINUTES], a whole number from %d to %d\n", kLeastMinutes,
               kMostMinutes);
    return 2;
  }
  return supervise(static_cast<int>(minutes)) ? 0 : 1;
}

}  // namespace
}  // namespace jit::test

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  return jit::test::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  g_printerr("soak: %s\n", error.what());
  return 1;
}

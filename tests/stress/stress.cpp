// SPDX-License-Identifier: LGPL-2.1-or-later

// stress [ROUNDS [FIRST_SEED [PATIENCE_SECONDS]]]
//
// Each round builds random pipelines of all the elements, abuses them, and then requires that they
// start afresh, deliver data and end. A seed repeats the pipelines and the actions, but not the
// timing of the threads, so a fault may take several runs of its seed to show again.

#include <gst/gst.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <iostream>
#include <list>
#include <map>
#include <span>
#include <thread>

#include "gst/base/probe.hpp"
#include "tests/stress/actions.hpp"
#include "tests/stress/encoder.hpp"
#include "tests/stress/supervisor.hpp"

namespace jit::stress {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kQuickRounds = 100;
// Longer than any time-out of the elements.
constexpr std::uint64_t kPatienceSeconds = 90;
constexpr int kActions = 12;
constexpr unsigned kFramesOfProof = 3;
constexpr int kSuspiciousWaits = 2000;
constexpr int kWaitsForPlaying = 20;

void abuse(Scene& scene, Dice& dice) {
  for (unsigned left = dice.below(6); left > 0; --left) meddle(scene, dice.fork());
  if (dice.one_in(3)) act(scene, dice.fork());
  for (const ElementPtr& pipeline : scene.pipelines()) set_state(pipeline.get(), GST_STATE_PLAYING);

  const std::jthread meddler([&scene, own = dice.fork()]() mutable {
    for (int i = 0; i < kActions; ++i) {
      std::this_thread::sleep_for(own.pick({0us, 1000us, 6000us}));
      meddle(scene, own.fork());
    }
  });
  for (int i = 0; i < kActions; ++i) {
    scene.wait(dice.pick({0us, 200us, 2000us, 8000us}));
    act(scene, dice.fork());
  }
}

bool plays(const ElementPtr& element) {
  GstState state{};
  return gst_element_get_state(element.get(), &state, nullptr, 0) == GST_STATE_CHANGE_SUCCESS &&
         state == GST_STATE_PLAYING;
}

void note_states(const Scene& scene) {
  for (const ElementPtr& element : scene.named("")) {
    if (!plays(element)) note("  " + name_of(element.get()) + " does not play");
  }
  for (const ElementPtr& element : scene.ours()) {
    const StructurePtr stats(
        property_or<GstStructure*>(element.get(), "stats", GST_TYPE_STRUCTURE, nullptr));
    note("  " + name_of(element.get()) + ": " +
         StringPtr(gst_structure_to_string(stats.get())).get());
  }
}

// False if an error comes first.
bool await(Scene& scene, unsigned errors, const std::string& what,
           const std::function<bool()>& done) {
  note("await " + what);
  for (int waits = 0; !done() && scene.errors() == errors; ++waits) {
    if (waits == kSuspiciousWaits) note_states(scene);
    scene.wait(1ms);
  }
  return scene.errors() == errors;
}

// Sets all playing. False if an error comes before every sink has had frames.
bool deliver(Scene& scene, unsigned errors) {
  std::map<std::string, std::shared_ptr<std::atomic<unsigned>>> counts;
  std::list<Probe> counters;
  for (const ElementPtr& sink : scene.named(kScreen)) {
    const auto count = counts[name_of(sink.get())] = std::make_shared<std::atomic<unsigned>>();
    counters.emplace_back(pad_of(sink.get(), "sink").get(), kProbeData,
                          [count](GstPad*, const GstPadProbeInfo*) {
                            ++*count;
                            return GST_PAD_PROBE_OK;
                          });
  }
  for (const ElementPtr& pipeline : scene.pipelines()) set_state(pipeline.get(), GST_STATE_PLAYING);
  return std::ranges::all_of(counts, [&](const auto& each) {
    return await(scene, errors, "frames at " + each.first,
                 [&] { return *each.second >= kFramesOfProof; });
  });
}

// Unless the abuse has ended in an error, a flushing seek must bring the data back without a stop.
void recover(Scene& scene) {
  const Elements pipelines = scene.pipelines();
  if (pipelines.size() > 1 || scene.errors() > 0) return;
  calm(scene);
  set_state(pipelines.front().get(), GST_STATE_PLAYING);
  // A bin that has gained a live source or lost a sink while it prerolled may never get there.
  const auto all_play = [&] {
    return plays(pipelines.front()) && std::ranges::all_of(scene.named(""), plays);
  };
  for (int waits = 0; !all_play(); ++waits) {
    if (waits == kWaitsForPlaying) return;
    scene.wait(2ms);
  }
  note("seek to the start");
  gst_element_seek(pipelines.front().get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                   GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, -1);
  deliver(scene, 0);
}

void restart(Scene& scene, Dice& dice) {
  const Elements pipelines = scene.pipelines();
  for (const ElementPtr& pipeline : pipelines)
    set_state(pipeline.get(), dice.pick({GST_STATE_NULL, GST_STATE_READY}));
  calm(scene);
  const unsigned errors = scene.errors();
  unsigned ends = scene.ends();
  if (!deliver(scene, errors)) fail("an error after a clean restart");
  // Subscribers get their publisher's end, but may have sources of their own too.
  for (const ElementPtr& pipeline : pipelines) {
    gst_element_send_event(pipeline.get(), gst_event_new_eos());
    ++ends;
    if (!await(scene, errors, "the end of " + name_of(pipeline.get()),
               [&] { return scene.ends() >= ends; }))
      fail("an error at the end");
  }
}

void play_round(std::uint64_t seed) {
  Dice dice(seed);
  Scene scene(dice.fork());
  abuse(scene, dice);
  recover(scene);
  restart(scene, dice);
  note("dispose");
}

void begin() {
  gst_init(nullptr, nullptr);
  g_log_set_default_handler(
      [](const gchar* domain, GLogLevelFlags level, const gchar* text, gpointer) {
        if ((level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING)) != 0)
          fail(text);
        g_log_default_handler(domain, level, text, nullptr);
      },
      nullptr);
  register_encoder();
}

int run(std::span<char*> arguments) {
  std::array<guint64, 3> numbers{kQuickRounds, 1, kPatienceSeconds};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (i < numbers.size() &&
        g_ascii_string_to_unsigned(arguments[i], 10, 1, G_MAXUINT32, &numbers.at(i), nullptr))
      continue;
    std::cerr << "usage: stress [ROUNDS [FIRST_SEED [PATIENCE_SECONDS]]]\n";
    return EXIT_FAILURE;
  }
  const StringPtr folder(g_dir_make_tmp("jit-stress-XXXXXX", nullptr));
  if (!folder) g_error("cannot make a folder for the streams");
  g_setenv("XDG_RUNTIME_DIR", folder.get(), TRUE);
  g_setenv("GST_JIT_DIRECTORY", folder.get(), TRUE);
  const auto [rounds, first_seed, patience] = numbers;
  const bool passed = supervise(
      {first_seed, rounds, std::chrono::seconds(patience), begin, play_round, gst_deinit});
  std::filesystem::remove_all(folder.get());
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace jit::stress

int main(int argc, char** argv) { return jit::stress::run(std::span(argv, argc).subspan(1)); }

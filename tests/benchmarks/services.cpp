// SPDX-License-Identifier: LGPL-2.1-or-later

// One model for many cameras. The models sleep, as they do while an accelerator works.

#include <gst/jit/jit.h>

#include <condition_variable>
#include <list>
#include <map>
#include <thread>
#include <utility>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/hosts.hpp"
#include "tests/support/links.hpp"

namespace jit::test {
namespace {

constexpr int kCameras = 8;
constexpr double kBatchMs = 30;
constexpr double kFrameMs = 2;
constexpr double kSettled = 3;
constexpr double kEnd = 9;
// One period of a camera, as the manuals of batching elements advise.
constexpr Duration kBatchTimeout = 33ms;

struct Outcome {
  double fps = 0;
  double mean_ms = 0;
  double staleness_ms = 0;
};

// Real cameras are not in step, so each has a slightly different rate.
std::string cameras(int count, const std::function<std::string(const std::string&)>& way) {
  std::string text;
  for (int each = 0; each < count; ++each) {
    const std::string id = std::to_string(each);
    text += " videotestsrc is-live=true ! video/x-raw,format=I420,width=64,height=48,framerate=" +
            std::to_string(3000 - 7 * each) + "/100 ! valve name=lens" + id + " ! " + way(id) +
            " ! fakesink async=false name=sink" + id;
  }
  return text;
}

// Of the cameras from `first` on. Any before it are silent.
Outcome play(Pipeline& pipeline, int first, int count) {
  for (int each = 0; each < count; ++each) {
    const std::string id = std::to_string(each);
    g_object_set(pipeline.element("lens" + id).get(), "drop", each < first, nullptr);
    if (each >= first) pipeline.meter("sink" + id);
  }
  pipeline.play_until(kEnd);
  const Figures all = pipeline.figures(kSettled, kEnd);
  return {static_cast<double>(all.count) / (kEnd - kSettled), all.mean_ms, all.staleness_ms};
}

Outcome served(guint max, int silent) {
  Pipeline pipeline("jitserve name=server service=people" +
                    cameras(kCameras, [](auto&) { return "jitsrc ! jitcall service=people"; }));
  const std::unique_ptr<GstJitService, Releaser<g_object_unref>> service(gst_jit_service_new(
      pipeline.element("server").get(), CapsPtr(gst_caps_new_any()).get(), nullptr));
  const std::jthread model([&] {
    while (GList* batch = gst_jit_service_pull(service.get(), max, GST_CLOCK_TIME_NONE)) {
      spend(kBatchMs + kFrameMs * g_list_length(batch));
      g_list_free_full(batch, g_object_unref);
    }
  });
  const Outcome outcome = play(pipeline, silent, kCameras);
  pipeline.set_state(GST_STATE_NULL);
  return outcome;
}

// Each camera has a slot for its newest frame. The model starts when all slots are full, or when
// the time-out has passed since it was free and had a frame.
Outcome fixed_batch(int silent) {
  Pipeline pipeline(cameras(kCameras, [](const std::string& id) {
    return "fakesink async=false name=in" + id + " appsrc is-live=true format=time name=out" + id;
  }));
  std::mutex mutex;
  std::condition_variable_any changed;
  std::map<int, BufferPtr> slots;
  for (int each = 0; each < kCameras; ++each) {
    pipeline.on_buffer("in" + std::to_string(each), [&, each](GstBuffer* frame) {
      const std::scoped_lock lock(mutex);
      slots[each].reset(gst_buffer_ref(frame));
      changed.notify_all();
    });
  }
  const std::jthread model([&](const std::stop_token& stop) {
    for (std::unique_lock lock(mutex); changed.wait(lock, stop, [&] { return !slots.empty(); });
         lock.lock()) {
      changed.wait_for(lock, stop, kBatchTimeout, [&] { return slots.size() == kCameras; });
      const std::map<int, BufferPtr> batch = std::exchange(slots, {});
      lock.unlock();
      spend(kBatchMs + kFrameMs * static_cast<double>(batch.size()));
      for (const auto& [each, frame] : batch) {
        GstFlowReturn flow = GST_FLOW_OK;
        g_signal_emit_by_name(pipeline.element("out" + std::to_string(each)).get(), "push-buffer",
                              frame.get(), &flow);
      }
    }
  });
  const Outcome outcome = play(pipeline, silent, kCameras);
  pipeline.set_state(GST_STATE_NULL);
  return outcome;
}

void print(const std::string& what, const Outcome& outcome) {
  g_print("  %-44s %8.1f %8.1f %10.1f\n", what.c_str(), outcome.fps, outcome.mean_ms,
          outcome.staleness_ms);
}

void print_heading(const char* first) {
  g_print("  %-44s %8s %8s %10s\n", first, "fps", "mean ms", "staleness");
}

// The callers are on a host that has a cable to each server's.
Outcome farm_of(int servers, int count, double cost_ms) {
  const OwnDirectory scratch;
  const std::string directory = " directory=" + (scratch.path / "farm").string();
  const Host hub;
  std::list<Host> hosts;
  std::list<Pipeline> models;
  for (int each = 0; each < servers; ++each) {
    const std::string subnet = "10.0." + std::to_string(each);
    hub.connect(hosts.emplace_back(), subnet, "1gbit");
    Pipeline& model =
        models.emplace_back("pipeline.( jitserve insecure=true service=jit://" + subnet +
                            ".2:7000/people" + directory + " element=\"identity name=model\" )");
    model.set_cost("model", cost_ms);
    hosts.back().run([&] { model.set_state(GST_STATE_PLAYING); });
  }
  Pipeline callers(
      cameras(count, [&](auto&) { return "jitsrc ! jitcall service=jit:///people" + directory; }));
  Outcome outcome;
  hub.run([&] { outcome = play(callers, 0, count); });
  return outcome;
}

}  // namespace

bool compare_batches() {
  g_print("\n%d cameras on a model that costs %.0f ms and %.0f ms a frame\n", kCameras, kBatchMs,
          kFrameMs);
  print_heading("");
  const Outcome single = served(1, 0);
  print("GstJitService, one frame at a time", single);
  bool holds = true;
  for (const int silent : {0, 1}) {
    const std::string when = silent > 0 ? ", one camera silent" : "";
    const Outcome fixed = fixed_batch(silent);
    const Outcome ours = served(kCameras, silent);
    print("Fixed batch with a time-out" + when, fixed);
    print("GstJitService" + when, ours);
    if (silent == 0) holds &= at_least("rate over the unbatched", ours.fps / single.fps, 4.5);
    holds &= at_most("mean latency, ms", ours.mean_ms, 80);
    holds &=
        at_most("staleness over the fixed batch's", ours.staleness_ms / fixed.staleness_ms, 1.05);
  }
  return holds;
}

bool compare_farm() {
  constexpr int kFarmCameras = 16;
  constexpr double kCostMs = 60;
  g_print("\n%d cameras on servers of %.0f ms, each in a network namespace\n", kFarmCameras,
          kCostMs);
  print_heading("Servers");
  double alone = 0;
  double least = 1;
  for (const int servers : {1, 2, 4, 8}) {
    const Outcome outcome = farm_of(servers, kFarmCameras, kCostMs);
    print(std::to_string(servers), outcome);
    if (servers == 1) alone = outcome.fps;
    least = std::min(least, outcome.fps / (alone * servers));
  }
  return at_least("rate over that of one server times their number", least, 0.9);
}

}  // namespace jit::test

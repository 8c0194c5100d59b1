// SPDX-License-Identifier: LGPL-2.1-or-later

// An application's own work behind appsink, as a stage.

#include <algorithm>
#include <atomic>
#include <deque>

#include "gst/base/probe.hpp"
#include "gst/jit/jit.h"
#include "tests/support/application.hpp"

namespace jit::test {
namespace {

constexpr double kPeriod = 1000.0 / 30;
constexpr const char* kFile = "videotestsrc ! video/x-raw,width=16,height=16,framerate=25/1";

// A rig whose appsink `app` has a worker. Read `pulls` only while its time stands still.
struct Working : Rig {
  struct Pull {
    double second;
    double age_ms;
    GstClockTime pts;
  };

  explicit Working(const std::string& description) : Rig(description) { attach(); }

  void attach() {
    worker.reset();
    worker.reset(gst_jit_worker_new(element("app").get(), nullptr));
    CHECK(worker);
  }

  bool pull(GstClockTime timeout = GST_CLOCK_TIME_NONE) {
    const SamplePtr sample(gst_jit_worker_pull(worker.get(), timeout));
    if (!sample) return false;
    GstBuffer* buffer = gst_sample_get_buffer(sample.get());
    const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
    const GstClockTime age = meta != nullptr ? gst_jit_frame_meta_get_age(meta) : 0;
    pulls.push_back({second(), static_cast<double>(age) / GST_MSECOND, buffer->pts});
    return true;
  }

  std::function<bool()> loop() {
    return [this] { return pull() && (spend(work_ms), true); };
  }

  void check_pace(double from, double fps, double most_age_ms) const {
    auto recent = pulls;
    std::erase_if(recent, [=](const Pull& each) { return each.second < from; });
    CHECK_GE(recent.size(), 3U);
    const double span = recent.back().second - recent.front().second;
    CHECK_GE(static_cast<double>(recent.size() - 1) / span, 0.96 * fps);
    CHECK_LE(std::ranges::max(recent, {}, &Pull::age_ms).age_ms, most_age_ms + 0.1);
  }

  [[nodiscard]] guint64 count(const char* field) const {
    return number(StructurePtr(gst_jit_worker_get_stats(worker.get())), field);
  }

  ObjectPtr<GstJitWorker> worker;
  std::atomic<double> work_ms = 100;
  std::vector<Pull> pulls;
};

std::string preprocessed(const std::string& gate = "") {
  return camera() + " ! jitsrc name=gate " + gate + " ! identity name=prepare ! appsink name=app";
}

TEST_CASE(its_time_paces_the_camera_while_the_stage_before_works_ahead) {
  Working rig(preprocessed());
  rig.set_cost("prepare", 60);
  const Application application(rig, rig.loop());
  rig.run(6);
  rig.check_pace(2, 10, 60 + kPeriod);
  CHECK_LE(number(rig.stats("gate"), "admitted"), rig.pulls.size() + 2);
  CHECK_EQ(std::string(gst_structure_get_string(rig.stats("gate").get(), "bottleneck")), "app");
  CHECK_EQ(number(rig.stats("gate"), "bottleneck-time"), 100 * GST_MSECOND);
  CHECK_GE(rig.count("working-time"), 99 * GST_MSECOND);
  CHECK_EQ(rig.count("processed"), rig.pulls.size() - 1);

  for (const double ms : {250.0, 80.0}) {
    rig.work_ms = ms;
    rig.run(5);
    rig.check_pace(rig.second() - 2, 1000 / ms, 60 + kPeriod);
  }
  CHECK_EQ(rig.count("discarded"), 0U);
}

TEST_CASE(a_slower_stage_before_it_is_named_alone) {
  Working rig(preprocessed());
  rig.set_cost("prepare", 200);
  const Application application(rig, rig.loop());
  rig.run(4);
  const StructurePtr stats(gst_jit_worker_get_stats(rig.worker.get()));
  CHECK_EQ(std::string(gst_structure_get_string(stats.get(), "bottleneck")), "prepare");
  rig.check_pace(2, 5, 200 + kPeriod);
}

TEST_CASE(each_pull_is_fresh_however_rare_or_late) {
  for (const auto& [first, interval] : {std::pair(0, 100), {0, 500}, {5000, 100}}) {
    Working rig(preprocessed());
    gst_jit_worker_set_drop_stale(rig.worker.get(), TRUE);
    rig.work_ms = interval;
    const Application application(rig, [&rig, delay = first]() mutable {
      spend(std::exchange(delay, 0));
      return rig.loop()();
    });
    for (int step = 0; step < 16; ++step) {
      if (step == 12) rig.work_ms = 1300;
      rig.run(0.5);
      CHECK_LE(number(rig.stats("gate"), "admitted") - rig.pulls.size() - rig.count("discarded"),
               2U);
      if (step == 11) rig.check_pace(first / 1000.0 + 0.3, 1000.0 / interval, kPeriod);
    }
    rig.check_pace(0, 0, 2 * kPeriod);
    CHECK_GE(rig.count("discarded"), 1U);
    CHECK(std::ranges::adjacent_find(rig.pulls, std::greater_equal(), &Working::Pull::pts) ==
          rig.pulls.end());
  }
}

TEST_CASE(an_absent_application_leaves_no_old_frames_behind_a_long_path) {
  Working rig(camera() + " ! jitsrc ! identity name=a ! jitfilter ! identity name=b ! jitfilter" +
              " ! identity name=c ! jitfilter ! identity name=d ! appsink name=app");
  for (const char* name : {"a", "b", "c", "d"}) rig.set_cost(name, 30);
  gst_jit_worker_set_drop_stale(rig.worker.get(), TRUE);
  for (int frame = 0; frame < 20; ++frame) {
    rig.run(0.04);
    rig.pull(0);
    gst_jit_worker_finish(rig.worker.get());
  }
  rig.run(2);
  rig.pulls.clear();
  while (rig.pull(0)) settle();
  CHECK_GE(rig.pulls.size(), 1U);
  CHECK_LE(rig.pulls.front().age_ms, 120 + 5 * kPeriod);
}

TEST_CASE(a_stale_frame_is_given_if_no_fresh_one_can_be_waited_for) {
  Working rig(camera() + " ! valve name=valve ! jitsrc ! appsink name=app");
  gst_jit_worker_set_drop_stale(rig.worker.get(), TRUE);
  for (const GstClockTime timeout : {0L, GST_MSECOND}) {
    g_object_set(rig.element("valve").get(), "drop", FALSE, nullptr);
    rig.run(1.5);
    g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
    rig.run(6);
    CHECK(rig.pull(timeout));
    CHECK(!rig.pull(timeout));
  }
}

TEST_CASE_WITH("theoraenc", audio_and_coded_video_are_never_discarded) {
  for (const std::string& source :
       {std::string("audiotestsrc is-live=true"), camera() + " ! theoraenc"}) {
    Working rig(source + " ! jitsrc ! appsink name=app");
    gst_jit_worker_set_drop_stale(rig.worker.get(), TRUE);
    rig.run(1);
    CHECK(rig.pull(0));
    CHECK_EQ(rig.count("discarded"), 0U);
  }
}

TEST_CASE(time_after_finish_is_not_work) {
  Working rig(camera(5) + " ! jitsrc ! appsink name=app");
  for (int tick = 0; tick < 100; ++tick) {
    const bool pulled = (rig.run(0.01), rig.pull(0));
    rig.run(0.02);
    if (pulled) gst_jit_worker_finish(rig.worker.get());
  }
  CHECK_GE(rig.pulls.size(), 14U);
  CHECK_EQ(rig.count("bottleneck-time"), 20 * GST_MSECOND);
}

// Four cameras' workers on one thread, at 50 ms a frame. Returns the figures of the last 3 s.
Figures share_a_thread(bool finishes, bool polls) {
  std::string description;
  for (const std::string name : {"0", "1", "2", "3"})
    description += camera(30, "camera" + name) + " ! jitsrc ! appsink name=app" + name + " ";
  Rig rig(description);
  std::vector<std::pair<ObjectPtr<GstElement>, ObjectPtr<GstJitWorker>>> workers;
  for (const char* name : {"app0", "app1", "app2", "app3"}) {
    workers.emplace_back(rig.element(name), gst_jit_worker_new(rig.element(name).get(), nullptr));
  }
  std::mutex mutex;
  std::deque<GstJitWorker*> announced;
  std::vector<Probe> probes;
  probes.reserve(workers.size());
  for (const auto& [sink, worker] : workers) {
    probes.emplace_back(ObjectPtr<GstPad>(gst_element_get_static_pad(sink.get(), "sink")).get(),
                        kProbeData, [&, due = worker.get()](GstPad*, GstPadProbeInfo*) {
                          const std::scoped_lock lock(mutex);
                          announced.push_back(due);
                          return GST_PAD_PROBE_OK;
                        });
  }
  std::size_t turn = 0;
  const auto next = [&]() -> GstJitWorker* {
    const std::scoped_lock lock(mutex);
    if (polls) return workers[turn++ % workers.size()].second.get();
    if (announced.empty()) return nullptr;
    GstJitWorker* worker = announced.front();
    announced.pop_front();
    return worker;
  };

  Figures seen{0, 0, 0, 0, 0};
  const Application application(rig, [&] {
    GstJitWorker* worker = next();
    spend(1);
    if (const SamplePtr sample{worker != nullptr ? gst_jit_worker_pull(worker, 0) : nullptr}) {
      const auto* meta = gst_jit_buffer_get_frame_meta(gst_sample_get_buffer(sample.get()));
      if (rig.second() > 4) {
        ++seen.count;
        seen.mean_ms += static_cast<double>(gst_jit_frame_meta_get_age(meta)) / GST_MSECOND;
      }
      spend(50);
      if (finishes) gst_jit_worker_finish(worker);
    }
    return rig.second() < 7;
  });
  rig.run(7.1);
  seen.mean_ms /= static_cast<double>(seen.count);
  seen.fps = static_cast<double>(seen.count) / 3;
  return seen;
}

TEST_CASE(finish_makes_no_frame_older_on_a_thread_that_serves_several_workers) {
  const Figures without = share_a_thread(false, true);
  const Figures with = share_a_thread(true, true);
  CHECK_LE(with.mean_ms, without.mean_ms + 5);
  CHECK_GE(with.fps, 0.95 * without.fps);

  // In the order of their announcements, a frame may have to wait for one other.
  const Figures announced = share_a_thread(true, false);
  CHECK_LE(announced.mean_ms, kPeriod + 50);
  CHECK_GE(announced.fps, 16);
}

TEST_CASE(an_event_loop_has_its_full_rate_again_once_its_other_work_ends) {
  Working rig(camera() + " ! jitsrc ! appsink name=app");
  std::atomic<double> other_ms = 400;
  const Application application(rig, [&] {
    if (!rig.pull()) return false;
    spend(10);
    gst_jit_worker_finish(rig.worker.get());
    spend(other_ms);
    return true;
  });
  rig.run(8);
  rig.check_pace(5, 1000.0 / 410, 3 * kPeriod);
  CHECK_LE(rig.count("working-time"), 10 * GST_MSECOND);
  CHECK_EQ(std::string(gst_structure_get_string(
               StructurePtr(gst_jit_worker_get_stats(rig.worker.get())).get(), "bottleneck")),
           "app");
  other_ms = 0;
  rig.run(3);
  rig.check_pace(10, 30, kPeriod);
}

TEST_CASE(a_file_loses_nothing_across_a_hang_a_seek_and_a_restart) {
  for (const char* gate : {" ! jitsrc", " ! jitsrc pool=one workers=1", " ! typebroker", ""}) {
    Working rig(kFile + std::string(gate) + " ! appsink name=app");
    gst_jit_worker_set_drop_stale(rig.worker.get(), TRUE);
    const auto check_frames = [&](unsigned from, unsigned until) {
      for (unsigned frame = from; frame < until; ++frame) {
        rig.complete([&] { CHECK(rig.pull()); });
        CHECK_EQ(rig.pulls.back().pts, 40 * GST_MSECOND * frame);
        rig.run(frame == 5 ? 10 : 0.02);
      }
    };
    rig.run(0);
    check_frames(0, 10);
    rig.change_state(GST_STATE_READY);
    rig.run(0);
    check_frames(0, 3);
    rig.complete([&] {
      gst_element_seek(rig.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET,
                       800 * GST_MSECOND, GST_SEEK_TYPE_SET, 999 * GST_MSECOND);
    });
    check_frames(20, 25);
    rig.complete([&] { CHECK(!rig.pull()); });
    CHECK(rig.run_to_end(1));
    CHECK_EQ(rig.count("discarded"), 0U);
    rig.change_state(GST_STATE_NULL);
    CHECK(!rig.pull());
  }
}

TEST_CASE(a_full_appsink_is_not_the_work_of_the_stage_before) {
  Working rig(kFile + std::string(" ! jitsrc name=gate policy=off ! appsink name=app"));
  const Application application(rig, rig.loop());
  rig.run(3);
  CHECK_EQ(number(rig.stats("gate"), "working-time"), 0U);
  CHECK_LE(number(rig.stats("gate"), "admitted"), rig.pulls.size() + 4);
}

TEST_CASE(the_reactive_policy_follows_it_too) {
  Working rig(preprocessed("policy=reactive"));
  const Application application(rig, rig.loop());
  rig.run(6);
  rig.check_pace(3, 10, 200);
}

TEST_CASE(it_paces_only_its_own_branch_of_a_broker) {
  Working rig(camera() + " ! typebroker name=b  b. ! fakesink name=display" +
              "  b. ! video/x-raw,format=GRAY8 ! appsink name=app");
  rig.meter("display");
  const Application application(rig, rig.loop());
  rig.run(4);
  rig.check_pace(2, 10, kPeriod);
  CHECK_GE(rig.figures(1).fps, 29.9);
}

TEST_CASE(it_can_be_replaced_while_playing) {
  Working rig(preprocessed());
  rig.run(0.5);
  rig.attach();
  const Application application(rig, rig.loop());
  rig.run(7);
  rig.check_pace(5, 10, kPeriod);
}

TEST_CASE(unsuitable_elements_are_named) {
  const Working rig(preprocessed());
  CHECK_EQ(refusal(gst_jit_worker_new, rig.element("gate").get()), "gate is not an appsink.");
  CHECK_EQ(refusal(gst_jit_worker_new, rig.element("app").get()), "app already has a worker.");
}

}  // namespace
}  // namespace jit::test

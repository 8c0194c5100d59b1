// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gtest/gtest.h>

#include <array>

#include "gst/core/analysis/advice.hpp"
#include "gst/core/analysis/chrome_format.hpp"
#include "gst/core/analysis/findings.hpp"
#include "gst/core/analysis/recording.hpp"
#include "gst/core/analysis/rtp_timing.hpp"

namespace jit::trace {
namespace {

// An element with one input and one output. Frame n is captured and stamped at n times 10 ms.
class Element {
 public:
  explicit Element(Lineage::Habit habit, bool pictures = true)
      : lineage_(habit), pictures_(pictures) {}

  void feed(int from, int to) {
    for (int n = from; n <= to; ++n) {
      lineage_.arrive(&pictures_, {{&memory_.at(n), n * 10ms, pictures_},
                                   {static_cast<std::uint64_t>(n), Time(n * 10ms), true},
                                   Time(n * 10ms)});
    }
  }
  Lineage::Origin forward(int n) { return send({&memory_.at(n), n * 10ms}); }
  Lineage::Origin make(Duration stamp) { return send({this, stamp}); }

  [[nodiscard]] std::vector<std::uint64_t> dropped() const {
    std::vector<std::uint64_t> numbers;
    numbers.reserve(dropped_.size());
    for (const auto& each : dropped_) numbers.push_back(each.frame.number);
    return numbers;
  }

 private:
  Lineage::Origin send(const Looks& looks) {
    return lineage_.depart(&memory_, looks, nullptr, dropped_).value_or(Lineage::Origin{});
  }

  Lineage lineage_;
  bool pictures_;
  std::array<char, 4000> memory_{};
  std::vector<Lineage::Arrival> dropped_;
};

using Numbers = std::vector<std::uint64_t>;

TEST(Lineage, QueueDropsWhatItPassesOverInAnyMedia) {
  Element queue(Lineage::Habit::kInOrder, false);
  queue.feed(1, 6);
  EXPECT_EQ(queue.forward(2).frame.number, 2U);
  EXPECT_EQ(queue.forward(5).frame.number, 5U);
  EXPECT_TRUE(queue.forward(5).repeat);
  EXPECT_EQ(queue.dropped(), (Numbers{1, 3, 4}));
}

TEST(Lineage, ReorderingIsNoDropButAMissingPictureIs) {
  Element codec(Lineage::Habit::kReorders);
  codec.feed(1, 40);
  for (const int n : {1, 4, 2, 3, 7, 5}) EXPECT_FALSE(codec.make(n * 10ms).repeat);
  EXPECT_TRUE(codec.dropped().empty());
  for (int n = 8; n <= 40; ++n) codec.make(n * 10ms);
  EXPECT_EQ(codec.dropped(), Numbers{6});
}

TEST(Lineage, MergedSoundIsAsOldAsItsStart) {
  Element merger(Lineage::Habit::kInOrder, false);
  merger.feed(1, 9);
  EXPECT_EQ(merger.make(10ms).frame.number, 1U);
  EXPECT_EQ(merger.make(58ms).frame.number, 5U);
  EXPECT_TRUE(merger.dropped().empty());
}

TEST(Lineage, QueueDeeperThanTheMemoryStillGivesTheAge) {
  Element queue(Lineage::Habit::kInOrder);
  queue.feed(1, 3000);
  EXPECT_EQ(queue.forward(7).frame.capture, Time(70ms));
  EXPECT_EQ(queue.forward(8).arrived, Time(80ms));
  EXPECT_TRUE(queue.dropped().empty());
}

// A camera and a sink that takes 100 ms. Every hundredth frame is ten times as old.
Trace record(int frames, const std::string& sink_name = "sink") {
  Recording recording;
  recording.add({"camera", "v4l2src", Role::kSource, true});
  recording.add({sink_name, "fakesink", Role::kSink});
  recording.link(0, 1, "video/x-raw");
  Time now(1h);
  for (int i = 1; i <= frames; ++i) {
    const Frame frame = recording.new_frame(now - (i % 100 == 0 ? 1900ms : 100ms), true);
    recording.work(0, 1us, now);
    recording.leave(0, frame, frame.capture, 1us, now);
    recording.enter(1, now);
    now += 100ms;
    recording.work(1, 100ms, now);
    recording.leave(1, frame, now - 100ms, 100ms, now);
  }
  recording.drop(1, recording.new_frame(now, true), now, now);
  return recording.whole(now);
}

TEST(Recording, LongRunIsCountedInFullWithinTheLimits) {
  const Trace trace = record(200'000);
  EXPECT_LE(trace.nodes[1].periods.size(), kMostPeriods);
  EXPECT_GE(trace.nodes[1].periods.size(), kMostPeriods / 2);
  EXPECT_EQ(trace.spans.size(), kMostSpans);
  const Reading sink = summarize(trace).readings[1];
  EXPECT_EQ(sink.total.out, 200'000U);
  EXPECT_EQ(sink.age, 218ms);
  EXPECT_EQ(sink.total.worst_age, 2s);
  EXPECT_NEAR(to_seconds(trace.nodes[1].age_p99.value_or(0s)), 0.2, 0.005);
  EXPECT_NEAR(sink.rate, 10, 0.001);
}

TEST(Recording, StalenessGrowsInAStallButNotAfterTheEnd) {
  Recording recording;
  recording.add({"sink", "fakesink", Role::kSink});
  for (Time now; now < Time(1s); now += 40ms)
    recording.leave(0, recording.new_frame(now - 100ms, true), now, 0ns, now);
  EXPECT_EQ(recording.take_recent(Time(1s)).nodes[0].staleness,
            (Staleness::Summary{120ms, 139600us}));
  const Trace stalled = recording.take_recent(Time(2s));
  EXPECT_EQ(findings(stalled, summarize(stalled)).at(1), "sink: staleness 640 ms (p99 1130 ms).");
  recording.stop(0, Time(2s));
  EXPECT_EQ(recording.whole(Time(9s)).nodes[0].staleness, (Staleness::Summary{380ms, 1120ms}));
}

TEST(Recording, GapsThatAreUsualAreNoStall) {
  Recording recording;
  recording.add({"sink", "filesink", Role::kSink});
  Time now;
  recording.enter(0, now);
  const auto send = [&](Duration gap, int frames) {
    for (int i = 0; i < frames; ++i) {
      now += gap;
      recording.leave(0, recording.new_frame(now, true), now, 0ns, now);
    }
  };
  const auto silence = [&](Duration later) { return recording.whole(now + later).nodes[0].silent; };
  for (const Duration gap : {4000ms, 3900ms, 3950ms}) {
    send(gap, 1);
    send(2ms, 100);
    EXPECT_EQ(silence(5s), 0s);
  }
  EXPECT_EQ(silence(13s), 13s);
  send(100ms, 50);
  EXPECT_EQ(silence(1s), 0s);
  EXPECT_EQ(silence(2s), 2s);
  recording.stop(0, now);
  EXPECT_EQ(silence(1h), 0s);
}

TEST(RtpTiming, LagIsSeenButNotDriftWrapsReorderingOrRestarts) {
  RtpTiming timing;
  std::uint32_t stamp = UINT32_MAX - 9000;
  Duration arrival = 5s;
  const auto lag_ms = [&](int ticks, Duration later, std::uint32_t ssrc = 1) {
    arrival += later;
    stamp += static_cast<std::uint32_t>(ticks);
    return to_seconds(arrival - timing.capture({ssrc, stamp, 90'000}, arrival)) * 1000;
  };
  for (int frame = 0; frame < 100'000; ++frame) ASSERT_EQ(lag_ms(9000, 100020us), 0);
  EXPECT_NEAR(lag_ms(9000, 700ms), 600, 1);
  EXPECT_NEAR(lag_ms(-9000, 0ms), 700, 1);
  EXPECT_NEAR(lag_ms(36'000, 0ms), 300, 1);
  EXPECT_EQ(lag_ms(-900'000, 100ms), 0);
  EXPECT_NEAR(lag_ms(9000, 200ms), 100, 1);
  EXPECT_EQ(lag_ms(9000, 200ms, 2), 0);
}

TEST(Recording, NamesAreUniqueAndElementsAreLimited) {
  Recording recording;
  EXPECT_EQ(recording.add({"a", "queue"}), 0U);
  recording.retire(0);
  EXPECT_EQ(recording.add({"a", "queue"}), 0U);
  EXPECT_EQ(recording.add({"a", "queue"}), 1U);
  for (std::size_t i = 0; i < kMostNodes; ++i) recording.add({std::to_string(i), "queue"});
  const Trace trace = recording.whole(Time());
  EXPECT_EQ(trace.nodes[1].name, "a#2");
  EXPECT_EQ(trace.nodes.size(), kMostNodes);
  EXPECT_TRUE(trace.overflowed);
}

TEST(Statistics, StatsAndTracesHaveTheSameP99) {
  for (const auto& [count, p99] : {std::pair(1, 1ms), {50, 50ms}, {100, 99ms}, {250, 248ms}}) {
    std::vector<Duration> ages;
    Histogram histogram;
    for (int i = count; i > 0; --i) histogram.add(ages.emplace_back(i * 1ms));
    EXPECT_EQ(p99_of(ages, std::identity()), p99);
    EXPECT_GE(histogram.p99(), p99);
    EXPECT_LE(histogram.p99(), scale(p99, 1.021));
    EXPECT_EQ(mean_of(ages, std::identity()), (count + 1) * 500us);
  }
  EXPECT_EQ(Histogram().p99(), std::nullopt);
}

TEST(Summary, CycleIsNoTrap) {
  Trace trace = record(10);
  trace.links.push_back({1, 0, ""});
  const Summary summary = summarize(trace);
  EXPECT_EQ(summary.order.size(), 2U);
  EXPECT_EQ(summary.bottleneck, 1U);
  EXPECT_FALSE(advise(trace, summary).empty());
}

// Four cameras, whose detectors each work for 40 ms in 100. The last is a little slower.
Trace pooled(std::size_t workers) {
  Trace trace{
      .pipeline = "", .duration = 10s, .period = 10s, .nodes = {}, .links = {}, .spans = {}};
  for (const std::string number : {"1", "2", "3", "4"}) {
    const NodeId gate = trace.nodes.size();
    const Tally tally{.in = 100, .out = 100, .runs = 100, .work = number == "4" ? 4200ms : 4000ms};
    trace.nodes.push_back({.name = "gate" + number,
                           .factory = "jitsrc",
                           .role = Role::kThread,
                           .pool = "cpu",
                           .workers = workers});
    trace.nodes.push_back({.name = "detector" + number,
                           .factory = "fakesink",
                           .role = Role::kSink,
                           .active = 10s,
                           .periods = {tally}});
    trace.links.push_back({gate, gate + 1, ""});
  }
  return trace;
}

TEST(Summary, PoolIsTheBottleneckOnlyWhenItsWorkersAreFull) {
  const Trace full = from_chrome_format(to_chrome_format(pooled(2)));
  EXPECT_EQ(verdict(full, summarize(full)),
            "Bottleneck: pool cpu, which is 81% busy with workers=2. Busiest in it: detector4, "
            "42.0 ms a frame.");
  EXPECT_TRUE(
      advise(full, summarize(full)).at(0).text.starts_with("The pool cpu sets the rate: 4 stages"));
  const Trace roomy = pooled(3);
  EXPECT_EQ(summarize(roomy).bottleneck, std::nullopt);
  EXPECT_TRUE(advise(roomy, summarize(roomy)).empty());
}

// For 10 s on two processors, a camera's thread runs two elements of 50 ms each.
Trace chain(Duration computing, Duration queuing) {
  Recording recording;
  recording.add({"camera", "v4l2src", Role::kSource, true});
  recording.add({"prepare", "identity"});
  recording.add({"detector", "fakesink", Role::kSink});
  for (const NodeId from : {0, 1})
    recording.link(from, from + 1, "video/x-raw, framerate=(fraction)30/1");
  Time now;
  recording.use_processors(1h, 0s, now);
  for (int i = 0; i < 100; ++i) {
    const Frame frame = recording.new_frame(now - (i == 0 ? 0ms : 400ms), true);
    for (const auto& [node, work] : {std::pair<NodeId, Duration>(0, 0ms), {1, 49ms}, {2, 51ms}}) {
      now += work;
      recording.work(node, work, now);
      recording.leave(node, frame, now - work, work, now);
    }
    recording.use_processors(1h + computing * (i + 1) / 100, queuing / 100, now);
  }
  Trace trace = recording.whole(now);
  trace.processors.count = 2;
  return from_chrome_format(to_chrome_format(trace));
}

std::string advice_on(const Trace& trace) {
  std::string text;
  for (const Advice& each : advise(trace, summarize(trace))) text += each.text + "\n";
  return text;
}

TEST(Advice, AsksForMoreStagesOnlyIfTheProcessorsHaveRoom) {
  EXPECT_TRUE(advice_on(chain(10s, 1s))
                  .starts_with("Put jitsrc after camera and jitfilter before detector."));
  const std::string full = advice_on(chain(19s, 1s));
  EXPECT_TRUE(full.starts_with(
      "The processors are the limit: this process keeps 2 of them 95% busy, and 10% of"))
      << full;
  EXPECT_NE(full.find("Add processors, or make detector cheaper"), std::string::npos);
  const std::string shared = advice_on(chain(6s, 4s));
  EXPECT_NE(shared.find("Take other programs off them"), std::string::npos) << shared;
  for (const std::string& text : {full, shared}) {
    EXPECT_NE(text.find("Put jitsrc after camera. Expect 10.0 fps"), std::string::npos) << text;
    EXPECT_EQ(text.find("jitfilter"), std::string::npos) << text;
  }
}

TEST(Advice, FullProcessorsGetNoMoreWorkersOrReplicas) {
  Trace trace = pooled(2);
  trace.processors = {2, 10s, 19s, 0s};
  EXPECT_TRUE(advice_on(trace).starts_with("The processors are the limit"));
  EXPECT_EQ(advise(trace, summarize(trace)).size(), 1U);
  // A pipeline that keeps up has no limit.
  for (Node& node : trace.nodes) node.workers = 0;
  EXPECT_EQ(advice_on(trace), "");
  trace.nodes[0].periods = {{.dropped = 200}};
  EXPECT_TRUE(advice_on(trace).starts_with("The processors are the limit"));
}

std::string refusal_of(std::string_view text) try {
  from_chrome_format(text);
  return "accepted";
} catch (const FormatError& error) {
  return error.what();
}

TEST(ChromeFormat, KeepsEverything) {
  Trace trace = record(120, "\"<&\\é");
  trace.pipeline = "a ! b";
  trace.complete = false;
  trace.warnings = {"a warns: b"};
  trace.nodes[1].silent = 3s;
  const std::string text = to_chrome_format(trace);
  EXPECT_TRUE(from_chrome_format(text) == trace);
  std::string from_windows = "\xef\xbb\xbf";
  for (const char each : text) from_windows += each == '\n' ? "\r\n" : std::string(1, each);
  EXPECT_TRUE(from_chrome_format(from_windows) == trace);
}

TEST(ChromeFormat, LaterFieldsAreOptional) {
  Trace trace = chain(19s, 1s);
  ASSERT_TRUE(trace.nodes[2].staleness);
  std::string text = to_chrome_format(trace);
  for (const char* key : {"\"staleness", "\"processors", "\"silent_ns", "\"warnings"}) {
    for (auto at = text.find(key); at != std::string::npos; at = text.find(key)) text[at + 1] = '_';
  }
  trace.nodes[2].staleness.reset();
  trace.processors = {};
  EXPECT_TRUE(from_chrome_format(text) == trace);
  EXPECT_FALSE(summarize(trace).processors);
}

TEST(ChromeFormat, EveryCutIsCalledTruncated) {
  const std::string text = to_chrome_format(record(1, "é"));
  for (std::size_t length = 1; length + 1 < text.size(); ++length)
    ASSERT_TRUE(refusal_of(text.substr(0, length)).starts_with("is truncated")) << length;
}

TEST(ChromeFormat, RefusalsNameTheCause) {
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string text = to_chrome_format(record(1));
    return text.replace(text.find(from), from.size(), to);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {"0:00:01 TRACE", "not JSON"},
      {"{\n\"a\" 1}", "line 2"},
      {"{\"a\": 1}", "not a trace"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "not a trace"},
      {R"({"traceEvents": []})", "another program"},
      {R"([{"ph": "X"}])", "another program"},
      {changed("\"version\":1", "\"version\":2"), "version 2"},
      {changed("\"to\":1", "\"to\":2"), "\"to\""},
      {changed("\"period_ns\":500000000", "\"period_ns\":0"), "\"period_ns\""},
      {changed("\"periods\":[[", "\"periods\":[[-1,"), "\"periods\""},
      {changed("\"dur\":1.0", "\"dur\":1e999"), "too large"},
      {changed(R"("role":"sink")", R"("role":"pump")"), "\"role\""}};
  for (const auto& [text, cause] : cases)
    EXPECT_NE(refusal_of(text).find(cause), std::string::npos) << refusal_of(text) << ": " << cause;
}

}  // namespace
}  // namespace jit::trace

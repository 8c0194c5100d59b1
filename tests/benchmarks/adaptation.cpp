// SPDX-License-Identifier: LGPL-2.1-or-later

// How long a stream takes to follow a new wish or a new type of the source: the time from the
// change until the next frame has reached the consumer, less what such a frame takes with no
// change. The broker's transforms do nothing, so its peer's conversion of that frame must not
// count.

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <semaphore>
#include <stdexcept>

#include "gst/jit/jit.h"
#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kChanges = 1000;
constexpr int kFramesBetween = 5;
constexpr int kTypes = 5;

struct Contender {
  std::string element;
  std::array<std::string, kTypes> types;  ///< The highest first.
};

class Stream {
 public:
  explicit Stream(const Contender& contender)
      : pipeline_(contender.element +
                  " name=subject ! capsfilter name=wish ! fakesink name=sink async=false"),
        wish_(pipeline_.element("wish")) {
    for (const std::string& type : contender.types)
      types_.emplace_back(gst_caps_from_string(type.c_str()));
    pipeline_.on_buffer("sink", [this](GstBuffer*) {
      arrival_ = Clock::now();
      arrived_.release();
    });

    gst_pad_use_fixed_caps(feeder_.get());
    gst_pad_set_active(feeder_.get(), TRUE);
    const ObjectPtr<GstPad> sink_pad(
        gst_element_get_static_pad(pipeline_.element("subject").get(), "sink"));
    gst_pad_link_full(feeder_.get(), sink_pad.get(), GST_PAD_LINK_CHECK_NOTHING);
    set_wish(kTypes - 1);
    pipeline_.set_state(GST_STATE_PLAYING);
    gst_pad_push_event(feeder_.get(), gst_event_new_stream_start("bench"));
    set_source(0);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(feeder_.get(), gst_event_new_segment(&segment));
  }

  void set_wish(int type) { g_object_set(wish_.get(), "caps", types_.at(type).get(), nullptr); }
  void set_source(int type) {
    gst_pad_push_event(feeder_.get(), gst_event_new_caps(types_.at(type).get()));
  }

  /// Returns when the consumer got it.
  Clock::time_point pass_frame() {
    gst_pad_push(feeder_.get(), share(frame_).release());
    if (!arrived_.try_acquire_for(5s)) throw std::runtime_error("a frame is lost");
    return arrival_;
  }

 private:
  BufferPtr frame_{gst_buffer_new_allocate(nullptr, gsize{4} * 320 * 240, nullptr)};
  Clock::time_point arrival_;
  std::counting_semaphore<> arrived_{0};
  Pipeline pipeline_;
  ObjectPtr<GstElement> wish_;
  ObjectPtr<GstPad> feeder_ = adopt(gst_pad_new("feeder", GST_PAD_SRC));

  std::vector<CapsPtr> types_;
};

// The median, in microseconds. The source stays above the wish, so there is always a conversion.
double adaptation(const Contender& contender, bool of_source) {
  Stream stream(contender);
  const auto timed = [&](const std::function<void()>& change) {
    const auto began = Clock::now();
    change();
    return 1e6 * to_seconds(stream.pass_frame() - began);
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): all meet the same changes
  std::vector<double> times;
  stream.pass_frame();
  for (int type = of_source ? 0 : kTypes - 2; times.size() < kChanges;) {
    type = (type + 1 + static_cast<int>(random() % (kTypes - 2))) % (kTypes - 1);
    const double first =
        timed([&] { of_source ? stream.set_source(type) : stream.set_wish(type + 1); });
    std::vector<double> steady(kFramesBetween);
    for (double& time : steady) time = timed([] {});
    times.push_back(first - median(steady));
  }
  return median(times);
}

Contender converter_of(int width, int height) {
  Contender stock{"videoconvertscale", {}};
  for (int i = 0; i < kTypes; ++i) {
    stock.types.at(i) = "video/x-raw,framerate=0/1,height=" + std::to_string(height) +
                        ",width=" + std::to_string(width * (8 - i) / 8) +
                        ",format=" + std::array{"RGBA", "RGB", "YUY2", "I420", "GRAY8"}.at(i);
  }
  return stock;
}

}  // namespace

bool compare_adaptation() {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  std::ofstream map(std::filesystem::path(folder.get()) / "bench.toml");
  Contender ours{"typebroker typemap=bench", {}};
  map << "version = 1\n";
  for (int i = 0; i < kTypes; ++i) {
    ours.types.at(i) = "text/x-bench,level=" + std::to_string(i);
    map << "[[type]]\nname = '" << i << "'\ncaps = '" << ours.types.at(i) << "'\n";
    if (i > 0)
      map << "[[edge]]\nkind = 'child'\nfrom = '" << i - 1 << "'\nto = '" << i
          << "'\nfunction = 'null'\n";
  }
  map.close();
  ours.element = "typebroker typemap=\"" +
                 std::string(StringPtr(g_strescape(folder.get(), nullptr)).get()) + "/bench.toml\"";
  gst_jit_register_transform(
      "null", [](GstBuffer* input, GstCaps*, GstCaps*, gpointer) { return gst_buffer_ref(input); },
      nullptr, nullptr);

  g_print("\nAdaptation: microseconds that a change adds to the next frame, median of %d\n",
          kChanges);
  g_print("  %-8s %11s %26s %10s %10s\n", "", "typebroker", "videoconvertscale 320x240", "32x16",
          "the paper");
  double worst = 0;
  for (const bool of_source : {false, true}) {
    const double broker = adaptation(ours, of_source);
    const double converter = adaptation(converter_of(320, 240), of_source);
    g_print("  %-8s %11.0f %26.0f %10.0f %10d\n", of_source ? "source" : "sink", broker, converter,
            adaptation(converter_of(32, 16), of_source), of_source ? 326 : 452);
    worst = std::max(worst, broker / converter);
  }
  std::filesystem::remove_all(folder.get());
  return at_most("worst time over videoconvertscale's at 320x240", worst, 0.5);
}

}  // namespace jit::test

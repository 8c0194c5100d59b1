// SPDX-License-Identifier: LGPL-2.1-or-later

// How long a stream takes to follow a new wish or a new type of the source: from the change until
// the next frame has reached the consumer. The broker's transforms do nothing, and its peer
// converts and scales pictures so small that only its set-up counts.

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <semaphore>
#include <stdexcept>

#include "gst/jit/jit.h"
#include "gst/runtime/loose_pads.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kChanges = 2000;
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

    gst_pad_use_fixed_caps(feeder_.pad());
    feeder_.link(
        ObjectPtr<GstPad>(gst_element_get_static_pad(pipeline_.element("subject").get(), "sink"))
            .get());
    set_wish(kTypes - 1);
    pipeline_.set_state(GST_STATE_PLAYING);
    feeder_.prepare(types_.front().get());
  }

  void set_wish(int type) { g_object_set(wish_.get(), "caps", types_.at(type).get(), nullptr); }
  void set_source(int type) {
    gst_pad_push_event(feeder_.pad(), gst_event_new_caps(types_.at(type).get()));
  }

  /// Returns when the consumer got it.
  Clock::time_point pass_frame() {
    gst_pad_push(feeder_.pad(), gst_buffer_new_allocate(nullptr, 4096, nullptr));
    if (!arrived_.try_acquire_for(5s)) throw std::runtime_error("a frame is lost");
    return arrival_;
  }

 private:
  Clock::time_point arrival_;
  std::counting_semaphore<> arrived_{0};
  Pipeline pipeline_;
  ObjectPtr<GstElement> wish_;
  Feeder feeder_;

  std::vector<CapsPtr> types_;
};

// The median, in microseconds. The source stays above the wish, so there is always a conversion.
double adaptation(const Contender& contender, bool of_source) {
  Stream stream(contender);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): both meet the same changes
  std::vector<double> times;
  for (int type = of_source ? 0 : kTypes - 2; times.size() < kChanges;) {
    for (int i = 0; i < kFramesBetween; ++i) stream.pass_frame();
    type = (type + 1 + static_cast<int>(random() % (kTypes - 2))) % (kTypes - 1);
    const auto began = Clock::now();
    of_source ? stream.set_source(type) : stream.set_wish(type + 1);
    times.push_back(1e6 * to_seconds(stream.pass_frame() - began));
  }
  return median(times);
}

}  // namespace

bool compare_adaptation() {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  std::ofstream map(std::filesystem::path(folder.get()) / "bench.toml");
  Contender ours{"typebroker typemap=bench", {}};
  Contender stock{"videoconvertscale", {}};
  map << "version = 1\n";
  for (int i = 0; i < kTypes; ++i) {
    ours.types.at(i) = "text/x-bench,level=" + std::to_string(i);
    stock.types.at(i) = "video/x-raw,framerate=0/1,height=16,width=" + std::to_string(32 - 4 * i) +
                        ",format=" + std::array{"RGBA", "RGB", "YUY2", "I420", "GRAY8"}.at(i);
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

  g_print(
      "\nAdaptation: microseconds from a change to the next frame, median of %d\n  %-12s %12s %18s "
      "%10s\n",
      kChanges, "", "typebroker", "videoconvertscale", "the paper");
  double worst = 0;
  for (const bool of_source : {false, true}) {
    const double broker = adaptation(ours, of_source);
    const double converter = adaptation(stock, of_source);
    g_print("  %-12s %12.0f %18.0f %10d\n", of_source ? "source" : "sink", broker, converter,
            of_source ? 326 : 452);
    worst = std::max(worst, broker / converter);
  }
  std::filesystem::remove_all(folder.get());
  return at_most("worst time over videoconvertscale's", worst, 0.5);
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A white square that moves over grey video, a detector that finds it by its pixels, and a judge.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <string>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"
#include "tests/support/check.hpp"
#include "tests/support/pipeline.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

/// Its identity is named "scene". A file has `frames`.
inline std::string grey_video(int frames = 0) {
  return std::string("videotestsrc name=camera pattern=black ") +
         (frames > 0 ? "num-buffers=" + std::to_string(frames) : "is-live=true") +
         " ! video/x-raw,format=GRAY8,width=160,height=90,framerate=30/1 ! identity name=scene";
}

/// Lets `change` write to the metas of each buffer that leaves that element.
inline void edit(const Pipeline& pipeline, const char* element,
                 std::function<void(GstBuffer*, GstPad*)> change) {
  const ObjectPtr<GstPad> src(gst_element_get_static_pad(pipeline.element(element).get(), "src"));
  add_probe(src.get(), GST_PAD_PROBE_TYPE_BUFFER,
            [change = std::move(change)](GstPad* pad, GstPadProbeInfo* info) {
              BufferPtr buffer(GST_PAD_PROBE_INFO_BUFFER(info));
              CHECK(make_editable(buffer));
              change(buffer.get(), pad);
              info->data = buffer.release();
              return GST_PAD_PROBE_OK;
            });
}

inline GstVideoInfo video_at(GstPad* pad) {
  return picture_info(CapsPtr(gst_pad_get_current_caps(pad)).get()).value_or(GstVideoInfo{});
}

/// The square is 20 pixels wide, and crosses 80 pixels in a swing of 8 s.
inline void paint_square(const Pipeline& pipeline) {
  edit(pipeline, "scene", [](GstBuffer* buffer, GstPad* pad) {
    const double angle = 2 * G_PI * static_cast<double>(buffer->pts) / GST_SECOND / 8;
    const auto left = static_cast<gsize>(80 + 40 * std::sin(angle));
    const auto top = static_cast<gsize>(40 + 20 * std::sin(1.6 * angle));
    const auto stride = static_cast<gsize>(video_at(pad).stride[0]);
    for (gsize y = top; y < top + 20; ++y) gst_buffer_memset(buffer, y * stride + left, 0xff, 20);
  });
}

/// Around the bright pixels of the first plane.
inline picture::Rect bright_area(GstBuffer* buffer, GstPad* pad) {
  const GstVideoInfo info = video_at(pad);
  const MappedFrame frame(info, buffer, GST_MAP_READ);
  int left = info.width;
  int top = info.height;
  int right = 0;
  int bottom = 0;
  for (int y = 0; y < info.height; ++y) {
    const auto* row =
        static_cast<const guint8*>(frame.data[0]) + std::ptrdiff_t{y} * frame.info.stride[0];
    for (int x = 0; x < info.width; ++x) {
      if (row[x] <= 0x80) continue;
      left = std::min(left, x);
      top = std::min(top, y);
      right = std::max(right, x + 1);
      bottom = y + 1;
    }
  }
  return {left, top, right - left, bottom - top};
}

inline void find_square(const Pipeline& pipeline, const char* element = "detector",
                        const char* label = "square") {
  edit(pipeline, element, [label](GstBuffer* buffer, GstPad* pad) {
    Finding finding{.label = g_quark_from_string(label), .box = bright_area(buffer, pad)};
    finding.params.emplace_back(
        StructurePtr(gst_structure_new("detection", "confidence", G_TYPE_DOUBLE, 0.75, nullptr)));
    if (!finding.box.empty()) add_results(buffer, {finding});
  });
}

/// Notes what reaches the fakesink "sink", which it also meters.
class Judge {
 public:
  struct Frame {
    double second;  ///< Its PTS.
    Results results;
    double overlap;  ///< Of its first box and its square: their intersection over their union.
  };

  explicit Judge(Pipeline& pipeline)
      : pad_(gst_element_get_static_pad(pipeline.element("sink").get(), "sink")) {
    pipeline.meter("sink");
    pipeline.on_buffer("sink", [this](GstBuffer* buffer) {
      Frame frame{static_cast<double>(buffer->pts) / GST_SECOND, read_results(buffer), 0};
      const auto area = [](const picture::Rect& rect) { return 1.0 * rect.width * rect.height; };
      if (!frame.results.empty() && gst_buffer_get_size(buffer) > 0) {
        const picture::Rect square = bright_area(buffer, pad_.get());
        const double both = area(intersection(square, frame.results.front().box));
        frame.overlap = both / (area(square) + area(frame.results.front().box) - both);
      }
      const std::scoped_lock lock(mutex_);
      frames_.push_back(std::move(frame));
    });
  }

  /// There must be some.
  [[nodiscard]] std::vector<Frame> frames(double from = 0, double until = 1e9) const {
    const std::scoped_lock lock(mutex_);
    std::vector<Frame> some = frames_;
    std::erase_if(some,
                  [&](const Frame& each) { return each.second < from || each.second >= until; });
    CHECK(!some.empty());
    return some;
  }

  [[nodiscard]] double overlap(double from = 0, double until = 1e9) const {
    const std::vector<Frame> some = frames(from, until);
    double sum = 0;
    for (const Frame& each : some) sum += each.overlap;
    return sum / static_cast<double>(some.size());
  }

 private:
  ObjectPtr<GstPad> pad_;
  mutable std::mutex mutex_;
  std::vector<Frame> frames_;
};

constexpr double kDetectorMs = 180;
constexpr const char* kSink = " ! fakesink name=sink ";

inline std::string attach(const std::string& settings, const std::string& before = "") {
  return " ! jitattach name=attach " + settings + " element=\"" + before +
         "identity name=detector\"";
}

struct MovingScene : Rig {
  explicit MovingScene(const std::string& description, double cost_ms = kDetectorMs)
      : Rig(description), judge(*this) {
    paint_square(*this);
    find_square(*this);
    if (cost_ms > 0) set_cost("detector", cost_ms);
  }
  // The judge goes before the pipeline does.
  ~MovingScene() { change_state(GST_STATE_NULL); }
  MovingScene(const MovingScene&) = delete;
  MovingScene& operator=(const MovingScene&) = delete;

  [[nodiscard]] double stat_ms(const char* field) const {
    return static_cast<double>(number(stats("attach"), field)) / GST_MSECOND;
  }

  Judge judge;
};

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include "gst/base/clock.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {

/// Frames in memory. Any number of cameras can play them in a loop, at almost no cost.
class Clip {
 public:
  /// The element that feed() makes a camera of.
  static constexpr const char* kSource = "appsrc is-live=true format=time min-latency=0";

  /// Takes up to `seconds` of that file, or noise if `path` is empty. `form` is the caps to convert
  /// to, and any elements after them. Throws if there is no video.
  Clip(const std::string& path, const std::string& form, double seconds) {
    std::atomic<bool> full = false;
    std::size_t bytes = 0;
    {
      Pipeline reader((path.empty() ? "videotestsrc pattern=snow num-buffers=30"
                                    : "filesrc name=file ! decodebin ! videoconvertscale") +
                      (" ! " + form) + " ! fakesink name=sink");
      if (!path.empty())
        g_object_set(reader.element("file").get(), "location", path.c_str(), nullptr);
      const ObjectPtr<GstPad> pad(gst_element_get_static_pad(reader.element("sink").get(), "sink"));
      reader.on_buffer("sink", [&, pad = pad.get()](GstBuffer* buffer) {
        if (full) return;
        if (!caps_) take_caps(pad);
        frames_.emplace_back(gst_buffer_copy_deep(buffer));
        bytes += gst_buffer_get_size(buffer);
        full = bytes >= kMostBytes || static_cast<double>(frames_.size()) >= seconds * rate_;
      });
      while (!full && !reader.play_until(reader.second() + 0.05)) {
      }
    }
    if (frames_.empty()) throw std::runtime_error(path + " has no video.");
  }

  [[nodiscard]] double rate() const { return rate_; }

  /// Makes `source` capture each frame at its time, `phase` of a period late. The clip must outlast
  /// the pipeline.
  void feed(GstElement* source, double phase) const {
    g_object_set(source, "caps", caps_.get(), nullptr);
    g_signal_connect_data(
        source, "need-data",
        G_CALLBACK(+[](GstElement* element, guint, Camera* camera) { camera->capture(element); }),
        new Camera{this, phase},
        [](gpointer camera, GClosure*) { delete static_cast<Camera*>(camera); }, GConnectFlags{});
  }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{256} << 20U;
  /// A file that is slower than this, or states no rate, is played at 30 fps.
  static constexpr int kLeastRate = 5;

  struct Camera {
    const Clip* clip;
    double phase;
    guint64 next = 0;

    void capture(GstElement* source) {
      // No element of these pipelines provides another clock.
      const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
      const auto time_of = [&](guint64 frame) {
        return to_clock_time(scale(1s, (static_cast<double>(frame) + phase) / clip->rate_));
      };
      const ClockIdPtr due(gst_clock_new_single_shot_id(
          clock.get(), gst_element_get_base_time(source) + time_of(next)));
      gst_clock_id_wait(due.get(), nullptr);
      const BufferPtr frame(gst_buffer_copy(clip->frames_[next % clip->frames_.size()].get()));
      GST_BUFFER_FLAGS(frame.get()) = 0;
      frame->pts = frame->dts = time_of(next);
      frame->duration = time_of(next + 1) - time_of(next);
      frame->offset = next;
      frame->offset_end = ++next;
      GstFlowReturn flow = GST_FLOW_OK;
      g_signal_emit_by_name(source, "push-buffer", frame.get(), &flow);
    }
  };

  void take_caps(GstPad* pad) {
    caps_.reset(gst_caps_make_writable(gst_pad_get_current_caps(pad)));
    int frames = 0;
    int seconds = 1;
    gst_structure_get_fraction(gst_caps_get_structure(caps_.get(), 0), "framerate", &frames,
                               &seconds);
    if (frames / seconds >= kLeastRate) {
      rate_ = static_cast<double>(frames) / seconds;
    } else {
      gst_caps_set_simple(caps_.get(), "framerate", GST_TYPE_FRACTION, static_cast<int>(rate_), 1,
                          nullptr);
    }
  }

  CapsPtr caps_;
  double rate_ = 30;
  std::vector<BufferPtr> frames_;
};

}  // namespace jit::test

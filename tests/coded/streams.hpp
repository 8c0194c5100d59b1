// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Coded cameras, with GOPs of one second, and what a decoder makes of all their frames.

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tests/support/pipeline.hpp"

namespace jit::test {

struct Stream {
  std::string encoder;
  std::string decoder;
};

inline Stream h264(const std::string& options, const std::string& format = "avc") {
  return {"x264enc threads=1 speed-preset=veryfast key-int-max=30 " + options +
              " ! video/x-h264,stream-format=" + format,
          "avdec_h264 max-threads=1"};
}

inline Stream h265(const std::string& options, const std::string& format = "byte-stream") {
  return {
      "videoscale ! video/x-raw,height=64 ! x265enc speed-preset=ultrafast key-int-max=30 "
      "option-string=b-adapt=0:rc-lookahead=5:scenecut=0:log-level=none:pools=none:"
      "frame-threads=1:" +
          options + " ! h265parse ! video/x-h265,alignment=au,stream-format=" + format,
      "avdec_h265 max-threads=1"};
}

constexpr const char* kNoBFrames = "tune=zerolatency option-string=scenecut=0";
constexpr const char* kBFrames =
    "bframes=3 b-adapt=false b-pyramid=true rc-lookahead=0 sync-lookahead=0 "
    "option-string=scenecut=0";

inline std::string with_open_gops() { return kBFrames + std::string(":open-gop=1"); }

/// The pictures or frames that pass an element.
class Pictures {
 public:
  Pictures(Pipeline& pipeline, const std::string& element) {
    pipeline.on_buffer(element, [this](GstBuffer* buffer) {
      std::vector<guint8> bytes(gst_buffer_get_size(buffer));
      gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
      const std::scoped_lock lock(mutex_);
      all_.emplace_back(
          buffer->pts,
          StringPtr(g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes.data(), bytes.size())).get());
    });
  }

  [[nodiscard]] std::size_t size() const { return all().size(); }
  /// How many are not the same in `whole`, or come out of order. Any that `whole` has yet to get
  /// to is passed over.
  [[nodiscard]] int wrong(const Pictures& whole) const {
    const auto others = whole.all();
    const std::map<GstClockTime, std::string> right(others.begin(), others.end());
    int count = 0;
    GstClockTime next = 0;
    for (const auto& [pts, digest] : all()) {
      if (pts < next || (pts <= right.rbegin()->first && right.at(pts) != digest)) ++count;
      next = pts + 1;
    }
    return count;
  }
  /// Their numbers at 30 frames a second, as "0 30 60".
  [[nodiscard]] std::string numbers(const Pictures& whole) const {
    std::string text;
    for (const auto& [pts, digest] : all()) {
      const GstClockTime since = pts - whole.all().front().first;
      text +=
          (text.empty() ? "" : " ") + std::to_string((since * 30 + GST_SECOND / 2) / GST_SECOND);
    }
    return text;
  }
  [[nodiscard]] std::string digests() const {
    std::string text;
    for (const auto& [pts, digest] : all()) text += digest.substr(0, 4) + " ";
    return text;
  }

 private:
  [[nodiscard]] std::vector<std::pair<GstClockTime, std::string>> all() const {
    const std::scoped_lock lock(mutex_);
    return all_;
  }

  mutable std::mutex mutex_;
  std::vector<std::pair<GstClockTime, std::string>> all_;
};

}  // namespace jit::test

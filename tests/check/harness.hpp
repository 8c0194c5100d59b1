// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "gst/base/probe.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

constexpr GstClockTime kFrameTime = 40 * GST_MSECOND;

/// One of our elements in a GstHarness, in virtual time. The harness's upstream is live.
class Harness : public VirtualTime {
 public:
  explicit Harness(const char* element, const char* caps = "video/x-raw")
      : harness_(gst_harness_new(element)) {
    gst_harness_set_src_caps_str(get(), caps);
    settle();
  }
  ~Harness() {
    unblock();
    complete([this] { harness_.reset(); });
  }
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;

  [[nodiscard]] GstHarness* get() const { return harness_.get(); }

  static BufferPtr frame(guint64 number, gsize size = 16) {
    BufferPtr buffer(gst_buffer_new_allocate(nullptr, size, nullptr));
    gst_buffer_memset(buffer.get(), 0, 0, size);  // Under the caps of H.264, it is parsed.
    buffer->offset = number;
    buffer->pts = number * kFrameTime;
    buffer->duration = kFrameTime;
    return buffer;
  }

  /// Both wait until the element has done all that it can.
  GstFlowReturn push(BufferPtr buffer) const {  // NOLINT(modernize-use-nodiscard)
    const GstFlowReturn flow = gst_pad_push(get()->srcpad, buffer.release());
    settle();
    return flow;
  }
  bool push(GstEvent* event) const {  // NOLINT(modernize-use-nodiscard)
    const bool taken = gst_harness_push_event(get(), event);
    settle();
    return taken;
  }

  /// Makes downstream hang on to the next buffer.
  void block() {
    const ObjectPtr<GstPad> output(gst_pad_get_peer(get()->sinkpad));
    block_.emplace(output.get(), GST_PAD_PROBE_TYPE_BLOCK | kProbeData,
                   [](GstPad*, GstPadProbeInfo*) { return GST_PAD_PROBE_OK; });
  }
  void unblock() {
    block_.reset();
    settle();
  }

  /// From now on, notes what arrives downstream in order: frames by number, the rest by type.
  void record() {
    recorder_.emplace(get()->sinkpad,
                      GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                      [this](GstPad*, GstPadProbeInfo* info) {
                        note(info);
                        return GST_PAD_PROBE_OK;
                      });
  }
  [[nodiscard]] std::string recorded() const {
    const std::scoped_lock lock(mutex_);
    return recorded_;
  }

  [[nodiscard]] StructurePtr stats() const {
    GstStructure* stats = nullptr;
    g_object_get(get()->element, "stats", &stats, nullptr);
    return StructurePtr(stats);
  }

 private:
  void note(const GstPadProbeInfo* info) {
    gpointer data = info->data;
    std::string word;
    if (GST_IS_BUFFER(data)) word = std::to_string(GST_BUFFER_OFFSET(data));
    if (GST_IS_BUFFER_LIST(data)) word = "list";
    if (GST_IS_EVENT(data) && GST_EVENT_IS_SERIALIZED(data)) word = GST_EVENT_TYPE_NAME(data);
    if (GST_IS_QUERY(data) && GST_QUERY_IS_SERIALIZED(data) &&
        (info->type & GST_PAD_PROBE_TYPE_PUSH) != 0) {
      word = GST_QUERY_TYPE_NAME(data);
    }
    const std::scoped_lock lock(mutex_);
    if (!word.empty()) recorded_ += (recorded_.empty() ? "" : " ") + word;
  }

  HarnessPtr harness_;
  mutable std::mutex mutex_;
  std::string recorded_;
  std::optional<Probe> block_;
  std::optional<Probe> recorder_;
};

inline GstEvent* new_segment() {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  return gst_event_new_segment(&segment);
}

inline GstEvent* new_caps(const char* caps) {
  return gst_event_new_caps(CapsPtr(gst_caps_from_string(caps)).get());
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// Shows a camera or a video file, records it, and looks for motion in it, each at its own pace.
//
//   c++ -std=c++20 smart_camera.cpp $(pkg-config --cflags --libs gstreamer-jit-1.0)
//   ./a.out /dev/video0 out.webm
//
// Ctrl-C completes the recording. SINK in the environment is a launch description for the display.

#include <gst/jit/jit.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr int kWidth = 160;
constexpr int kHeight = 120;
constexpr int kNoise = 40;  // In grey levels.
constexpr GstClockTime kBusInterval = 100 * GST_MSECOND;

std::atomic<bool> interrupted = false;

// Put your own detector here. However long it takes, the others go on, and its next frame is fresh.
void detect(GstBuffer* frame, std::vector<guint8>& previous) {
  std::vector<guint8> pixels(std::size_t{kWidth} * kHeight);
  gst_buffer_extract(frame, 0, pixels.data(), pixels.size());
  int left = kWidth;
  int right = -1;
  for (int i = 0; i < std::ssize(previous); ++i) {
    if (std::abs(pixels[i] - previous[i]) <= kNoise) continue;
    left = std::min(left, i % kWidth);
    right = std::max(right, i % kWidth);
  }
  previous = std::move(pixels);
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(frame);
  if (right < 0 || meta == nullptr) return;
  g_print("motion from x=%d to %d, %" G_GUINT64_FORMAT " ms after capture\n", left, right,
          gst_jit_frame_meta_get_age(meta) / GST_MSECOND);
}

std::string describe(bool camera) {
  const char* display = g_getenv("SINK");
  return std::string(camera ? "v4l2src name=source"
                            : "filesrc name=source ! decodebin ! video/x-raw ! clocksync") +
         " ! typebroker name=b src_0::skip=never"
         "  b.src_0 ! video/x-raw,width=640 ! vp8enc deadline=1 target-bitrate=2000000 ! webmmux"
         "    ! filesink name=recording"
         "  b.src_1 ! video/x-raw,format=GRAY8,width=160,height=120 ! appsink name=detector"
         "  b.src_2 ! video/x-raw,width=640 ! " +
         (display != nullptr ? display : "autovideosink sync=false");
}

// File names are set as properties. In the description, their spaces and quotes would be syntax.
void set(GstElement* pipeline, const char* name, const char* property, const char* value) {
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
  g_object_set(element, property, value, nullptr);
}

// Returns the message that has ended the stream.
GstMessage* run(GstElement* pipeline, GstJitWorker* worker) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  std::vector<guint8> previous;
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (;;) {
    g_autoptr(GstSample) sample = gst_jit_worker_pull(worker, kBusInterval);
    if (sample != nullptr) detect(gst_sample_get_buffer(sample), previous);
    if (interrupted.exchange(false)) gst_element_send_event(pipeline, gst_event_new_eos());
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
        bus, sample != nullptr ? 0 : GST_MSECOND,
        static_cast<GstMessageType>(GST_MESSAGE_EOS | GST_MESSAGE_ERROR));
    if (message != nullptr) return gst_message_ref(message);
  }
}

int fail(const GError* error) {
  g_printerr("%s\n", error->message);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  if (argc != 3) {
    g_printerr("usage: %s (/dev/videoN | FILE) RECORDING.webm\n", argv[0]);
    return 2;
  }
  const bool camera = g_str_has_prefix(argv[1], "/dev/");
  g_autoptr(GError) error = nullptr;
  g_autoptr(GstElement) pipeline = gst_parse_launch(describe(camera).c_str(), &error);
  if (error != nullptr) return fail(error);
  set(pipeline, "source", camera ? "device" : "location", argv[1]);
  set(pipeline, "recording", "location", argv[2]);

  g_autoptr(GstElement) detector = gst_bin_get_by_name(GST_BIN(pipeline), "detector");
  g_autoptr(GstJitWorker) worker = gst_jit_worker_new(detector, &error);
  if (error != nullptr) return fail(error);

  static_cast<void>(std::signal(SIGINT, [](int) { interrupted = true; }));
  g_autoptr(GstMessage) end = run(pipeline, worker);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR) {
    gst_message_parse_error(end, &error, nullptr);
    return fail(error);
  }

  gst_jit_worker_finish(worker);
  g_autoptr(GstStructure) stats = gst_jit_worker_get_stats(worker);
  guint64 frames = 0;
  gst_structure_get_uint64(stats, "processed", &frames);
  g_print("the detector has seen %" G_GUINT64_FORMAT " frames\n", frames);
  return 0;
}

// SPDX-License-Identifier: LGPL-2.1-or-later

// What muxers, appsink and sinks of sound make of paced streams, in virtual time.

#include <gst/app/gstappsink.h>

#include <algorithm>
#include <filesystem>

#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr double kCostMs = 110;
constexpr const char* kLossless = "x264enc threads=1 tune=zerolatency pass=quant quantizer=0";
constexpr const char* kDecoder = "avdec_h264 max-threads=1";
constexpr const char* kMicrophone =
    "audiotestsrc is-live=true wave=pink-noise samplesperbuffer=480 ! "
    "audio/x-raw,format=S16LE,rate=48000,channels=1 ! identity name=spoken";

// Each kind of element, before a stage that is slower than the camera.
std::vector<std::string> paced_videos() {
  const std::string work = " ! identity name=work";
  return {
      camera() + " ! jitsrc ! videoconvert ! jitfilter" + work,
      camera() + " ! typebroker name=b ! fakesink  b. ! video/x-raw,format=I420,width=32" + work,
      camera() + " ! jitsrc ! join.  " + camera(25, "other") + " ! jitsrc ! join.  " +
          "jitfuse name=join element=\"compositor sink_1::xpos=64\" ! video/x-raw,format=I420" +
          work};
}

std::string bytes_of(GstBuffer* buffer) {
  std::string bytes(gst_buffer_get_size(buffer), '\0');
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

struct Track {
  void listen(Pipeline& pipeline, const char* element) {
    pipeline.on_buffer(element, [this](GstBuffer* buffer) {
      contents.push_back(bytes_of(buffer));
      stamps.push_back(buffer->pts);
      end = buffer->pts + buffer->duration;
    });
  }

  [[nodiscard]] std::string joined() const {
    std::string whole;
    for (const std::string& each : contents) whole += each;
    return whole;
  }

  [[nodiscard]] double ms_to(GstClockTime time) const {
    return static_cast<double>(GST_CLOCK_DIFF(stamps.front(), time)) / GST_MSECOND;
  }

  std::vector<std::string> contents;
  std::vector<GstClockTime> stamps;
  GstClockTime end = 0;
};

struct Folder {
  Folder() = default;
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path); }

  std::string path = StringPtr(g_dir_make_tmp(nullptr, nullptr)).get();
};

void record(Rig& rig, double seconds, double cost_ms = kCostMs) {
  rig.set_cost("work", cost_ms);
  rig.run(seconds);
  rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
  CHECK(rig.run_to_end(5));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  const bool too_slow =
      ObjectPtr<GstElement>(gst_bin_get_by_name(GST_BIN(rig.get()), "mux")) != nullptr;
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), too_slow ? 1U : 0U);
  if (too_slow) CHECK_CONTAINS(warnings(rig), "cannot keep up");
}

Track play_back(const std::string& description) {
  Track track;
  Rig player(description + " ! fakesink name=sink");
  track.listen(player, "sink");
  CHECK(player.run_to_end(1));
  CHECK(player.messages(GST_MESSAGE_ERROR).empty());
  return track;
}

// MP4 counts in units of 1/3000 s here.
void check_same_timing(const Track& played, const Track& recorded, std::size_t may_lack) {
  CHECK_LE(recorded.stamps.size() - played.stamps.size(), may_lack);
  for (std::size_t i = 0; i < played.stamps.size(); ++i)
    CHECK_LE(std::abs(played.ms_to(played.stamps[i]) - recorded.ms_to(recorded.stamps[i])), 1);
}

TEST_CASE(mp4_has_each_result_at_its_time_and_lasts_as_long_as_the_recording) {
  for (const std::string& video : paced_videos()) {
    // The second has lookahead and reorders frames.
    for (const std::string encoder : {kLossless, "x264enc threads=1 b-adapt=false bframes=2"}) {
      const Folder folder;
      const std::string file = " location=" + folder.path + "/all.mp4";
      Track recorded;
      {
        Rig rig(video + " ! " + encoder + " ! mp4mux name=mux ! filesink async=false" + file);
        recorded.listen(rig, "work");
        record(rig, 6);
      }
      CHECK_GE(recorded.stamps.size(), 0.95 * 6000 / kCostMs);
      const Track played = play_back("filesrc" + file + " ! qtdemux ! " + kDecoder);
      // mp4mux ends a track by its DTS. If frames are reordered, and further apart at the end than
      // at the start, the last is in the file but beyond that end.
      check_same_timing(played, recorded, encoder == kLossless ? 0 : 1);
      CHECK_LE(std::abs(played.ms_to(played.end) - 6000), 2 * kCostMs);
      if (encoder == kLossless) CHECK(played.contents == recorded.contents);
    }
  }
}

TEST_CASE(split_files_each_decode_and_together_have_every_picture_and_all_the_sound) {
  for (const std::string& video : paced_videos()) {
    const Folder folder;
    Track recorded;
    Track spoken;
    {
      Rig rig(video + " ! " + kLossless +
              " key-int-max=9 ! splitmuxsink name=mux muxer-factory=qtmux async-finalize=true "
              "max-size-time=2500000000 location=" +
              folder.path + "/%d.mov  " + kMicrophone + " ! jitsrc ! mux.audio_0");
      recorded.listen(rig, "work");
      spoken.listen(rig, "spoken");
      record(rig, 7);
    }
    CHECK_GE(recorded.stamps.size(), 0.95 * 7000 / kCostMs);
    std::string pictures;
    std::string sound;
    int files = 0;
    for (std::string file;
         std::filesystem::exists(file = folder.path + "/" + std::to_string(files) + ".mov");
         ++files) {
      const std::string demuxer = "filesrc location=" + file + " ! qtdemux ! ";
      const Track part = play_back(demuxer + kDecoder);
      CHECK_LE(part.ms_to(part.end), 2500);
      pictures += part.joined();
      sound += play_back(demuxer + "audio/x-raw").joined();
    }
    CHECK_GE(files, 3);
    CHECK(pictures == recorded.joined());
    CHECK_EQ(sound.size(), spoken.joined().size());
    CHECK(sound == spoken.joined());
  }
}

TEST_CASE(work_in_an_appsinks_callback_sets_the_pace) {
  for (const std::string& video : paced_videos()) {
    Track sent;
    std::vector<std::string> pulled;
    Rig rig(video + " ! appsink name=app emit-signals=true sync=false");
    sent.listen(rig, "work");
    rig.meter("work");
    g_signal_connect(rig.element("app").get(), "new-sample",
                     G_CALLBACK(+[](GstAppSink* sink, std::vector<std::string>* into) {
                       const SamplePtr sample(gst_app_sink_pull_sample(sink));
                       into->push_back(bytes_of(gst_sample_get_buffer(sample.get())));
                       spend(kCostMs);
                       return GST_FLOW_OK;
                     }),
                     &pulled);
    record(rig, 6, 0);
    CHECK(pulled == sent.contents);
    const Figures figures = rig.figures(2, 6);
    CHECK_GE(figures.fps, 0.95 * 1000 / kCostMs);
    CHECK_LE(figures.worst_ms, kCostMs + 100);
  }
}

TEST_CASE(sound_beside_slow_video_reaches_a_synced_sink_whole_and_in_time) {
  for (const char* way : {"jitsrc ! jitfilter", "typebroker ! audio/x-raw,format=F32LE",
                          "jitsrc ! jitfuse element=audiomixer"}) {
    Track spoken;
    Track heard;
    // The sink drops what is late, as a sound card would.
    Rig rig(paced_videos().front() + " ! fakesink sync=true  " + kMicrophone + " ! " + way +
            " ! audioconvert dithering=none ! audio/x-raw,format=S16LE ! "
            "fakesink name=speaker sync=true max-lateness=0");
    spoken.listen(rig, "spoken");
    heard.listen(rig, "speaker");
    rig.meter("speaker");
    record(rig, 8);
    // No sink plays until the first picture is ready.
    CHECK_LE(spoken.ms_to(heard.stamps.front()), kCostMs);
    CHECK(spoken.joined().ends_with(heard.joined()));
    // Each change of the latency would be a gap.
    const Figures delay = rig.figures(1);
    CHECK_LE(delay.worst_ms - delay.mean_ms, 0.01);
  }
}

}  // namespace
}  // namespace jit::test

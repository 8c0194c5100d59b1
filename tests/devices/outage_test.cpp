// SPDX-License-Identifier: LGPL-2.1-or-later

// An owned camera that is away, in virtual time.

#include <gst/audio/gstaudiosink.h>

#include <array>
#include <atomic>
#include <cmath>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

enum class Fault : std::uint8_t { kNone, kAbsent, kSilent, kEnded, kCountsFromZero };

// Stands behind a live source, and gives it the fault that the test names.
class Cable {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "Cable";
  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(klass, "Cable", "Generic", "Fails", "The tests");
    add_any_pad_templates(klass);
  }

  explicit Cable(GstElement* self)
      : self_(self), input_(add_pad(self, "sink", this)), output_(add_pad(self, "src", this)) {
    GST_PAD_SET_PROXY_CAPS(input_);
    GST_PAD_SET_PROXY_CAPS(output_);
    gst_pad_set_chain_function(input_, pad_function<&Cable::chain>);
  }

  bool before_state_change(GstStateChange transition) {
    return transition != GST_STATE_CHANGE_NULL_TO_READY || is_present();
  }

  static inline std::atomic<Fault> fault = Fault::kNone;

 private:
  bool is_present() {
    if (fault != Fault::kAbsent) return true;
    GST_ELEMENT_ERROR(self_, RESOURCE, NOT_FOUND, ("No device at x://me:hunter2@host."), (nullptr));
    return false;
  }

  GstFlowReturn chain(GstBuffer* pushed) {
    BufferPtr buffer(gst_buffer_make_writable(pushed));
    if (!is_present()) return GST_FLOW_ERROR;
    if (fault == Fault::kSilent) return GST_FLOW_OK;
    if (fault == Fault::kEnded) return GST_FLOW_EOS;
    if (!first_) first_ = buffer->pts;
    if (fault == Fault::kCountsFromZero) buffer->dts = buffer->pts -= *first_;
    return gst_pad_push(output_, buffer.release());
  }

  GstElement* self_;
  GstPad* input_;
  GstPad* output_;
  std::optional<GstClockTime> first_;
};

// A sound card that takes 10 ms for each write.
void register_speaker() {
  const auto fill = [](gpointer klass, gpointer /*data*/) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Speaker", "Sink/Audio",
                                          "Plays nothing", "The tests");
    const CapsPtr caps(gst_caps_from_string(GST_AUDIO_CAPS_MAKE("S16LE") ", layout=interleaved"));
    gst_element_class_add_pad_template(
        GST_ELEMENT_CLASS(klass),
        gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps.get()));
    auto* card = static_cast<GstAudioSinkClass*>(klass);
    card->prepare = [](GstAudioSink*, GstAudioRingBufferSpec*) -> gboolean { return TRUE; };
    card->unprepare = [](GstAudioSink*) -> gboolean { return TRUE; };
    card->write = [](GstAudioSink*, gpointer, guint bytes) {
      spend(10);
      return static_cast<gint>(bytes);
    };
  };
  static const GType type =
      g_type_register_static_simple(GST_TYPE_AUDIO_SINK, "Speaker", sizeof(GstAudioSinkClass), fill,
                                    sizeof(GstAudioSink), nullptr, GTypeFlags{});
  gst_element_register(nullptr, "speaker", GST_RANK_NONE, type);
}

std::string owning(const std::string& source, const std::string& properties = "") {
  gst_element_register(nullptr, "cable", GST_RANK_NONE, ElementType<Cable>::get());
  return "jitsrc name=gate " + properties + " source=\"" + source + "\"";
}

std::string faulty(const std::string& properties = "") {
  return owning(camera(10) + " ! cable", properties);
}

constexpr const char* kSink = " ! fakesink name=sink sync=true";
constexpr const char* kMicrophone = "audiotestsrc is-live=true samplesperbuffer=4410";

struct Site : Rig {
  explicit Site(const std::string& description, Fault fault = Fault::kNone) : Rig(description) {
    Cable::fault = fault;
    meter("sink");
  }

  [[nodiscard]] std::vector<const GstStructure*> notices(const char* name) const {
    std::vector<const GstStructure*> found;
    for (GstMessage* message : messages(GST_MESSAGE_ELEMENT)) {
      if (gst_message_has_name(message, name)) found.push_back(gst_message_get_structure(message));
    }
    return found;
  }
  [[nodiscard]] std::size_t losses() const { return notices("jit-source-lost").size(); }
  [[nodiscard]] std::string cause() const {
    return gst_structure_get_string(notices("jit-source-lost").at(0), "cause");
  }
  [[nodiscard]] bool lost() const {
    gboolean value = FALSE;
    CHECK(gst_structure_get_boolean(stats("gate").get(), "lost", &value));
    return value != FALSE;
  }
  /// Whether the meter gets the camera's full rate over the next second.
  bool flows(const std::string& meter = "sink") {
    const std::size_t before = shown(meter).size();
    run(1);
    return shown(meter).size() - before >= 9;
  }
  void end() {
    complete([&] { CHECK(gst_element_send_event(get(), gst_event_new_eos())); });
    CHECK(run_to_end(2));
    CHECK(messages(GST_MESSAGE_ERROR).empty());
  }
};

TEST_CASE(a_flush_ends_though_the_source_is_lost_meanwhile) {
  Site site(faulty("timeout=1000000000") + kSink);
  site.run(1);
  site.complete([&] { gst_element_send_event(site.get(), gst_event_new_flush_start()); });
  Cable::fault = Fault::kAbsent;
  site.run(3);
  CHECK(site.lost());
  site.complete([&] { gst_element_send_event(site.get(), gst_event_new_flush_stop(FALSE)); });
  Cable::fault = Fault::kNone;
  site.run(3);
  CHECK(site.flows());
}

TEST_CASE(each_way_to_be_lost_is_told_once_and_outlived) {
  for (const auto& [fault, cause] : {std::pair(Fault::kAbsent, "No device at x://***@host"),
                                     {Fault::kSilent, "no frame for 1.2 s"},
                                     {Fault::kEnded, "has ended"}}) {
    for (const double healthy : {0.0, 1.0}) {
      Site site(faulty("timeout=1000000000") + kSink, healthy > 0 ? Fault::kNone : fault);
      site.run(healthy);
      Cable::fault = fault;
      CHECK(!site.run_to_end(5));
      CHECK(site.lost());
      CHECK_GE(number(site.stats("gate"), "restarts"), 2U);
      Cable::fault = Fault::kNone;
      site.run(2.5);
      CHECK(site.flows());
      CHECK(!site.lost());
      CHECK_EQ(site.losses(), 1U);
      CHECK_CONTAINS(site.cause(), cause);
      CHECK_EQ(site.notices("jit-source-returned").size(), 1U);
      CHECK_EQ(site.messages(GST_MESSAGE_WARNING).size(), 1U);
    }
  }
}

TEST_CASE(other_cameras_run_while_one_is_away) {
  constexpr std::array kConsumers{
      " ! fakesink sync=true", " ! jpegenc ! matroskamux ! fakesink", " ! decodebin ! fakesink",
      " ! jpegenc ! splitmuxsink muxer=matroskamux sink=fakesink",
      " ! typebroker name=b b. ! video/x-raw,format=RGB ! fakesink sync=true b. ! appsink "
      "drop=true"
      " max-buffers=1 wait-on-eos=false"};
  for (const char* consumer : kConsumers) {
    for (const auto& [fault, wait] : {std::pair(Fault::kAbsent, 0.5), {Fault::kSilent, 3.5}}) {
      if (fault == Fault::kSilent && consumer != kConsumers.front()) continue;
      Site site(faulty() + consumer + " " + camera(10, "other") + " ! jitsrc" + kSink, fault);
      site.run(wait);
      CHECK_EQ(GST_STATE(site.get()), GST_STATE_PLAYING);
      CHECK(site.flows());
      site.change_state(GST_STATE_PAUSED);
      site.change_state(GST_STATE_PLAYING);
      site.run(0.5);
      CHECK(site.flows());
      Cable::fault = Fault::kNone;
      site.run(3);
      CHECK_GE(number(site.stats("gate"), "admitted"), 9U);
      site.end();
    }
  }
}

TEST_CASE(camera_that_is_away_can_be_added_ended_and_removed) {
  for (const bool ends : {false, true}) {
    Site site(camera(10, "other") + " ! jitsrc" + kSink, Fault::kAbsent);
    site.run(1);
    const std::string text = faulty() + " ! jpegenc ! splitmuxsink muxer=matroskamux sink=fakesink";
    const auto bin = adopt(gst_parse_bin_from_description(text.c_str(), FALSE, nullptr));
    gst_bin_add(GST_BIN(site.get()), bin.get());
    site.complete([&] { CHECK(gst_element_sync_state_with_parent(bin.get())); });
    site.run(0.5);
    CHECK_EQ(GST_STATE(site.get()), GST_STATE_PLAYING);
    CHECK_EQ(GST_STATE(bin.get()), GST_STATE_PLAYING);
    if (ends) site.end();
    site.complete([&] { gst_element_set_state(bin.get(), GST_STATE_NULL); });
    gst_bin_remove(GST_BIN(site.get()), bin.get());
    CHECK(ends || site.flows());
  }
}

TEST_CASE(automatic_timeout_follows_the_rhythm) {
  Site site(faulty() + kSink);
  site.run(11);
  Cable::fault = Fault::kSilent;
  site.run(4.5);
  CHECK(!site.lost());
  site.run(1);
  CHECK(site.lost());
}

TEST_CASE(slow_or_bursting_camera_is_not_lost) {
  for (const char* rate : {"1/15", "1/300"}) {
    Site site(
        owning(std::string("videotestsrc is-live=true ! video/x-raw,width=16,framerate=") + rate) +
        kSink);
    site.run(35);
    CHECK_EQ(site.losses(), 0U);
  }
  Site site(faulty() + kSink);
  for (int burst = 0; burst < 3; ++burst) {
    Cable::fault = Fault::kNone;
    site.run(0.5);
    Cable::fault = Fault::kSilent;
    site.run(8);
  }
  CHECK_EQ(site.losses(), 0U);
}

TEST_CASE(slow_camera_that_states_no_rate_is_given_longer_each_time) {
  Site site(owning("videotestsrc is-live=true ! video/x-raw,width=16,framerate=1/15 ! capssetter "
                   "caps=video/x-raw,framerate=0/1") +
            kSink);
  site.run(60);
  CHECK_EQ(number(site.stats("gate"), "restarts"), 1U);
}

TEST_CASE(time_in_which_it_could_not_deliver_is_no_silence) {
  Site site(faulty("timeout=1000000000 policy=off") + " ! identity name=work" + kSink);
  std::atomic<double> ms = 0;
  site.set_cost("work", [&] { return ms.exchange(0); });
  site.run(1);
  site.change_state(GST_STATE_PAUSED);
  site.run(5);
  site.change_state(GST_STATE_PLAYING);
  site.run(1);
  ms = 5000;
  site.run(6);
  site.leap(5);
  site.run(1);
  CHECK_EQ(site.losses(), 0U);
}

TEST_CASE(jitter_buffer_is_waited_for) {
  Site site(owning(camera(10) + " ! videoconvert ! rtpvrawpay ! rtpjitterbuffer latency=15000 ! "
                                "rtpvrawdepay") +
            kSink);
  site.run(16);
  CHECK_GE(number(site.stats("gate"), "admitted"), 1U);
  CHECK_EQ(site.losses(), 0U);
}

TEST_CASE(application_may_be_silent_and_timeout_may_be_off) {
  for (const std::string& gate :
       {owning("appsrc is-live=true"), faulty("timeout=18446744073709551615")}) {
    Site site(gate + kSink, Fault::kSilent);
    site.run(12);
    CHECK_EQ(site.losses(), 0U);
  }
}

TEST_CASE(running_time_goes_on_when_a_camera_counts_from_zero) {
  Site site(faulty() + kSink, Fault::kCountsFromZero);
  for (const double away : {0.05, 5.0}) {
    site.run(1);
    Cable::fault = Fault::kAbsent;
    site.run(away + 0.1);
    Cable::fault = Fault::kCountsFromZero;
    site.run(2.5);
    // A sink that waits for the clock shows late frames at once.
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(site.element("sink").get(), "sink"));
    const auto time = running_time(pad.get(), site.shown().back().pts).value_or(0ns);
    CHECK_LE(std::abs(site.second() - to_seconds(time)), 0.3);
  }
}

TEST_CASE(recording_goes_on_after_an_outage) {
  for (const char* recorder : {"splitmuxsink muxer=matroskamux sink=fakesink",
                               "mp4mux fragment-duration=500 streamable=true ! fakesink"}) {
    for (const char* joint : {"", "! typebroker "}) {
      Site site(faulty() + " " + joint + "! x264enc tune=zerolatency threads=1 key-int-max=7 ! " +
                "identity name=sink ! " + recorder);
      site.run(1);
      Cable::fault = Fault::kAbsent;
      site.run(1);
      Cable::fault = Fault::kNone;
      site.run(2);
      CHECK(site.flows());
      site.end();
    }
  }
}

TEST_CASE(audio_goes_through_restarts_in_either_order) {
  const std::string video = camera(10) + " ! cable ";
  for (const std::string& source : {video + kMicrophone, kMicrophone + (" " + video)}) {
    Site site(
        owning(source) + " gate.src" + kSink + " gate.audio ! audio/x-raw ! fakesink name=ear",
        Fault::kAbsent);
    site.meter("ear");
    for (int outage = 0; outage < 2; ++outage) {
      Cable::fault = Fault::kAbsent;
      site.run(1);
      Cable::fault = Fault::kNone;
      site.run(2);
      CHECK(site.flows() && site.flows("ear"));
    }
    site.end();
  }
}

TEST_CASE(audio_that_is_unlinked_absent_or_stopped_holds_up_no_video) {
  const std::string source = camera(10) + " " + kMicrophone + " ! cable ! audioconvert";
  const std::string muxer =
      " gate.src ! jpegenc ! identity name=sink ! matroskamux name=mux ! "
      "fakesink gate.audio ! mux.";
  for (const auto& [rest, healthy, warnings] :
       {std::tuple(std::string(kSink), 1.0, 0U), {muxer, 0.0, 1U}, {muxer, 1.0, 2U}}) {
    for (const Fault fault : {Fault::kSilent, Fault::kEnded}) {
      if (fault == Fault::kEnded && warnings < 2) continue;
      Site site(owning(source) + rest, healthy > 0 ? Fault::kNone : fault);
      site.run(healthy);
      Cable::fault = fault;
      site.run(14);
      CHECK(site.flows());
      if (warnings < 2) CHECK_GE(site.shown().size(), 145U);
      CHECK_EQ(site.messages(GST_MESSAGE_WARNING).size(), warnings);
      site.end();
    }
  }
}

TEST_CASE(sound_card_does_not_wait_for_a_camera_that_is_away) {
  register_speaker();
  Site site(owning(camera(10) + " ! cable " + kMicrophone) + " gate.src" + kSink +
                " gate.audio ! identity name=ear ! speaker provide-clock=false",
            Fault::kAbsent);
  site.meter("ear");
  site.run(0.5);
  CHECK_EQ(GST_STATE(site.get()), GST_STATE_PLAYING);
  Cable::fault = Fault::kNone;
  site.run(1);
  CHECK(site.flows("ear"));
  site.end();
}

TEST_CASE(file_keeps_all_of_its_audio) {
  Site site(owning("videotestsrc num-buffers=5 audiotestsrc num-buffers=300") + " gate.src" +
            kSink + " gate.audio ! fakesink name=ear sync=true");
  site.meter("ear");
  CHECK(site.run_to_end(8));
  CHECK_EQ(site.shown("sink").size(), 5U);
  CHECK_EQ(site.shown("ear").size(), 300U);
}

TEST_CASE(bad_description_shows_no_password) {
  for (const char* text :
       {"nonesuch location=rtsp://me:hunter2@host/a", "nonesuch location=me:hunter2@host",
        "nonesuch location=rtsp://me:a!hunter2@host/a",
        "nonesuch location='x://me:a/b@ hunter2@host'", "fakesrc user-pw=a&hunter2",
        "fakesrc user-pw=\"a hunter2\"", "fakesrc proxy-pw = hunter2", "nonesuch://me:hunter2@host",
        "fakesrc sizemax=x://a:hunter2@b",
        "nonesuch location=http://host/a?user=me&pwd=hunter2&b=c",
        "nonesuch location=rtsp://host/user=me_password=hunter2_channel=1"}) {
    Site site(std::string("jitsrc name=gate") + kSink);
    g_object_set(site.element("gate").get(), "source", text, nullptr);
    CHECK(site.run_to_end(1));
    const std::string said = text_of(site.messages(GST_MESSAGE_ERROR).at(0));
    CHECK_CONTAINS(said, "***");
    CHECK_EQ(said.find("hunter2") == std::string::npos ? "" : said, "");
  }
}

TEST_CASE(camera_that_can_never_work_is_an_error) {
  for (const std::string& source :
       {std::string("rtspsrc"),
        camera() + " ! cable ! capssetter caps=video/x-raw,width=0 ! jpegenc"}) {
    Site site(owning(source) + kSink);
    CHECK(site.run_to_end(1));
    CHECK(!site.messages(GST_MESSAGE_ERROR).empty());
  }
}

}  // namespace
}  // namespace jit::test

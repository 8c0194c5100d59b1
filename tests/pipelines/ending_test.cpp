// SPDX-License-Identifier: LGPL-2.1-or-later

// EOS for a recorder whose owned source hangs.

#include <atomic>

#include "gst/base/element.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

enum class Step : std::uint8_t { kNothing, kReading, kStarting, kStopping };

// Passes frames, and hangs in the step that the test names, as a camera's driver does.
class Snag {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "Snag";
  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(klass, "Snag", "Generic", "Hangs", "The tests");
    add_any_pad_templates(klass);
  }

  explicit Snag(GstElement* self)
      : input_(add_pad(self, "sink", this)), output_(add_pad(self, "src", this)) {
    GST_PAD_SET_PROXY_CAPS(input_);
    gst_pad_set_chain_function(input_, pad_function<&Snag::chain>);
  }

  static bool before_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) pass(Step::kStarting);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) pass(Step::kStopping);
    return true;
  }

  static void hang_in(Step step) {
    hanging_ = step;
    hanging_.notify_all();
  }

 private:
  static void pass(Step step) { hanging_.wait(step); }
  GstFlowReturn chain(GstBuffer* buffer) {
    pass(Step::kReading);
    return gst_pad_push(output_, buffer);
  }

  static inline std::atomic<Step> hanging_ = Step::kNothing;
  GstPad* input_;
  GstPad* output_;
};

std::string recorder(const std::string& source) {
  gst_element_register(nullptr, "snag", GST_RANK_NONE, ElementType<Snag>::get());
  return "jitsrc name=gate skip=never source=\"" + source +
         "\" ! identity name=frames ! matroskamux ! fakesink";
}

struct Recorder : Rig {
  explicit Recorder(const std::string& source = camera() + " ! snag") : Rig(recorder(source)) {
    meter("frames");
  }
  ~Recorder() { Snag::hang_in(Step::kNothing); }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void fail_camera() {
    GST_ELEMENT_ERROR(element("camera").get(), RESOURCE, READ, ("Unplugged."), (nullptr));
  }
  void send_eos() {
    const double sent = second();
    complete([&] { CHECK(gst_element_send_event(get(), gst_event_new_eos())); });
    CHECK_EQ(second(), sent);
  }
  void check_end_within(double seconds) {
    CHECK(run_to_end(seconds));
    CHECK(messages(GST_MESSAGE_ERROR).empty());
  }
};

TEST_CASE(while_it_hangs_in_a_read) {
  for (const double healthy : {1.0, 0.0}) {
    Recorder rig;
    if (healthy > 0) rig.run(healthy);
    Snag::hang_in(Step::kReading);
    rig.run(1);
    rig.send_eos();
    rig.check_end_within(1.2);
    const std::size_t frames = rig.shown().size();
    Snag::hang_in(Step::kNothing);
    rig.run(0.5);
    CHECK_EQ(rig.shown().size(), frames);
    CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  }
}

TEST_CASE(while_it_hangs_and_the_pipeline_is_paused) {
  Recorder rig("videotestsrc is-live=true ! snag");
  rig.run(1);
  Snag::hang_in(Step::kReading);
  rig.run(0.5);
  rig.complete([&] { rig.set_state(GST_STATE_PAUSED); });
  rig.send_eos();
  rig.complete([&] { rig.set_state(GST_STATE_PLAYING); });
  rig.check_end_within(1.2);
}

TEST_CASE(at_each_step_of_a_restart) {
  for (const auto& [step, after, most] : {std::tuple(Step::kNothing, 0.05, 0.1),
                                          {Step::kStopping, 1, 0.1},
                                          {Step::kStarting, 1, 1.2}}) {
    Recorder rig;
    rig.run(1);
    Snag::hang_in(step);
    rig.fail_camera();
    rig.run(after);
    rig.send_eos();
    rig.check_end_within(most);

    Snag::hang_in(Step::kNothing);
    rig.change_state(GST_STATE_READY);
    const std::size_t frames = rig.shown().size();
    rig.run(1);
    CHECK_GE(rig.shown().size(), frames + 29);
  }
}

TEST_CASE(a_failure_after_the_eos_is_no_error) {
  Recorder rig;
  rig.run(1);
  Snag::hang_in(Step::kReading);
  rig.run(0.1);
  rig.send_eos();
  rig.fail_camera();
  rig.check_end_within(0.1);
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)), "Unplugged");
}

TEST_CASE(while_it_has_no_output_yet) {
  Recorder rig("appsrc is-live=true ! decodebin");
  rig.run(1);
  rig.send_eos();
  rig.check_end_within(1.2);
}

TEST_CASE(a_healthy_source_hands_over_all_that_it_holds) {
  Recorder rig(camera() + " ! identity name=made ! queue max-size-time=0 ! identity name=encoder");
  rig.meter("made");
  rig.set_cost("encoder", 100);
  rig.run(1);
  rig.send_eos();
  rig.check_end_within(3);
  CHECK_GE(rig.shown("made").size(), 30U);
  CHECK_EQ(rig.shown("frames").size(), rig.shown("made").size());
}

TEST_CASE(a_stop_follows_an_eos_that_waits_for_a_held_source) {
  Rig rig("jitsrc source=videotestsrc ! appsink max-buffers=1");
  rig.run(20);
  rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(GST_STATE(rig.get()), GST_STATE_NULL);
}

}  // namespace
}  // namespace jit::test

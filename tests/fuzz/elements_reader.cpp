// SPDX-License-Identifier: LGPL-2.1-or-later

// Custom events at every pad of playing elements, in virtual time. A sound control event is
// believed, and may stop a gate for an hour. No other may stop a frame.

#include <array>
#include <map>
#include <span>

#include "tests/fuzz/event_script.hpp"
#include "tests/fuzz/reader.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::fuzz {
namespace {

constexpr std::size_t kMostEvents = 256;
constexpr int kMostPauses = 2;
// Each of these stands between two of our elements, or at an end.
constexpr std::array kPlaces{"in0", "gated", "staged", "shared", "left",
                             "in1", "right", "joined", "copied"};

std::string graph() {
  const std::string camera =
      "videotestsrc is-live=true ! video/x-raw,format=GRAY8,width=8,height=8,framerate=10/1";
  return camera +
         " ! identity name=in0 ! jitsrc ! identity name=gated ! jitfilter pool=fuzz workers=1"
         " ! identity name=staged ! typebroker name=b"
         " b. ! identity name=shared ! fakesink name=first sync=false async=false"
         " b. ! identity name=left ! join. " +
         camera +
         " ! identity name=in1 ! jitsrc policy=reactive ! identity name=right ! join."
         " jitfuse name=join align=timestamp ! identity name=joined"
         " ! jitfilter replicas=2 element=identity ! identity name=copied"
         " ! fakesink name=second sync=false async=false";
}

void send(const test::Rig& rig, ScriptedEvent& step) {
  const bool upstream = GST_EVENT_IS_UPSTREAM(step.event.get()) &&
                        (!GST_EVENT_IS_DOWNSTREAM(step.event.get()) || step.place % 2 == 1);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(
      rig.element(kPlaces.at(step.place / 2 % kPlaces.size())).get(), upstream ? "src" : "sink"));
  gst_pad_send_event(pad.get(), step.event.release());
}

// Moving the clock costs far more than an event, so it is done seldom.
void play(test::Rig& rig, std::span<ScriptedEvent> script) {
  for (int pauses = 0; !script.empty(); ++pauses) {
    std::uint8_t pause = 0;
    // A serialized event waits for the frame before it.
    rig.complete([&] {
      for (; !script.empty() && (pause == 0 || pauses >= kMostPauses); script = script.subspan(1)) {
        pause = script.front().pause;
        send(rig, script.front());
      }
    });
    if (pause > 0) rig.run(pause * 0.001);
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::map<char, std::string> kinds;
  for (const std::string& script : sound_scripts(2 * kPlaces.size()))
    kinds[script.front()] += script;
  std::vector<std::string> scripts;
  scripts.reserve(kinds.size());
  for (const auto& [kind, script] : kinds) scripts.push_back(script);
  return scripts;
}

bool feed(std::string_view bytes) {
  std::vector<ScriptedEvent> believed;
  std::vector<ScriptedEvent> others;
  for (ScriptedEvent& step : read_script(bytes, kMostEvents))
    (is_control_event(step.event.get()) ? believed : others).push_back(std::move(step));

  test::Rig rig(graph());
  rig.set_cost("copied", 150);
  for (const char* sink : {"first", "second"}) rig.meter(sink);
  rig.run(0.3);
  if (!others.empty()) {
    play(rig, others);
    const double end = rig.second();
    rig.run(0.6);
    for (const char* sink : {"first", "second"})
      FUZZ_REQUIRE(rig.figures(end + 0.2, 1e9, sink).count > 0);
  }
  play(rig, believed);
  rig.run(0.3);
  for (GstMessage* error : rig.messages(GST_MESSAGE_ERROR))
    g_error("%s", test::text_of(error).c_str());
  return others.empty();
}

}  // namespace jit::fuzz

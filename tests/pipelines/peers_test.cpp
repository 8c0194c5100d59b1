// SPDX-License-Identifier: LGPL-2.1-or-later

// Who gets in, and peers that misbehave. They are played on bare sockets, on loopback.

#include <atomic>
#include <fstream>
#include <list>

#include <mutex>
#include "gst/base/probe.hpp"
#include "gst/jit/gstjitmeta.h"
#include "plugins/jitnet/link/sender.hpp"
#include "tests/support/mock_peers.hpp"

namespace jit::test {
namespace {

TEST_CASE(subscriber_that_speaks_nonsense_is_dropped_with_a_message) {
  Door door;
  for (const auto& [bytes, cause] :
       {std::pair<std::string, const char*>("GET /", "not gst-jit's protocol"),
        {"JIT\x07\x02", "Version 7"},
        {encode(Attach{1}), "token"}}) {
    Client stranger(door.context, door.port);
    stranger.say(bytes);
    CHECK_CONTAINS(stranger.await<Bye>().reason, cause);
    await_text(door.publisher, GST_MESSAGE_WARNING, cause);
  }
  for (const auto& [bytes, cause] :
       {std::pair(encode(End{}), "out of place"), {encode(Ack{}), "acknowledgement"}}) {
    Client control(door.context, door.port);
    Client data(door.context, door.port);
    control.subscribe();
    data.say(encode(Attach{control.await<Accept>().token}));
    data.await<Frame>();
    for (int i = 0; i < 50; ++i) control.say(bytes);
    CHECK_CONTAINS(control.await<Bye>().reason, cause);
    await_text(door.publisher, GST_MESSAGE_WARNING, cause);
  }
}

TEST_CASE(subscriber_that_acknowledges_nothing_gets_one_window_and_is_dropped) {
  const Door door;
  Client control(door.context, door.port);
  Client data(door.context, door.port);
  control.subscribe("video/x-raw,format=GRAY8,width=512,height=512");
  data.say(encode(Attach{control.await<Accept>().token}));
  CHECK_CONTAINS(control.await<Bye>().reason, "silent");
  std::size_t bytes = 0;
  for (Parts parts; !(parts = data.socket.receive()).empty();) bytes += parts.back().size();
  CHECK_GE(bytes, 512U * 512);
  CHECK_LE(bytes, Sender::kWindowBytes);
}

TEST_CASE(port_takes_only_so_many_subscribers) {
  const Door door;
  std::list<Client> clients;
  while (clients.size() < Server::kMostPeers - 1) clients.emplace_back(door.context, door.port);
  Client last(door.context, door.port);
  for (Client& client : clients) client.subscribe();
  for (Client& client : clients) client.await<Accept>();
  last.subscribe();
  CHECK_CONTAINS(last.await<Bye>().reason, "limit of 256");
}

TEST_CASE(impossible_and_absurd_wishes_fail_only_their_subscribers) {
  const std::string uri = "uri=jit://" + free_port() + "/door";
  Playing publisher(camera() + " ! brokersink " + uri);
  for (const auto& [wish, cause] : {std::pair("audio/x-raw", "no type map leads there"),
                                    {"video/x-raw,width=30000", "width"}}) {
    Playing subscriber("brokersrc " + uri + " ! " + wish + " ! fakesink");
    await_text(subscriber, GST_MESSAGE_ERROR, cause);
  }
  Playing(viewer(uri)).await_frames(3);
  CHECK(!publisher.serve_bus());
}

TEST_CASE(subscriber_that_keeps_coming_back_does_not_flood_the_bus) {
  Door door;
  constexpr std::size_t kVisits = 30;
  for (std::size_t visit = 0; visit < kVisits; ++visit) {
    Client control(door.context, door.port);
    Client data(door.context, door.port);
    control.subscribe("audio/x-raw");
    data.say(encode(Attach{control.await<Accept>().token}));
    CHECK_CONTAINS(control.await<Bye>().reason, "no type map leads there");
  }
  await_text(door.publisher, GST_MESSAGE_WARNING, "no type map leads there");
  door.publisher.serve_bus();
  CHECK(door.publisher.messages(GST_MESSAGE_WARNING).size() < kVisits);
}

TEST_CASE(on_a_shared_port_the_stream_that_was_asked_for_warns) {
  const std::string port = free_port();
  Playing first(camera(100) + " ! brokersink uri=jit://" + port + "/alley");
  Playing asked(camera(100) + " ! brokersink uri=jit://" + port + "/door");
  Client client(std::make_shared<zmq::context_t>(), port);
  client.subscribe("video/x-raw,width=30000");
  await_text(asked, GST_MESSAGE_WARNING, "Turned away");
  CHECK(!first.serve_bus() && first.messages(GST_MESSAGE_WARNING).empty());
}

TEST_CASE(age_is_right_when_the_publishers_clock_is_not_ours) {
  const std::string port = free_port();
  Impostor publisher(port);
  Pipeline subscriber("brokersrc name=src uri=jit://" + port + "/door ! fakesink name=sink");
  std::atomic<Time> by_meta;
  std::atomic<Time> by_timestamp;
  subscriber.on_buffer("sink", [&](GstBuffer* buffer) {
    const ObjectPtr<GstPad> pad(
        gst_element_get_static_pad(subscriber.element("sink").get(), "sink"));
    by_meta = Time(Duration(gst_jit_buffer_get_frame_meta(buffer)->capture_time));
    by_timestamp = Time(Duration(gst_element_get_base_time(subscriber.get())) +
                        running_time(pad.get(), buffer->pts).value_or(-1h));
  });
  subscriber.meter("sink");
  subscriber.set_state(GST_STATE_PLAYING);
  const Time began = now();
  publisher.greet();
  const Time captured = now();

  Span span;
  gst_segment_init(&span.segment, GST_FORMAT_TIME);
  Frame frame{captured + Impostor::kAhead - 500s, {}};
  frame.label.pts = 500 * GST_SECOND;
  frame.label.meta.emplace().capture_time = to_clock_time(captured + Impostor::kAhead);
  publisher.socket.send(parts_of({publisher.data, encode(span)}));
  publisher.socket.send(parts_of({publisher.data, encode(Message(std::move(frame))), "data"}));
  while (subscriber.shown().empty()) subscriber.serve_bus(GST_MSECOND);
  // No estimate is better than the round trip, and clocks are read a moment apart.
  const Duration doubt = now() - began;
  CHECK(abs(by_meta.load() - captured) <= doubt && abs(by_timestamp.load() - captured) <= doubt);
  CHECK_EQ(subscriber.shown()[0].pts, 500 * GST_SECOND);
}

enum class Timing : std::uint8_t { kUsual, kWallClock, kWallClockFromZero, kStartsLater, kNoClock };

void play_with(const Pipeline& pipeline, Timing timing) {
  const ObjectPtr<GstClock> wall = adopt(GST_CLOCK(
      g_object_new(GST_TYPE_SYSTEM_CLOCK, "clock-type", GST_CLOCK_TYPE_REALTIME, nullptr)));
  if (timing != Timing::kUsual)
    gst_pipeline_use_clock(GST_PIPELINE(pipeline.get()),
                           timing == Timing::kNoClock ? nullptr : wall.get());
  if (timing == Timing::kWallClockFromZero || timing == Timing::kStartsLater) {
    gst_element_set_start_time(pipeline.get(), GST_CLOCK_TIME_NONE);
    gst_element_set_base_time(
        pipeline.get(),
        timing == Timing::kStartsLater ? gst_clock_get_time(wall.get()) + 600 * GST_SECOND : 0);
  }
  pipeline.set_state(GST_STATE_PLAYING);
}

// Zero with no clock.
Duration running_now(const Pipeline& pipeline) {
  const ObjectPtr<GstClock> clock(gst_element_get_clock(pipeline.get()));
  if (!clock) return 0ns;
  return Duration(
      GST_CLOCK_DIFF(gst_element_get_base_time(pipeline.get()), gst_clock_get_time(clock.get())));
}

TEST_CASE(running_times_cross_a_link_whatever_the_clocks_and_base_times) {
  using enum Timing;
  // The frames are stamped this far ahead, so that they have a running time before the base time
  // too.
  constexpr Duration kLead = 2h;
  for (const auto& [theirs, ours] : {std::pair(kWallClock, kUsual),
                                     {kWallClockFromZero, kUsual},
                                     {kUsual, kWallClockFromZero},
                                     {kWallClockFromZero, kWallClockFromZero},
                                     {kStartsLater, kUsual},
                                     {kUsual, kStartsLater},
                                     {kNoClock, kUsual},
                                     {kUsual, kNoClock}}) {
    const std::string uri = "uri=jit://" + free_port() + "/door";
    const Pipeline publisher("appsrc name=app is-live=true format=time caps=a/b ! brokersink " +
                             uri);
    std::mutex mutex;
    std::vector<Duration> shifts;
    Pipeline subscriber("brokersrc " + uri + " ! fakesink name=sink sync=false async=false");
    const ObjectPtr<GstPad> pad(
        gst_element_get_static_pad(subscriber.element("sink").get(), "sink"));
    subscriber.on_buffer("sink", [&](GstBuffer* buffer) {
      const std::scoped_lock lock(mutex);
      shifts.push_back(running_time(pad.get(), buffer->pts).value_or(-1h) - Duration(buffer->pts));
    });
    const Time began = now();
    play_with(publisher, theirs);
    play_with(subscriber, ours);
    for (std::size_t count = 0; count < 3;) {
      const BufferPtr frame(gst_buffer_new_allocate(nullptr, 1, nullptr));
      frame->pts = to_clock_time(running_now(publisher) + kLead);
      GstFlowReturn flow = GST_FLOW_OK;
      g_signal_emit_by_name(publisher.element("app").get(), "push-buffer", frame.get(), &flow);
      CHECK(!subscriber.serve_bus(30 * GST_MSECOND));
      const std::scoped_lock lock(mutex);
      count = shifts.size();
    }
    const QueryPtr latency(gst_query_new_latency());
    gboolean live = FALSE;
    CHECK(gst_pad_peer_query(pad.get(), latency.get()));
    gst_query_parse_latency(latency.get(), &live, nullptr, nullptr);
    CHECK(live);
    const Duration expected =
        running_now(subscriber) - running_now(publisher) - (theirs == kNoClock ? kLead : 0ns);
    subscriber.set_state(GST_STATE_NULL);
    // No estimate is better than the round trip, and clocks are read a moment apart.
    for (const Duration shift : shifts) CHECK(abs(shift - expected) <= now() - began);
    if (ours == kNoClock) CHECK(shifts.front() == shifts.back());
  }
}

TEST_CASE(blocked_bus_handler_or_probe_holds_up_no_other_stream_on_its_port) {
  for (const bool in_probe : {false, true}) {
    const std::string at = "uri=jit://" + free_port();
    struct Trap {
      std::atomic<bool> caught = false;
      std::atomic<bool> open = false;
      void hold() {
        caught = true;
        caught.notify_all();
        open.wait(false);
      }
    } trap;
    const Playing blocked(camera() + " ! brokersink name=out " + at + "/blocked");
    const ObjectPtr<GstBus> bus(gst_element_get_bus(blocked.get()));
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(blocked.element("out").get(), "sink"));
    if (in_probe) {
      add_probe(pad.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, [&](GstPad*, GstPadProbeInfo* info) {
        if (gst_event_has_name(GST_PAD_PROBE_INFO_EVENT(info), "GstForceKeyUnit")) trap.hold();
        return GST_PAD_PROBE_OK;
      });
    } else {
      const auto handler = [](GstBus*, GstMessage* message, gpointer held) {
        if (gst_message_has_name(message, "jit-peer-connected")) static_cast<Trap*>(held)->hold();
        return GST_BUS_PASS;
      };
      gst_bus_set_sync_handler(bus.get(), handler, &trap, nullptr);
    }
    Playing first(viewer(at + "/blocked"));
    // A request that overtakes the data connection is ignored, so it waits for a frame.
    if (in_probe) first.await_frames(1);
    GstStructure* request = gst_structure_new_empty("GstForceKeyUnit");
    gst_element_send_event(first.element("sink").get(),
                           gst_event_new_custom(GST_EVENT_CUSTOM_UPSTREAM, request));
    trap.caught.wait(false);

    const Playing other(camera() + " ! brokersink " + at + "/other");
    Playing(viewer(at + "/other")).await_frames(3);
    trap.open = true;
    trap.open.notify_all();
    first.await_frames(3);
  }
}

TEST_CASE(publisher_that_speaks_nonsense_is_dropped_and_tried_again) {
  const std::string port = free_port();
  Impostor publisher(port);
  Playing subscriber(viewer("uri=jit://" + port + "/door"));
  for (const auto& [bytes, cause] :
       {std::pair<std::string, const char*>("junk", "not gst-jit's protocol"),
        {encode(Gap{}), "before any segment"},
        {encode(Frame{}), "number of parts"}}) {
    publisher.greet();
    publisher.socket.send(parts_of({publisher.data, bytes}));
    await_text(subscriber, GST_MESSAGE_WARNING, cause);
  }
  CHECK(!subscriber.serve_bus());
}

TEST_CASE(one_port_serves_several_streams_that_come_and_go) {
  const std::string at = "uri=jit://" + free_port();
  Playing early(viewer(at + "/b"));
  const Playing first(camera() + " ! brokersink " + at + "/a");
  Playing of_first(viewer(at + "/a"));
  for (std::size_t round = 1; round <= 2; ++round) {
    {
      const Playing second(camera() + " ! brokersink " + at + "/b");
      await_posted(early, "jit-peer-connected", round);
      early.await_frames(3);
    }
    await_posted(early, "jit-peer-lost", round);
  }
  of_first.await_frames(3);
  CHECK_EQ(count_posted(of_first, "jit-peer-lost"), 0U);
}

TEST_CASE(local_streams_that_share_a_socket_come_and_go_apart) {
  const OwnDirectory scratch;
  const auto stream = [](std::size_t number) {
    return camera(10) + " ! brokersink uri=jit:///" + std::to_string(number);
  };
  std::list<Playing> publishers;
  while (publishers.size() < 2 * Server::kMostLocal)
    publishers.emplace_back(stream(publishers.size()));
  // Each socket loses the stream that it was made for, and the first name comes back.
  while (publishers.size() > Server::kMostLocal) publishers.pop_front();
  publishers.emplace_back(stream(0));
  for (const std::size_t number : {std::size_t{0}, Server::kMostLocal})
    Playing(viewer("uri=jit:///" + std::to_string(number))).await_frames(1);
  publishers.clear();
  for (const auto& file : std::filesystem::directory_iterator(scratch.path / "streams"))
    CHECK(!file.is_socket());
}

TEST_CASE(only_keys_that_trust_each_other_connect) {
  const OwnDirectory scratch;
  const auto file = [&](const std::string& name) { return (scratch.path / name).string(); };
  for (const char* name : {"camera", "friend", "neighbour", "stranger"}) make_key_files(file(name));
  const auto keys = [&](const std::string& own, const std::string& trusted) {
    return " key-file=" + file(own) + " trusted-keys=" + file(trusted + ".pub");
  };
  std::ofstream(file("all.pub")) << std::ifstream(file("stranger.pub")).rdbuf()
                                 << std::ifstream(file("camera.pub")).rdbuf();
  const std::string at = "uri=jit://" + free_port();
  Playing publisher(camera() + " ! tee name=t ! brokersink " + at + "/door" +
                    keys("camera", "friend") + " t. ! brokersink " + at + "/yard" +
                    keys("camera", "neighbour"));

  std::list<std::pair<Playing, const char*>> refused;
  for (const auto& [settings, cause] :
       {std::pair(keys("stranger", "camera"), "does not trust this key"),
        {keys("neighbour", "camera"), "not trusted for that stream"},
        {keys("friend", "stranger"), "key that is trusted here"},
        {"", "needs key-file"}})
    refused.emplace_back(viewer(at + "/door" + settings), cause);
  Playing(viewer(at + "/door" + keys("friend", "all"))).await_frames(3);
  for (auto& [subscriber, cause] : refused) {
    await_text(subscriber, GST_MESSAGE_WARNING, cause);
    CHECK(subscriber.shown().empty());
  }
  await_text(publisher, GST_MESSAGE_WARNING, "is not trusted");
}

TEST_CASE(bad_settings_are_errors_that_name_the_cause) {
  const OwnDirectory scratch;
  const std::string port = free_port();
  const std::string key = scratch.path / "key";
  make_key_files(key);
  const Playing holder(camera() +
                       " ! tee name=t ! brokersink uri=jit:///door t. ! brokersink uri=jit://" +
                       port + "/yard");
  const std::string other_port = free_port();
  const Impostor occupant(other_port);
  for (const auto& [settings, cause] :
       {std::pair<std::string, const char*>("", "Set uri"),
        {"uri=door", "not a stream's URI"},
        {"uri=jit:///door", "taken"},
        {"uri=jit://" + port + "/yard", "taken"},
        {"uri=jit://" + other_port + "/door", "in use"},
        {"uri=jit://" + port + "/b insecure=true", "same insecure and group"},
        {"uri=jit://0.0.0.0:9/door", "insecure=true"},
        {"uri=jit://[::]:9/door", "insecure=true"},
        {"uri=jit:///a key-file=" + key, "both key-file and trusted-keys"},
        {"uri=jit:///a key-file=" + key + " trusted-keys=" + key, "this is a secret key"},
        {"uri=jit://" + port + "/b key-file=" + key + " trusted-keys=" + key + ".pub",
         "same key-file"}}) {
    Playing failing("fakesrc ! brokersink " + settings);
    CHECK(failing.serve_bus());
    CHECK_CONTAINS(text_of(failing.messages(GST_MESSAGE_ERROR).at(0)), cause);
  }
  Playing failing(viewer("uri=jit://nowhere/door"));
  await_text(failing, GST_MESSAGE_ERROR, "both a host and a port");
  Playing(viewer("uri=jit:///door")).await_frames(1);
}

}  // namespace
}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// What a peer can make either end hold, and what is lost with a link.

#include <sys/un.h>

#include "gst/names/directory/directory.hpp"
#include "plugins/jitnet/link/listening_socket.hpp"
#include "tests/support/mock_peers.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr const char* kFile = "videotestsrc ! video/x-raw,width=64,height=48";

Descriptor tcp_socket(decltype(connect) action, const std::string& port) {
  Descriptor made(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(std::stoi(port.substr(port.find(':') + 1))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)},
                            .sin_zero = {}};
  CHECK(action(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  return made;
}

// Speaks ZMTP 3.0 by hand, since ZeroMQ sends no part of a message that is unfinished. Its parts
// are legal, and together twice the limit. It returns when the other end has hung up.
void send_unfinished_message(const Descriptor& peer, const std::string& socket_type) {
  const auto say = [&](const std::string& bytes) {
    send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  };
  std::string greeting(64, '\0');
  greeting.front() = '\xff';
  greeting.replace(9, 2, "\x7f\x03").replace(12, 4, "NULL");
  const std::string ready =
      "\x05READY\x0bSocket-Type" + std::string(3, '\0') + "\x06" + socket_type;
  say(greeting + '\x04' + static_cast<char>(ready.size()) + ready);
  char byte = 0;
  for (std::string heard; !heard.ends_with("Socket-Type"); heard += byte)
    CHECK_EQ(recv(peer.get(), &byte, 1, 0), 1);

  constexpr char kMore = 1;
  std::string parts;
  while (parts.size() < 2 * ListeningSocket::kMostHeld)
    parts += kMore + ('\xff' + std::string(255, 'x'));
  say(parts);
  while (recv(peer.get(), &byte, 1, 0) > 0) {
  }
}

TEST_CASE(subscriber_whose_message_never_ends_is_cut_off_at_a_port) {
  Door door;
  send_unfinished_message(tcp_socket(connect, door.port), "DEALER");
  await_text(door.publisher, GST_MESSAGE_WARNING, "too large");
}

TEST_CASE(subscriber_whose_message_never_ends_is_cut_off_at_a_local_socket) {
  const OwnDirectory scratch;
  Playing publisher(camera() + " ! brokersink uri=jit:///door");
  const Descriptor peer(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{AF_UNIX, {}};
  Directory::open("")->socket_path("door").value_or("").copy(address.sun_path,
                                                             sizeof address.sun_path);
  CHECK(connect(peer.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  send_unfinished_message(peer, "DEALER");
  await_text(publisher, GST_MESSAGE_WARNING, "too large");
}

TEST_CASE(publisher_whose_message_never_ends_is_cut_off) {
  const std::string port = free_port();
  const Descriptor listener = tcp_socket(bind, port);
  CHECK(listen(listener.get(), 1) == 0);
  Playing subscriber(viewer("uri=jit://" + port + "/door"));
  // It warns of a publisher that it has never had only after a while, and of the latest cause.
  while (subscriber.messages(GST_MESSAGE_WARNING).empty()) {
    send_unfinished_message(Descriptor(accept(listener.get(), nullptr, nullptr)), "ROUTER");
    subscriber.serve_bus();
  }
  CHECK_CONTAINS(text_of(subscriber.messages(GST_MESSAGE_WARNING).at(0)), "too large");
}

TEST_CASE(honest_traffic_of_many_times_the_limit_is_not_cut) {
  Door door;
  Client client(door.context, door.port);
  const std::string padded = encode(Ping{}) + std::string(ListeningSocket::kMostHeld / 20, 'x');
  for (int i = 0; i < 200; ++i) {
    client.say(padded);
    client.await<Bye>();
  }
  // Past the meter's next sweep.
  door.honest.await_frames(30);
  client.say(padded);
  client.await<Bye>();
}

TEST_CASE(frames_of_a_dropped_subscriber_go_with_its_connection) {
  const Door door;
  Client control(door.context, door.port);
  Client data(door.context, door.port);
  Mock watcher(door.context, zmq::socket_type::pair);
  data.socket.monitor(ZMQ_EVENT_DISCONNECTED, watcher.socket);
  control.subscribe();
  data.say(encode(Attach{control.await<Accept>().token}));
  data.await<Frame>();
  control.say(encode(Bye{}));
  CHECK_EQ(parse_monitor_event(watcher.next()).kind, ZMQ_EVENT_DISCONNECTED);
  data.socket.stop_monitor();
}

struct Reading {
  explicit Reading(const std::string& port) : control(context, port), data(context, port) {
    control.subscribe();
    data.say(encode(Attach{control.await<Accept>().token}));
    data.await<Frame>();
  }

  Context context = std::make_shared<zmq::context_t>();
  Client control;
  Client data;
};

TEST_CASE(file_fails_when_its_only_subscriber_is_lost) {
  const std::string port = free_port();
  Playing publisher(kFile + (" ! brokersink uri=jit://" + port) + "/door");
  Reading(port).data.await<Frame>();
  await_text(publisher, GST_MESSAGE_ERROR, "lost before the end");
}

TEST_CASE(file_goes_on_for_one_subscriber_when_a_later_one_is_lost) {
  const std::string port = free_port();
  Playing publisher(kFile + (" ! brokersink uri=jit://" + port) + "/door");
  Playing reader(viewer("uri=jit://" + port + "/door") + " sync=false");
  reader.await_frames(1);
  Reading(port).data.await<Frame>();
  await_text(publisher, GST_MESSAGE_WARNING, "missed the start");
  await_text(publisher, GST_MESSAGE_WARNING, "Dropped");
  reader.await_frames(300);
  CHECK(!publisher.serve_bus());
}

TEST_CASE(file_fails_without_eos_when_its_publisher_stops_early) {
  const std::string uri = "uri=jit://" + free_port() + "/door";
  const Playing publisher(kFile + (" ! brokersink " + uri));
  Playing reader(viewer(uri));
  reader.await_frames(1);
  publisher.set_state(GST_STATE_NULL);
  await_text(reader, GST_MESSAGE_ERROR, "lost before the end");
  CHECK(reader.messages(GST_MESSAGE_EOS).empty());
}

TEST_CASE(eos_ends_a_publisher_that_has_no_subscriber) {
  const OwnDirectory scratch;
  const std::string sink = "brokersink uri=jit:///door";
  for (const std::string& description :
       {kFile + (" ! " + sink), kFile + (" ! jitsrc ! queue max-size-buffers=1 ! " + sink),
        sink + " name=first " + kFile + " ! first.", kFile + (" ! bin.( identity ! " + sink) + " )",
        camera() + " ! jitsrc ! " + sink}) {
    Rig publisher(description);
    for (std::size_t run = 1; run <= 2; ++run) {
      publisher.change_state(GST_STATE_PLAYING);
      publisher.run(0.1);
      CHECK(gst_element_send_event(publisher.get(), gst_event_new_eos()));
      publisher.run(0.1);
      publisher.serve_bus();
      CHECK_EQ(publisher.messages(GST_MESSAGE_EOS).size(), run);
      publisher.change_state(GST_STATE_READY);
    }
  }
}

TEST_CASE(eos_is_posted_though_the_message_of_the_preroll_has_come_late) {
  const OwnDirectory scratch;
  Rig publisher(kFile + std::string(" ! brokersink uri=jit:///door"));
  publisher.run(0.1);
  gst_element_post_message(
      publisher.get(), gst_message_new_state_changed(GST_OBJECT(publisher.get()), GST_STATE_READY,
                                                     GST_STATE_PAUSED, GST_STATE_VOID_PENDING));
  CHECK(gst_element_send_event(publisher.get(), gst_event_new_eos()));
  CHECK(publisher.run_to_end(0.1));
}

TEST_CASE(subscriber_says_whether_it_records) {
  for (const auto& [rest, records] : {std::pair("fakesink", false),
                                      {"jpegenc ! matroskamux ! fakesink", true},
                                      {"typebroker ! jpegenc ! matroskamux ! fakesink", true}}) {
    const std::string port = free_port();
    Impostor publisher(port);
    const Playing subscriber("brokersrc uri=jit://" + port + "/door ! " + rest);
    CHECK_EQ(publisher.await<Subscribe>(&publisher.control).request.settings.records, records);
  }
}

TEST_CASE(relay_records_while_one_of_its_subscribers_does) {
  const OwnDirectory scratch;
  const std::string port = free_port();
  Impostor publisher(port);
  const Playing relay("brokersrc uri=jit://" + port +
                      "/door ! identity ! brokersink uri=jit:///relay");
  publisher.greet();
  Span span;
  gst_segment_init(&span.segment, GST_FORMAT_TIME);
  const CapsPtr caps(
      gst_caps_from_string("video/x-raw,format=GRAY8,width=16,height=16,framerate=4/1"));
  for (const std::string& bytes : {encode(Format{share(caps)}), encode(span)})
    publisher.socket.send(parts_of({publisher.data, bytes}));
  // Each ping gets an answer and a frame.
  const auto await_request = [&](bool records) {
    for (;;) {
      const Message message = decode(publisher.next().back().to_string_view());
      const auto* request = std::get_if<Request>(&message);
      if (request != nullptr && request->settings.records == records) return;
      const auto* ping = std::get_if<Ping>(&message);
      if (ping == nullptr) continue;
      publisher.socket.send(
          parts_of({publisher.control, encode(Pong{ping->asked, now() + Impostor::kAhead})}));
      Frame frame{now() + Impostor::kAhead, {}};
      frame.label.pts = 0;
      publisher.socket.send(
          parts_of({publisher.data, encode(Message(std::move(frame))), std::string(256, 'x')}));
    }
  };
  {
    const Playing recorder(
        "brokersrc uri=jit:///relay ! jpegenc ! matroskamux ! fakesink async=false");
    await_request(true);
  }
  await_request(false);
}

}  // namespace
}  // namespace jit::test

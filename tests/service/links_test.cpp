// SPDX-License-Identifier: LGPL-2.1-or-later

// A service's links, and clients and servers that misbehave. Those are played on bare sockets, on
// loopback.

#include <list>
#include <thread>

#include "plugins/jitnet/wire/codec.hpp"
#include "tests/support/mock_peers.hpp"
#include "tests/support/wire_samples.hpp"

namespace jit::test {
namespace {

constexpr const char* kTiny = "video/x-raw, format=GRAY8, width=4, height=4";

Records call_of(service::CallId id, std::size_t size = 16) {
  return to_records(service::Call{id, "door", blank_sample(kTiny, size), false}, 0ns);
}

std::string firm_booking(service::CallId id) {
  return encode(service::Booking{.call = id, .firm = true});
}

// The start of a record with that much data.
std::string announcement(std::uint32_t size) {
  Writer out;
  out.take(std::uint32_t{0});
  out.take(size);
  return encode(Piece{out.bytes()});
}

std::string server_of(const std::string& element, const std::string& settings) {
  return "pipeline.( jitserve name=s element=" + element + " " + settings + " )";
}

struct MockClient {
  MockClient(const Context& context, const std::string& port)
      : control(context, port), data(context, port) {
    control.say(encode(Subscribe{"people", {CapsPtr(gst_caps_new_any()), {}, true}}));
    data.say(encode(Attach{control.await<Accept>().token}));
    control.await<Terms>();
  }

  Client control;
  Client data;
};

TEST_CASE(records_come_back_wherever_their_pieces_are_cut) {
  Sample frame = blank_sample(kTiny, 40);
  gst_buffer_fill(frame.buffer.get(), 36, "last", 4);
  frame.buffer->pts = 5;
  const std::string once = as_piece(to_records({7, "door", std::move(frame), true}, 0ns)).bytes;
  const std::string twice = once + once;
  for (std::size_t length = 1; length <= twice.size(); ++length) {
    CallReader reader;
    int calls = 0;
    for (std::size_t at = 0; at < twice.size(); at += length) {
      std::string_view piece = std::string_view(twice).substr(at, length);
      while (const auto whole = reader.take_call(piece, kMaxCallWeight)) {
        const service::Call& call = whole->call;
        CHECK(call.id == 7 && call.caller == "door" && call.frame.buffer->pts == 5);
        CHECK_EQ(gst_buffer_memcmp(call.frame.buffer.get(), 36, "last", 4), 0);
        ++calls;
      }
    }
    CHECK_EQ(calls, 2);
  }
}

TEST_CASE(only_a_window_of_pieces_is_unacknowledged) {
  PieceWriter writer;
  writer.add(call_of(1, 4 << 20));
  std::size_t sent = 0;
  while (const auto piece = writer.next()) sent += piece->bytes.size();
  CHECK_EQ(sent, PieceWriter::kWindowBytes);
  writer.acknowledge();
  CHECK(writer.next() && !writer.next());
}

TEST_CASE(answer_that_a_client_would_refuse_becomes_a_failure) {
  service::Answer answer{.call = 7};
  answer.frames.push_back(blank_sample(kTiny, 15));
  const Piece piece = as_piece(to_records(std::move(answer)));
  std::string_view bytes = piece.bytes;
  const service::Answer read = CallReader().take_answer(bytes, 0ns).value_or(service::Answer());
  CHECK(read.call == 7 && read.frames.empty());
  CHECK_CONTAINS(read.failure, "does not match its caps");
}

TEST_CASE(client_that_speaks_nonsense_is_dropped_and_the_others_go_on) {
  const Context context = std::make_shared<zmq::context_t>();
  const std::string port = free_port();
  const std::string service = "service=jit://" + port + "/people";
  Playing server(server_of("\"capsfilter caps=video/x-raw\"", service));
  Playing honest(camera(100) + " ! jitsrc ! jitcall " + service + " ! fakesink name=sink");
  honest.await_frames(1);

  Records cut_short = call_of(1);
  cut_short[1].data = blank_sample(kTiny, 15).buffer;
  Records no_frame;
  no_frame.push_back({encode(Submit{1, "door", false})});
  Records other_caps = to_records({1, "door", blank_sample("text/x-raw", 1), false}, 0ns);
  using Script = std::vector<std::string>;
  for (const auto& [script, cause] :
       {std::pair<Script, const char*>({encode(as_piece(call_of(1)))}, "has not booked"),
        {{firm_booking(1), encode(as_piece(std::move(cut_short)))}, "does not match its caps"},
        {{firm_booking(1), encode(as_piece(std::move(no_frame)))}, "not one frame"},
        {{firm_booking(1), encode(as_piece(std::move(other_caps)))}, "does not take"},
        {{announcement(kLargestFrame + 1)}, "too large"},
        {{encode(service::Booking{.weight = 1e9})}, "a bad weight"},
        {{encode(Ack{})}, "acknowledgement"},
        {{encode(End{})}, "out of place"}}) {
    MockClient client(context, port);
    for (const std::string& message : script) client.control.say(message);
    CHECK_CONTAINS(client.control.await<Bye>().reason, cause);
    await_text(server, GST_MESSAGE_WARNING, cause);
  }
  honest.await_frames(3);
  for (GstMessage* each : honest.messages(GST_MESSAGE_WARNING))
    CHECK(!text_of(each).starts_with("Lost"));
}

TEST_CASE(reader_takes_no_more_than_it_has_room_for) {
  const Piece piece = as_piece(call_of(1, 1000));
  const std::size_t weight = weight_of(call_of(1, 1000));
  std::string_view bytes = piece.bytes;
  CHECK(CallReader().take_call(bytes, weight).has_value());
  std::string refusal;
  try {
    CallReader().take_call(bytes = piece.bytes, weight - 1);
  } catch (const NetError& error) {
    refusal = error.what();
  }
  CHECK_CONTAINS(refusal, "more than may be held");
}

TEST_CASE(server_that_speaks_nonsense_is_left_with_a_warning) {
  const auto answer = [](service::CallId id, bool with_frame) {
    service::Answer made{.call = id};
    if (with_frame) made.frames.push_back(blank_sample(kTiny, 16));
    return encode(as_piece(to_records(std::move(made))));
  };
  for (const std::string cause : {"has not had", "not asked for", "out of place", "too large"}) {
    const std::string port = free_port();
    Impostor server(port);
    Playing caller("videotestsrc ! " + std::string(kTiny) + " ! jitcall service=jit://" + port +
                   "/people ! fakesink async=false");
    server.greet();
    server.socket.send(parts_of({server.control, encode(Terms{CapsPtr(gst_caps_new_any())})}));
    server.socket.send(parts_of({server.control, encode(service::Timetable{})}));
    const service::CallId id = server.await<service::Booking>(&server.control).call;
    server.await<Piece>(&server.control);
    std::string nonsense = encode(End{});
    if (cause == "has not had") nonsense = answer(id + 1000, false);
    if (cause == "not asked for") nonsense = answer(id, true);
    if (cause == "too large") nonsense = announcement(kLargestFrame + 1);
    server.socket.send(parts_of({server.data, nonsense}));
    await_text(caller, GST_MESSAGE_WARNING, cause);
    // It is tried again, and the frame with it.
    server.greet();
  }
}

TEST_CASE(process_links_to_only_so_many_servers_and_replaces_those_that_go) {
  const OwnDirectory scratch;
  const std::string settings =
      "service=jit:///people directory=" + (scratch.path / "names").string();
  std::list<Playing> servers;
  while (servers.size() < 35) servers.emplace_back(server_of("identity", settings));
  const Playing caller("appsrc is-live=true ! jitcall " + settings + " ! fakesink async=false");
  const auto is_linked = [](const Playing& each) { return number(each.stats("s"), "clients") > 0; };
  const auto await_links = [&] {
    // The choice may have been made before all entries were known.
    for (int steady = 0; steady < 10; std::this_thread::sleep_for(20ms))
      steady = std::ranges::count_if(servers, is_linked) == 32 ? steady + 1 : 0;
  };
  await_links();
  for (int i = 0; i < 2; ++i) servers.erase(std::ranges::find_if(servers, is_linked));
  await_links();
  CHECK_EQ(std::ranges::count_if(servers, std::not_fn(is_linked)), 1);
}

}  // namespace
}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

// What links read from outside: messages, wishes, URIs and key files.

#include <sys/stat.h>

#include <fstream>

#include "gst/names/keys.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "tests/support/check.hpp"
#include "tests/support/links.hpp"
#include "tests/support/wire_samples.hpp"

namespace jit::test {
namespace {

using namespace net;

CapsPtr caps(const std::string& text) { return CapsPtr(gst_caps_from_string(text.c_str())); }

std::string refusal_of(const std::function<void()>& action) try {
  action();
  return "";
} catch (const NetError& error) {
  return error.what();
}

std::string hex(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += StringPtr(g_strdup_printf("%02x", byte)).get();
  return text;
}

// Peers of every later release must understand these.
TEST_CASE(version_one_keeps_its_bytes) {
  CHECK_EQ(encode(FramesMissing{}), "JIT\x01\x14");
  CHECK_EQ(hex(encode(Ping{Time(258ns), 3ns})),
           "4a49540105"
           "0201000000000000"
           "0300000000000000");
  CHECK_EQ(hex(encode(Subscribe{"d", {caps("a/b, n=-2"), {}}})),
           "4a49540102"
           "0100000064"
           "16000000"
           "000100"
           "03000000612f62"
           "0100"
           "010000006e"
           "01feffffff"
           "000000"
           "0000000000000000"
           "000000000000f03f");
  std::string all;
  for (const std::string& sample : wire_samples()) all += sample;
  CHECK_EQ(std::string(StringPtr(g_compute_checksum_for_string(G_CHECKSUM_SHA1, all.data(),
                                                               std::ssize(all)))
                           .get()),
           "38263b30bce5615af6eb34560a4452b74aa1e6c8");
}

TEST_CASE(request_of_a_recorder_has_one_more_byte) {
  GateSettings recorder;
  recorder.records = true;
  const std::string plain = encode(Request{caps("ANY"), {}});
  CHECK_EQ(encode(Request{caps("ANY"), recorder}), plain + '\x01');
  CHECK(std::get<Request>(decode(plain + '\x01')).settings.records);
  CHECK(!std::get<Request>(decode(plain)).settings.records);
}

TEST_CASE(caps_cross_with_every_type_of_value) {
  for (const char* text : {kEveryType, "ANY", "EMPTY"})
    CHECK(gst_caps_is_strictly_equal(decode_caps(encode_caps(caps(text).get())).get(),
                                     caps(text).get()));
  const CapsPtr exotic = caps("video/x-raw(memory:GLMemory), width=8, inner=(structure)\"a;\"");
  CHECK_EQ(to_text(decode_caps(encode_caps(exotic.get())).get()), "video/x-raw, width=(int)8");
}

TEST_CASE(later_releases_may_add_fields_and_kinds_but_not_versions) {
  CHECK(std::holds_alternative<Ack>(decode(encode(Ack{}) + "more")));
  CHECK(std::holds_alternative<Unknown>(decode("JIT\x01\xC8more")));
  CHECK_CONTAINS(refusal_of([] { decode("JIT\x02\x06\x01"); }), "Version 2");
  std::string bye = encode(Bye{true, "old\x1b[2J"});
  bye[3] = 9;
  CHECK_EQ(std::get<Bye>(decode(bye)).reason, "old [2J");
}

TEST_CASE(limits_are_refused) {
  const std::string large(kLargestCaps, 'x');
  CHECK_CONTAINS(refusal_of([&] { encode(Format{caps("a/b, text=" + large)}); }), "65536 bytes");
  CHECK_EQ(gst_caps_get_size(decode_caps(encode_caps(caps("a/b; a/c, text=" + large).get())).get()),
           1U);
  CHECK_CONTAINS(
      refusal_of([] { decode(encode(Subscribe{std::string(256, 'x'), {caps("ANY"), {}}})); }),
      "name");
  CHECK_CONTAINS(refusal_of([] { decode(encode(Format{caps("a/b, n=[1,2]")})); }), "not fixed");
  Frame crowded;
  crowded.label.members.resize(kMostMembers + 1);
  CHECK_CONTAINS(refusal_of([&] { decode(encode(Message(std::move(crowded)))); }), "too large");
}

TEST_CASE(a_name_that_gstreamer_would_warn_of_is_refused) {
  std::string bytes = encode(Format{CapsPtr(gst_caps_new_empty_simple("video/x-rawXyuv"))});
  CHECK(digest(bytes));
  bytes.at(bytes.find("Xyuv")) = '-';
  CHECK(!digest(bytes));
}

TEST_CASE(messages_that_are_cut_short_are_refused) {
  for (const std::string& sample : wire_samples()) {
    CHECK(digest(sample));
    for (std::size_t size = 0; size < sample.size(); ++size) CHECK(!digest(sample.substr(0, size)));
  }
}

TEST_CASE(absurd_wishes_are_refused_and_open_ones_kept) {
  for (const char* text : {"video/x-raw, width=100000", "video/x-raw, height=[9000,10000]",
                           "video/x-raw, framerate=100000/1", "audio/x-raw, rate=2000000000",
                           "audio/x-raw, channels=1000", "video/x-raw, width=wide",
                           "video/x-raw, width=8000, pixel-aspect-ratio=1000/1"}) {
    CapsPtr wish = caps(text);
    CHECK_CONTAINS(untrusted::limit_wish(wish).value_or(""), "not within");
  }
  for (const auto& [wish, kept] :
       {std::pair("video/x-raw, width=[1,2147483647]", "video/x-raw, width=[1,2147483647]"),
        {"video/x-raw, width={1,100000}; video/x-raw, height=99999", "video/x-raw, width=1"},
        {"ANY", "ANY"}}) {
    CapsPtr limited = caps(wish);
    CHECK(!untrusted::limit_wish(limited));
    CHECK(are_equal(limited.get(), caps(kept).get()));
  }
}

TEST_CASE(peers_can_make_glib_keep_only_so_many_names) {
  using enum untrusted::Author;
  int taken = 0;
  while (taken < 30'000 && untrusted::parse_caps("a/b, f" + std::to_string(taken) + "=1", kPeer))
    ++taken;
  CHECK_LE(19'990, taken);
  CHECK_LE(taken, 20'000);
  CHECK_CONTAINS(refusal_of([] { intern_name("unheard-of"); }), "too many");
  CHECK(untrusted::parse_caps("a/b, f0=1", kPeer) != nullptr);
  CHECK(untrusted::parse_caps("a/b, in-a-type-map=1", kUser) != nullptr);
}

TEST_CASE(names_stay_text_in_a_uri) {
  for (const Address& address :
       {Address{"", 0, "../a b?#%\"é"}, {"::1", 80, "x"}, {"cam-1.lan", 65535, "a/b"}})
    CHECK(Address::parse(address.uri()) == address);
  for (const char* uri :
       {"door", "http://a:1/b", "jit:///", "jit://host/door", "jit://host:0/door",
        "jit://host:70000/door", "jit://a;b:1/door", "jit:///a%0Ab", "jit:///a?b", "jit://u@h:1/a"})
    CHECK_CONTAINS(refusal_of([&] { Address::parse(uri); }), "jit://HOST:PORT/NAME");
}

TEST_CASE(key_files_are_private_and_read_as_editors_save_them) {
  const OwnDirectory scratch;
  const std::string path = scratch.path / "key";
  const KeyPair made = make_key_files(path);
  struct stat about{};
  CHECK(stat(path.c_str(), &about) == 0 && (about.st_mode & 077U) == 0);
  CHECK(read_secret_key(path) == made);
  CHECK_CONTAINS(refusal_of([&] { make_key_files(path); }), "exists");
  CHECK(read_secret_key(path) == made);

  const std::string list = scratch.path / "list";
  const std::string line = "gst-jit-public-key-1 " + made.public_key;
  std::ofstream(list) << "\xEF\xBB\xBF# doors\r\n\r\n  " << line << "\tfront door\r\n" << line;
  CHECK(read_public_keys(list) == std::vector(2, made.public_key));
  std::string wide = "\xFF\xFE";
  for (const char letter : line) wide += {letter, '\0'};
  std::ofstream(list) << wide;
  CHECK(read_public_keys(list) == std::vector{made.public_key});

  std::ofstream(list) << line << "\n" << line.substr(0, 50) << "\n";
  CHECK_CONTAINS(refusal_of([&] { read_public_keys(list); }), "line 2: the key is damaged");
  std::ofstream(list) << line << "\r" << line << "\r";
  CHECK_CONTAINS(refusal_of([&] { read_public_keys(list); }), "line 1: there is a second key");
  CHECK_CONTAINS(refusal_of([&] { read_public_keys(path); }), "this is a secret key");
  CHECK_CONTAINS(refusal_of([&] { read_secret_key(path + ".pub"); }), "this is a public key");
  CHECK_CONTAINS(refusal_of([&] { read_secret_key(path + "x"); }), "No such file");
}

}  // namespace
}  // namespace jit::test

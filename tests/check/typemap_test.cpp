// SPDX-License-Identifier: LGPL-2.1-or-later

// Type maps through the public API, and the choice of a source's mode.

#include <array>
#include <filesystem>
#include <fstream>
#include <string>

#include "gst/jit/jit.h"
#include "gst/runtime/broker/broker_maps.hpp"
#include "tests/support/check.hpp"
#include "tests/support/consumers.hpp"
#include "tests/support/links.hpp"

namespace jit::test {
namespace {

using Map = std::unique_ptr<GstJitTypeMap, Releaser<gst_jit_type_map_unref>>;

const char* const kSmall = R"(version = 1
# Température
[[type]]
name = "a"
caps = "test/x-a"
[[type]]
name = "b"
caps = "test/x-b"
[[edge]]
kind = "child"
from = "a"
to = "b"
element = "identity silent=true ! capssetter caps=\"test/x-b,note=one!two\""
)";

CapsPtr caps(const std::string& text) { return CapsPtr(gst_caps_from_string(text.c_str())); }

void check_caps(GstCaps* found, const std::string& expected) {
  const CapsPtr owned(found);
  CHECK(owned);
  if (!gst_caps_is_strictly_equal(found, caps(expected).get())) CHECK_EQ(to_text(found), expected);
}

std::string raw(const char* format, int width, int height, const std::string& rate = "") {
  return std::string("video/x-raw,format=") + format + ",width=" + std::to_string(width) +
         ",height=" + std::to_string(height) + (rate.empty() ? "" : ",framerate=" + rate);
}

// The error, or else the lowest type.
std::string load(const std::string& bytes) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  const std::string path = std::string(folder.get()) + "/own.toml";
  std::ofstream(path, std::ios::binary) << bytes;
  GError* error = nullptr;
  const Map map(gst_jit_type_map_load(path.c_str(), &error));
  std::filesystem::remove_all(folder.get());
  return map ? to_text(CapsPtr(gst_jit_type_map_get_lowest(map.get())).get())
             : ErrorPtr(error)->message;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

TEST_CASE(video_map_compares_bounds_and_finds_paths) {
  const Map map(gst_jit_type_map_load("video", nullptr));
  check_caps(gst_jit_type_map_get_highest(map.get()), "video/x-bayer");
  const auto order = [&](const std::string& a, const std::string& b) {
    return gst_jit_type_map_compare(map.get(), caps(a).get(), caps(b).get());
  };
  CHECK_EQ(order(raw("RGB", 4, 4), raw("BGR", 4, 4)), GST_JIT_ORDER_EQUAL);
  CHECK_EQ(order(raw("RGB", 4, 4), raw("I420", 2, 4)), GST_JIT_ORDER_HIGHER);
  CHECK_EQ(order(raw("RGB", 4, 4, "5/1"), raw("RGB", 4, 4, "30/1")), GST_JIT_ORDER_LOWER);
  CHECK_EQ(order(raw("RGB", 2, 2), raw("GRAY8", 4, 4)), GST_JIT_ORDER_UNRELATED);
  CHECK_EQ(order("video/x-raw(memory:GLMemory)", "video/x-raw"), GST_JIT_ORDER_UNRELATED);

  check_caps(gst_jit_type_map_find_lub(
                 map.get(),
                 caps(raw("NV12", 320, 100, "5/1") + ";" + raw("GRAY8", 160, 120, "30/1")).get()),
             raw("NV12", 320, 120, "30/1"));
  gdouble cost = 0;
  check_caps(gst_jit_type_map_find_path(map.get(), caps(raw("I420", 640, 480)).get(),
                                        caps(raw("RGB", 64, 48)).get(), &cost),
             raw("I420", 640, 480) + ";" + raw("Y444", 64, 48) + ";" + raw("RGB", 64, 48));
  CHECK(cost > 0);
  CHECK(gst_jit_type_map_find_path(map.get(), caps(raw("RGB", 4, 4)).get(),
                                   caps("audio/x-raw").get(), nullptr) == nullptr);
}

TEST_CASE(map_is_constructed_traversed_serialized_and_read_again) {
  std::vector<StructurePtr> owned;
  std::vector<const GstStructure*> rows;
  for (const char* row :
       {R"(type,name="a\"",caps=test/x-a)", "type,name=b,caps=test/x-b",
        "scale,name=grade,attributes=grade,values=<low,high>",
        R"(edge,kind=child,from="a\"",to=b,function=convert,cost=0.5,stateful=true)"}) {
    rows.push_back(owned.emplace_back(gst_structure_from_string(row, nullptr)).get());
  }
  const Map built(gst_jit_type_map_new(rows.data(), rows.size(), nullptr));
  const Map map(gst_jit_type_map_new_from_string(
      StringPtr(gst_jit_type_map_to_string(built.get())).get(), nullptr));
  check_caps(
      gst_jit_type_map_get_neighbours(map.get(), caps("test/x-a").get(), GST_JIT_KINSHIP_CHILD),
      "test/x-b");
  check_caps(
      gst_jit_type_map_get_neighbours(map.get(), caps("test/x-a").get(), GST_JIT_KINSHIP_PARENT),
      "EMPTY");
  check_caps(
      gst_jit_type_map_find_lub(map.get(), caps("test/x-a,grade=low;test/x-b,grade=high").get()),
      "test/x-a,grade=high");
}

TEST_CASE(files_as_editors_save_them_load_the_same) {
  const std::string crlf = replaced(kSmall, "\n", "\r\n");
  const auto encoded = [&](const char* encoding) {
    gsize length = 0;
    const StringPtr bytes(g_convert(("\xEF\xBB\xBF" + crlf).c_str(), -1, encoding, "UTF-8", nullptr,
                                    &length, nullptr));
    return std::string(bytes.get(), length);
  };
  for (const std::string& bytes :
       {std::string(kSmall), crlf, encoded("UTF-8"), encoded("UTF-16LE"), encoded("UTF-16BE")})
    CHECK_EQ(load(bytes), "test/x-b");
  CHECK_CONTAINS(load(replaced(kSmall, "é", "\xE9")), "own.toml:2: this is not UTF-8");
}

TEST_CASE(stray_file_hides_no_map_and_caps_may_have_any_plain_value) {
  const OwnDirectory scratch;
  std::filesystem::current_path(scratch.path);
  for (const char* name : {"video", "video.toml", "own"}) std::ofstream(name) << kSmall;
  const auto types_in = [](const char* name) { return load_map(name)->parts().families.size(); };
  CHECK_GE(types_in("video"), 3U);
  for (const char* name : {"./video", "video.toml", "own"}) CHECK_EQ(types_in(name), 2U);
  std::filesystem::current_path("/");
  CHECK_EQ(load(replaced(kSmall, "test/x-a",
                         "test/x-a(memory:GLMemory, meta:A), n = (int)-1, r=30/1, on=true, x=1.5, "
                         R"(s=\"a, b\", m=(bitmask)0x3, h=(buffer)00ff, l=(int)< 1, 2 >;)")),
           "test/x-b");
}

TEST_CASE(bad_files_are_refused_with_file_line_and_cause) {
  std::string deep = "a";
  for (int i = 0; i < 100'000; ++i) deep += ".a";
  for (const auto& [from, to, cause] : std::vector<std::array<std::string, 3>>{
           {"version = 1", "version = 2", ":1: the map must say version = 1"},
           {"kind =", "knid =", ":10: unknown key 'knid'"},
           {"\"child\"", "\"cousin\"", ":10: 'kind' must be"},
           {"to = \"b\"", "to = \"c\"", ":12: unknown type 'c'"},
           {"to = \"b\"", "to = b", ":12: "},
           {"capssetter", "nosuch", ":13: unknown element 'nosuch'"},
           {"test/x-a", "test/x-a,n=[1,2]", ":5: 'test/x-a,n=[1,2]' is not caps"},
           {"test/x-a", "/x-a", ":5: '/x-a' is not caps"},
           {"test/x-a", "test/x-a(GLMemory)", "is not caps"},
           {"test/x-a", "test/x-a,n=[2,1]", "is not caps"},
           {"test/x-a", "test/x-a,n=nan", "is not caps"},
           {"test/x-a", "test/x-b", ":6: 'b' has the same caps as 'a'"},
           {"kind = \"child\"", "cost = -1", ":10: 'cost' must be a number"},
           {"kind = \"child\"", "", "two highest types"},
           {"# T", deep + " = 1 #", ":2: keys are nested too deeply"},
           {"# T", "x = " + std::string(100'000, '['), ":2: "},
           {"# T", std::string(2 << 20, '#'), ":1: a map may be at most 1 MiB"}}) {
    const std::string error = load(replaced(kSmall, from, to));
    CHECK_CONTAINS(error, "own.toml:");
    CHECK_CONTAINS(error, cause);
  }
  for (const auto& [name, cause] : {std::pair("/dev/zero", "at most 1 MiB"),
                                    {"/", "directory"},
                                    {"nosuch", "no map of that name"}}) {
    GError* error = nullptr;
    CHECK(gst_jit_type_map_load(name, &error) == nullptr);
    CHECK_CONTAINS(std::string(ErrorPtr(error)->message), cause);
  }
}

TEST_CASE(broken_map_stops_only_those_who_name_it_or_need_it) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  g_setenv("GST_JIT_TYPEMAP_PATH", folder.get(), TRUE);
  const auto complaints = [](const std::string& description) {
    Rig rig(description + " ! fakesink");
    rig.set_state(GST_STATE_PLAYING);
    rig.advance(1);
    rig.serve_bus();
    std::string text = warnings(rig);
    for (GstMessage* error : rig.messages(GST_MESSAGE_ERROR)) text += "Error: " + text_of(error);
    return rig.messages(GST_MESSAGE_EOS).empty() ? text : text + "EOS";
  };
  const std::string video = "videotestsrc num-buffers=1 ! " + raw("I420", 32, 32) + " ! typebroker";
  const std::string to_rgb = " ! video/x-raw,format=RGB";

  std::ofstream(std::string(folder.get()) + "/draft.toml") << "\nversion = 2";
  const std::string fault = "draft.toml:2: the map must say version = 1";
  CHECK_EQ(complaints(video + to_rgb), "EOS");
  CHECK_CONTAINS(complaints(video + " typemap=draft"), "Error: Cannot use a type map");
  CHECK_CONTAINS(complaints(video + " ! test/x-a"), fault);

  std::ofstream(std::string(folder.get()) + "/video.toml") << "version = 1\n\ntypo = 1";
  CHECK_EQ(complaints("audiotestsrc num-buffers=1 ! audio/x-raw,rate=16000 ! typebroker ! "
                      "audio/x-raw,rate=8000"),
           "EOS");
  const std::string unconverted = complaints(video);
  CHECK_CONTAINS(unconverted, "video.toml:3: unknown key 'typo'");
  CHECK(unconverted.ends_with("EOS"));
  const std::string refused = complaints(video + to_rgb);
  CHECK_CONTAINS(refused.substr(refused.find("Error: ")), "video.toml:3: unknown key 'typo'");
  std::filesystem::remove_all(folder.get());
}

TEST_CASE(camera_is_asked_for_its_smallest_sufficient_mode) {
  const CapsPtr camera =
      caps(raw("YUY2", 1280, 720, "{10/1,5/1}") + ";" + raw("YUY2", 640, 480, "{30/1,15/1}") + ";" +
           raw("YUY2", 320, 240, "{30/1,15/1}") + ";" + raw("GRAY8", 160, 120, "30/1") +
           ";image/jpeg,width=1280,height=720,framerate=30/1;image/"
           "jpeg,width=320,height=240,framerate=15/1");
  const BrokerMaps maps{Catalog(""), nullptr};
  const auto chosen = [&](const std::vector<std::string>& texts) {
    auto wishes = std::make_shared<std::vector<WishPtr>>();
    for (const std::string& text : texts)
      wishes->push_back(std::make_shared<ConsumerWish>("pad", caps(text)));
    return maps.choose(camera, wishes).release();
  };
  check_caps(chosen({raw("I420", 320, 240, "10/1"), raw("RGB", 160, 120, "5/1")}),
             raw("YUY2", 320, 240, "15/1"));
  check_caps(chosen({raw("RGB", 160, 120)}), raw("YUY2", 320, 240, "30/1"));
  check_caps(chosen({raw("RGB", 160, 120, "5/1"), "ANY"}), raw("YUY2", 1280, 720, "{10/1,5/1}"));
  check_caps(chosen({raw("GRAY8", 160, 120)}), raw("GRAY8", 160, 120, "30/1"));
  check_caps(chosen({raw("RGB", 800, 600, "10/1")}), raw("YUY2", 1280, 720, "10/1"));
  check_caps(chosen({raw("RGB", 800, 600, "5/1"), raw("GRAY8", 64, 48, "30/1")}),
             "image/jpeg,width=1280,height=720,framerate=30/1");
  check_caps(chosen({raw("RGB", 4000, 3000, "5/1")}), raw("YUY2", 1280, 720, "5/1"));
  check_caps(chosen({"image/jpeg,width=320,height=240"}),
             "image/jpeg,width=320,height=240,framerate=15/1");
  CHECK(chosen({"ANY"}) == nullptr);
}

}  // namespace
}  // namespace jit::test

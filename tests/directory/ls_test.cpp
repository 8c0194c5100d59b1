// SPDX-License-Identifier: LGPL-2.1-or-later

// gst-jit-1.0 ls, as a user runs it.

#include <glib.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/directory/fixture.hpp"

#ifdef HAVE_NATS
#include "tests/directory/nats_server.hpp"
#endif

namespace jit::test {
namespace {

using Words = std::vector<std::string>;
using Result = std::pair<int, std::string>;

class Ls : public DirectoryTest {
 protected:
  static std::unique_ptr<Child> start(Words words, const std::string& locale = "C.UTF-8") {
    words.insert(words.begin(), {"env", "LC_ALL=" + locale, program("JIT_TOOL"), "ls"});
    return std::make_unique<Child>(words);
  }

  static Result ls(const Words& words, const std::string& locale = "C.UTF-8") {
    const auto child = start(words, locale);
    const std::string output = child->read_all();
    return {child->wait(), output};
  }
};

TEST_F(Ls, ListsByNameAsTextOrJson) {
  EXPECT_EQ(ls({}), Result(0, ""));
  EXPECT_EQ(ls({"--json"}), Result(0, "{\n  \"version\": 1,\n  \"streams\": []\n}\n"));
  const auto yard = Directory::open("")->add({{"10.0.0.7", 7000, "yard"}, "", "K3y"}, {});
  const auto door = Directory::open("")->add({{"", 0, "front door"}, R"(a/a, b="c\ d")", ""}, {});
  EXPECT_EQ(ls({}), Result(0, R"(jit:///front%20door  a/a, b="c\ d"
jit://10.0.0.7:7000/yard
)"));
  EXPECT_EQ(nlohmann::json::parse(ls({"--json"}).second), nlohmann::json::parse(R"({
    "version": 1, "streams": [
      {"name": "front door", "uri": "jit:///front%20door", "caps": "a/a, b=\"c\\ d\"", "key": null},
      {"name": "yard", "uri": "jit://10.0.0.7:7000/yard", "caps": null, "key": "K3y"}]})"));
}

TEST_F(Ls, ShowsEachServerUnderItsService) {
  const auto near = Directory::open("")->add({{"", 0, "people@1"}, "", "", "people"}, {});
  const auto far = Directory::open("")->add({{"box", 7000, "people@2"}, "", "", "people"}, {});
  EXPECT_EQ(ls({}), Result(0, "jit:///people  (service)\njit://box:7000/people  (service)\n"));
  const auto json = nlohmann::json::parse(ls({"--json"}).second);
  EXPECT_TRUE(json["streams"].empty());
  EXPECT_EQ(json["servers"][1], nlohmann::json::parse(R"({"name": "people@2", "service": "people",
    "uri": "jit://box:7000/people", "caps": null, "key": null})"));
}

TEST_F(Ls, TakesAFolderOrAGroup) {
  const auto door = Directory::open(runtime_ / "own")->add({{"", 0, "door"}, "", ""}, {});
  const auto yard = Directory::open("", own_group())->add({{"", 0, "yard"}, "", ""}, {});
  EXPECT_EQ(ls({"--directory=" + runtime_ / "own"}), Result(0, "jit:///door\n"));
  EXPECT_EQ(ls({"--group", own_group()}), Result(0, "jit:///yard\n"));
  g_setenv("GST_JIT_DIRECTORY", (runtime_ / "own").c_str(), TRUE);
  EXPECT_EQ(ls({}), Result(0, "jit:///door\n"));
}

TEST_F(Ls, PeersCannotControlTheTerminal) {
  const auto odd =
      Directory::open("")->add({{"", 0, "ü\u009b2J"}, "\033[2J\n\x7f\u200f😀", ""}, {});
  EXPECT_EQ(ls({}).second, "jit:///ü%C2%9B2J  %1B[2J%0A%7F%E2%80%8F😀\n");
  EXPECT_EQ(ls({}, "C").second, "jit:///%C3%BC%C2%9B2J  %1B[2J%0A%7F%E2%80%8F%F0%9F%98%80\n");
  EXPECT_TRUE(has(ls({"--json"}).second, R"("name": "\u00fc\u009b2J")"));
  EXPECT_TRUE(has(ls({"--json"}).second, R"("caps": "\u001b[2J\n\u007f\u200f\ud83d\ude00")"));
}

TEST_F(Ls, WatchesUntilItIsInterrupted) {
  auto door = Directory::open("")->add({{"", 0, "door"}, "", ""}, {});
  const auto text = start({"--watch"});
  const auto json = start({"--watch", "--json"});
  EXPECT_EQ(text->read_line(), "added jit:///door");
  EXPECT_EQ(json->read_line(), R"({"version":1,"change":"added","name":"door",)"
                               R"("uri":"jit:///door","caps":null,"key":null})");
  door->update({{"", 0, "door"}, "a/a", ""});
  EXPECT_EQ(text->read_line(), "updated jit:///door  a/a");
  door.reset();
  EXPECT_EQ(text->read_line(), "removed jit:///door  a/a");
  text->signal(SIGINT);
  json->signal(SIGTERM);
  EXPECT_EQ(text->wait(), 0);
  EXPECT_EQ(json->wait(), 0);
}

TEST_F(Ls, BadUsageAndBadPlacesHaveTheirExitCodes) {
  for (const char* word : {"--group", "--watch=1", "--directroy=nats://me:hunter2@127.0.0.1",
                           "nats://me:hunter2@127.0.0.1"}) {
    const auto [code, output] = ls({word});
    EXPECT_EQ(code, 2) << word;
    EXPECT_TRUE(has(output, "usage: gst-jit-1.0 ls"));
    EXPECT_FALSE(has(output, "hunter2"));
  }
  EXPECT_EQ(ls({"--watch", "--directory=here"}),
            Result(1, "The directory must be the absolute path of a folder, or a nats:// URL.\n"));
}

#ifdef HAVE_NATS
TEST_F(Ls, FollowsAFleetThroughAnOutageUntilItsReaderLeaves) {
  NatsServer server;
  const std::string option = "--directory=" + server.url();
  const auto door = Directory::open(server.url())->add(stream("door"), {});
  EXPECT_EQ(ls({option}), Result(0, "jit://127.0.0.1:1/door\n"));
  const auto watch = start({"--watch", option});
  EXPECT_EQ(watch->read_line(), "added jit://127.0.0.1:1/door");

  server.kill();
  EXPECT_TRUE(has(watch->read_line().value_or(""), "out of reach"));
  EXPECT_EQ(ls({option}).first, 1);
  watch->close_output();
  server.start();
  door->update(stream("door", "a/a"));
  EXPECT_EQ(watch->wait(), 1);
}
#else
TEST_F(Ls, SaysThatNatsIsLeftOut) {
  const auto [code, output] = ls({"--directory=nats://127.0.0.1"});
  EXPECT_EQ(code, 1);
  EXPECT_TRUE(has(output, "built without NATS"));
}
#endif

}  // namespace
}  // namespace jit::test

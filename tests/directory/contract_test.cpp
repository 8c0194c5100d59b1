// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/directory/contract.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "gst/names/directory/entry_format.hpp"

namespace jit::test {
namespace {

using Entries = std::vector<Entry>;
using RegistrationPtr = std::unique_ptr<Directory::Registration>;

TEST_P(Contract, RegistersLooksUpUpdatesAndRemoves) {
  const auto reader = open();
  EXPECT_EQ(reader->list(), Entries{});
  EXPECT_EQ(reader->look_up("door"), std::nullopt);

  Entry door{{"::1", 7000, "door"}, "", R"(rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7)"};
  RegistrationPtr registration = open()->add(door, {});
  const RegistrationPtr other = open()->add(stream("attic"), {});
  EXPECT_EQ(reader->look_up("door"), door);
  EXPECT_EQ(reader->list(), (Entries{stream("attic"), door}));

  door.caps = "video/x-raw, width=(int)640";
  registration->update(door);
  EXPECT_TRUE(comes_to_list(*reader, door));

  registration.reset();
  EXPECT_EQ(reader->look_up("door"), std::nullopt);
  EXPECT_EQ(reader->list(), Entries{stream("attic")});
}

TEST_P(Contract, TakenNameIsRefusedUntilItIsGivenUp) {
  const auto directory = open();
  RegistrationPtr first = directory->add(stream("door", "a/a"), {});
  for (const auto& rival : {directory, open()}) {
    for (const std::uint16_t port : {1, 2}) {
      EXPECT_TRUE(has(error_of([&] { std::ignore = rival->add(stream("door", "b/b", port), {}); }),
                      "\"door\" is taken"));
    }
  }
  EXPECT_EQ(directory->look_up("door"), stream("door", "a/a"));

  first.reset();
  const RegistrationPtr second = open()->add(stream("door", "b/b", 2), {});
  EXPECT_EQ(directory->look_up("door"), stream("door", "b/b", 2));
}

TEST_P(Contract, OneOfManyAtOnceGetsTheName) {
  const std::array directories{open(), open(), open(), open(), open()};
  // After the first round it is a name that has just been given up.
  for (int round = 0; round < 20; ++round) {
    std::array<RegistrationPtr, directories.size()> won;
    std::array<std::string, directories.size()> errors;
    std::vector<std::jthread> rivals(won.size());
    for (std::size_t i = 0; i < won.size(); ++i) {
      rivals[i] = std::jthread([&, i] {
        errors.at(i) =
            error_of([&] { won.at(i) = directories.at(i)->add(stream("door", "", i + 1), {}); });
      });
    }
    rivals.clear();
    ASSERT_EQ(std::count(won.begin(), won.end(), nullptr), won.size() - 1);
    for (std::size_t i = 0; i < won.size(); ++i) {
      EXPECT_TRUE(won.at(i) ? directories[0]->look_up("door") == stream("door", "", i + 1)
                            : bool(has(errors.at(i), "is taken")))
          << errors.at(i);
    }
  }
}

TEST_P(Contract, NamesAndCapsStayText) {
  const auto directory = open();
  for (const std::string& name :
       std::vector<std::string>{"..up", ".a", "/a//b/", "a.b.>", "*", " a b ", "Tür 门", "%2F?#",
                                "[a]=b;\\n", std::string(net::kLongestName, 'n')}) {
    const Entry entry = stream(name, " a/b, c=\"\\n\";\n[jit-stream]\nversion=2\t\r ");
    const RegistrationPtr registration = directory->add(entry, {});
    EXPECT_EQ(directory->look_up(name), entry) << name;
  }
}

TEST_P(Contract, RefusesWhatIsPastALimit) {
  const auto directory = open();
  const auto error = [&](const Entry& entry) {
    return error_of([&] { std::ignore = directory->add(entry, {}); });
  };
  EXPECT_TRUE(has(error(stream("")), "1 to 255 bytes"));
  EXPECT_TRUE(has(error(stream(std::string(net::kLongestName + 1, 'n'))), "1 to 255 bytes"));
  EXPECT_TRUE(has(error(stream("a\033b")), "no control characters"));
  EXPECT_TRUE(has(error(stream("a", "\xff")), "UTF-8"));
  EXPECT_TRUE(has(error(stream("a", std::string(net::kLongestListedCaps + 1, 'c'))), "65536"));
  EXPECT_TRUE(has(error({{"h", 1, "a"}, "", "a key"}), "key"));
  EXPECT_TRUE(has(error({{"h;x", 1, "a"}, "", ""}), "bad host"));
  EXPECT_EQ(directory->list(), Entries{});

  // Each of these is stored as two bytes.
  const Entry largest = stream("a", std::string(net::kLongestListedCaps, '\\'));
  Heard troubles;
  const RegistrationPtr registration = directory->add(largest, troubles.trouble());
  EXPECT_TRUE(directory->look_up("a") == largest);
  EXPECT_TRUE(directory->list() == Entries{largest});
  registration->update(stream("a", largest.caps + "c"));
  EXPECT_TRUE(has(troubles.next(), "65536"));
  EXPECT_TRUE(comes_to_list(*directory, stream("a")));
}

TEST_P(Contract, UpdateCannotReachAnotherName) {
  const auto directory = open();
  const RegistrationPtr door = directory->add(stream("door"), {});
  const RegistrationPtr yard = open()->add(stream("yard"), {});
  door->update(stream("yard", "a/a"));
  EXPECT_TRUE(comes_to_list(*directory, stream("door", "a/a")));
  EXPECT_EQ(directory->look_up("yard"), stream("yard"));
}

TEST_P(Contract, WatchHearsWhatThereIsAndThenEachChange) {
  const RegistrationPtr door = open()->add(stream("door"), {});
  Heard heard;
  auto watch = open()->watch(heard.listener(), heard.trouble());
  EXPECT_EQ(heard.next(), "added door");
  RegistrationPtr yard = open()->add(stream("yard"), {});
  EXPECT_EQ(heard.next(), "added yard");
  door->update(stream("door"));
  yard->update(stream("yard", "a/a"));
  EXPECT_EQ(heard.next(), "updated yard a/a");
  yard.reset();
  EXPECT_EQ(heard.next(), "removed yard a/a");

  Heard later;
  const auto witness = open()->watch(later.listener());
  watch.reset();
  door->update(stream("door", "b/b"));
  EXPECT_TRUE(later.comes("door b/b"));
  EXPECT_EQ(heard.rest(), std::vector<std::string>{});
}

TEST_P(Contract, KilledPublishersEntryGoesAndALivingOnesStays) {
  const auto directory = open(true);
  Heard heard;
  const auto watch = directory->watch(heard.listener());
  const RegistrationPtr yard = open()->add(stream("yard"), {});
  EXPECT_EQ(heard.next(), "added yard");
  const auto publisher = spawn_publisher(site_.where, site_.group, "door");
  EXPECT_EQ(publisher->read_line(), "listed among 2");
  EXPECT_EQ(heard.next(), "added door");

  publisher->signal(SIGKILL);
  publisher->wait();
  EXPECT_TRUE(heard.comes("removed door"));
  EXPECT_EQ(directory->look_up("door"), std::nullopt);
  // It is the older of the two, so it has been renewed.
  EXPECT_TRUE(eventually([&] { return directory->list() == Entries{stream("yard")}; }));
  const RegistrationPtr heir = directory->add(stream("door", "", 2), {});
  EXPECT_TRUE(heard.comes("added door"));
}

TEST_P(Contract, RestartedPublisherNeedNotWaitForItsName) {
  const auto directory = open();
  const auto publisher = spawn_publisher(site_.where, site_.group, "door");
  EXPECT_EQ(publisher->read_line(), "listed among 1");
  publisher->signal(SIGKILL);
  publisher->wait();
  const RegistrationPtr again = directory->add(stream("door", "a/a"), {});
  EXPECT_EQ(directory->look_up("door"), stream("door", "a/a"));
}

}  // namespace
}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "gst/names/directory/entry_files.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/folder_choice.hpp"
#include "tests/directory/contract.hpp"

namespace jit::test {
namespace {

namespace fs = std::filesystem;
using Folder = DirectoryTest;

INSTANTIATE_TEST_SUITE_P(Folder, Contract,
                         testing::Values(Kind{"user", [](bool) { return Site{}; }},
                                         Kind{"group",
                                              [](bool) { return Site{"", own_group(), {}}; }}),
                         testing::PrintToStringParamName());

mode_t mode_of(const std::string& path) {
  return static_cast<mode_t>(fs::status(path).permissions());
}

std::string made(const std::string& path, mode_t mode) {
  fs::create_directory(path);
  chmod(path.c_str(), mode);
  return path;
}

std::string folder_of(const Directory& directory) {
  return fs::path(directory.socket_path("door").value_or("")).parent_path();
}

std::set<std::string> files_in(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& file : fs::directory_iterator(folder)) names.insert(file.path().filename());
  return names;
}

std::string users_folder(const Scratch& temporary) {
  return temporary / ("gst-jit-user-" + std::to_string(geteuid()));
}

TEST_F(Folder, DefaultsArePrivate) {
  EXPECT_EQ(folder_of(*Directory::open("")), users_folder(temporary_));
  EXPECT_EQ(mode_of(users_folder(temporary_)), 0700);

  const std::string groups = temporary_ / ("gst-jit-group-" + own_group());
  EXPECT_EQ(folder_of(*Directory::open("", own_group())), groups);
  EXPECT_EQ(mode_of(groups), 02770);

  g_unsetenv("TMPDIR");
  EXPECT_EQ(folder_of(*Directory::open("")), runtime_ / "gst-jit");
  EXPECT_EQ(mode_of(runtime_ / "gst-jit"), 0700);
}

// It only works out paths, and makes nothing there.
TEST_F(Folder, ServicesAndSessionsChooseTheSameOne) {
  const auto choice = [](const char* runtime, const char* temporary) {
    g_setenv("XDG_RUNTIME_DIR", runtime, TRUE);
    g_setenv("TMPDIR", temporary, TRUE);
    return net::FolderChoice("", "").first().path();
  };
  const char* own = temporary_.path().c_str();
  const std::string service = choice("", "");
  EXPECT_EQ(service, fs::canonical("/dev/shm") / ("gst-jit-user-" + std::to_string(geteuid())));
  for (const char* temporary : {"", "/tmp", "/tmp/", "/tmp/user/60001"})
    EXPECT_EQ(choice("", temporary), service) << temporary;
  for (const char* temporary : {"", "/tmp/user/60001", own})
    EXPECT_EQ(choice("/run/user/60001", temporary), service) << temporary;
  EXPECT_EQ(choice("", own), choice(runtime_.path().c_str(), own));
}

TEST_F(Folder, SessionIsNotBlockedByWhoeverTakesTheSharedName) {
  made(users_folder(temporary_), 0777);
  const auto directory = Directory::open("");
  Heard troubles;
  const auto door = directory->add(stream("door"), troubles.trouble());
  EXPECT_TRUE(has(troubles.next(), "or name a group. The stream is listed in " + runtime_.path()));
  EXPECT_EQ(Directory::open("")->look_up("door"), stream("door"));
  EXPECT_TRUE(fs::is_empty(users_folder(temporary_)));

  fs::remove(users_folder(temporary_));
  g_unsetenv("XDG_RUNTIME_DIR");
  EXPECT_TRUE(comes_to_list(*Directory::open(""), stream("door")));
  EXPECT_EQ(directory->look_up("door"), stream("door"));
}

TEST_F(Folder, VariableStandsInForAnEmptyPlace) {
  g_setenv("GST_JIT_DIRECTORY", (runtime_ / "a/").c_str(), TRUE);
  EXPECT_EQ(folder_of(*Directory::open("")), runtime_ / "a");
  EXPECT_EQ(folder_of(*Directory::open(runtime_ / "b")), runtime_ / "b");
  g_setenv("GST_JIT_DIRECTORY", "nat://me:hunter2@127.0.0.1", TRUE);
  EXPECT_EQ(error_of_opening(""),
            "GST_JIT_DIRECTORY must be the absolute path of a folder, or a nats:// URL.");
}

TEST_F(Folder, BadSettingsAreNamed) {
  EXPECT_TRUE(has(error_of_opening("streams"), "absolute path"));
  EXPECT_TRUE(has(error_of_opening(runtime_ / "no/such"), runtime_ / "no: No such file"));
  EXPECT_TRUE(has(error_of_opening("", "no such group"), "no group \"no such group\""));
  write_file(runtime_ / "file", "");
  EXPECT_TRUE(has(error_of_opening(runtime_ / "file"), "Not a directory"));
  chmod(temporary_.path().c_str(), 0700);
  EXPECT_TRUE(has(error_of_opening("", own_group()), "Unset TMPDIR"));

  const auto deep = Directory::open(runtime_ / std::string(70, 'd'));
  EXPECT_TRUE(has(error_of([&] { std::ignore = deep->socket_path("a"); }), "at most 69 bytes"));
}

TEST_F(Folder, RefusesOneThatOthersCanEnterOrReplace) {
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 0750)), "other users have access"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 0701)), "other users have access"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 02775), own_group()), "outside the group"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 0750), own_group()), "not every member"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 01770), own_group()), "not every member"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "a", 0770), std::to_string(getegid() + 1)),
                  "does not belong to the group"));
  EXPECT_TRUE(has(error_of_opening(made(runtime_ / "open", 0777) + "/a"), "can write to"));
  EXPECT_TRUE(fs::is_empty(runtime_ / "open"));

  g_unsetenv("TMPDIR");
  fs::create_symlink(made(runtime_ / "a", 0700), runtime_ / "gst-jit");
  EXPECT_TRUE(has(error_of_opening(""), "symbolic link"));
  // One further up is resolved once.
  EXPECT_EQ(folder_of(*Directory::open(runtime_ / "gst-jit/b")), runtime_ / "a/b");
}

TEST_F(Folder, RefusesOneOfAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
  g_unsetenv("TMPDIR");
  ASSERT_EQ(chown(made(runtime_ / "gst-jit", 0700).c_str(), 60001, 60001), 0);
  EXPECT_TRUE(has(error_of_opening(""), "it belongs to another user"));
  EXPECT_TRUE(has(error_of_opening(runtime_ / "gst-jit/a"), "gst-jit belongs to another user"));
}

TEST_F(Folder, GroupIsSharedByItsMembersAlone) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act as other users";
  const auto publish = [](const char* name, const char* user, const char* member_of) {
    return spawn_publisher("", "60000", name, {user, member_of});
  };
  EXPECT_TRUE(has(publish("door", "60003", "60003")->read_all(), "not in the group 60000"));
  EXPECT_TRUE(fs::is_empty(temporary_.path()));

  auto first = publish("door", "60001", "60000");
  EXPECT_EQ(first->read_line(), "listed among 1");
  EXPECT_EQ(publish("yard", "60002", "60000")->read_line(), "listed among 2");
  EXPECT_TRUE(has(publish("door", "60002", "60000")->read_all(), "is taken"));
  EXPECT_TRUE(has(publish("attic", "60003", "60003")->read_all(), "must be in the group 60000"));
  first.reset();
  EXPECT_EQ(publish("door", "60002", "60000")->read_line(), "listed among 1");
}

TEST_F(Folder, FrozenPublisherKeepsItsName) {
  const auto publisher = spawn_publisher("", "", "door");
  EXPECT_EQ(publisher->read_line(), "listed among 1");
  publisher->signal(SIGSTOP);
  EXPECT_TRUE(has(spawn_publisher("", "", "door")->read_all(), "is taken"));
  EXPECT_EQ(Directory::open("")->look_up("door"), stream("door"));
}

TEST_F(Folder, NextPublisherRemovesTheFilesOfDeadOnes) {
  const auto reader = Directory::open("");
  const auto living = spawn_publisher("", "", "yard");
  EXPECT_EQ(living->read_line(), "listed among 1");
  write_file(reader->socket_path("yard").value_or(""), "");
  write_file(users_folder(temporary_) + "/notes.lock", "");
  const std::set<std::string> before = files_in(users_folder(temporary_));

  EXPECT_EQ(spawn_publisher("", "", "door")->read_line(), "listed among 2");
  write_file(reader->socket_path("door").value_or(""), "");
  EXPECT_EQ(files_in(users_folder(temporary_)).size(), before.size() + 3);
  Directory::open("")->add(stream("attic"), {}).reset();
  EXPECT_EQ(files_in(users_folder(temporary_)), before);
}

TEST_F(Folder, ReadersAndCleanersNeverStandInAPublishersWay) {
  const auto directory = Directory::open("");
  const auto steady = directory->add(stream("yard"), {});
  const net::PrivateFolder place(users_folder(temporary_), "");
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::ignore = directory->look_up("door");
      ASSERT_TRUE(directory->look_up("yard"));
    }
  });
  const std::jthread cleaner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) net::remove_stale_files(place);
  });
  for (int i = 0; i < 500; ++i) {
    // As a dead publisher leaves it.
    write_file(place.path() + "/" + net::entry_id("door") + ".lock", "");
    const auto door = directory->add(stream("door"), {});
    steady->update(stream("yard", std::to_string(i)));
    ASSERT_EQ(directory->look_up("door"), stream("door"));
  }
}

TEST_F(Folder, SkipsEntriesThatAreNotValid) {
  const auto directory = Directory::open("");
  const std::string path = users_folder(temporary_) + "/" + net::entry_id("door") + ".entry";
  const auto is_listed = [&](const std::string& text) {
    write_file(path, text);
    const net::Descriptor alive(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    flock(alive.get(), LOCK_EX);
    EXPECT_EQ(directory->list().size(), directory->look_up("door") ? 1 : 0);
    return directory->look_up("door").has_value();
  };
  const std::string valid = "[jit-stream]\nversion=1\nuri=jit:///door\ncaps=\nkey=\n";
  EXPECT_TRUE(is_listed(valid));
  EXPECT_TRUE(is_listed(valid + "later=1\n"));
  for (const std::string& text : std::vector<std::string>{
           "", "door", valid.substr(0, valid.find("caps")), valid + "version=2\n",
           valid + "uri=jit:///yard\n", valid + "uri=ipc:///door\n", valid + "uri=/door\n",
           valid + "caps=\xff\n", valid + "caps=\\q\n", valid + "key=a b\n", valid + '\0',
           valid + "caps=" + std::string(net::kLongestListedCaps + 1, 'c'),
           valid + "#" + std::string(net::kLongestEntry, 'c')})
    EXPECT_FALSE(is_listed(text)) << text.substr(0, 80);

  const auto elsewhere = Directory::open(runtime_ / "other")->add(stream("door"), {});
  fs::remove(path);
  fs::create_symlink(runtime_ / ("other/" + net::entry_id("door") + ".entry"), path);
  EXPECT_EQ(directory->look_up("door"), std::nullopt);
  fs::remove(path);
  mkfifo(path.c_str(), 0600);
  EXPECT_EQ(directory->look_up("door"), std::nullopt);
}

TEST_F(Folder, PublisherListsItselfAgainWhateverIsRemoved) {
  const auto directory = Directory::open("");
  Heard sockets;
  Heard troubles;
  const auto door =
      directory->add(stream("door"), troubles.trouble(), [&](const std::string& path) {
        write_file(path, "");
        write_file(net::door_beside(path), "");
        sockets.trouble()(path);
      });
  const std::string socket = sockets.next();
  EXPECT_EQ(socket, directory->socket_path("door"));
  fs::remove(socket);
  EXPECT_EQ(sockets.next(), socket);
  EXPECT_TRUE(comes_to_list(*directory, stream("door")));

  Heard heard;
  const auto watch = directory->watch(heard.listener());
  EXPECT_EQ(heard.next(), "added door");
  fs::rename(users_folder(temporary_), temporary_ / "gone");
  door->update(stream("door", "a/a"));
  EXPECT_TRUE(heard.comes("door a/a"));
  EXPECT_EQ(sockets.next(), socket);
  EXPECT_TRUE(troubles.rest().empty());
}

TEST_F(Folder, PublisherThatHasLostItsNameWaitsForIt) {
  const auto directory = Directory::open(runtime_ / "own");
  Heard troubles;
  const auto old = directory->add(stream("door"), troubles.trouble());
  auto heir = spawn_publisher(runtime_ / "next", "", "door");
  EXPECT_EQ(heir->read_line(), "listed among 1");
  heir->signal(SIGSTOP);  // Or it would go back to its own folder.
  ASSERT_EQ(renameat2(AT_FDCWD, (runtime_ / "next").c_str(), AT_FDCWD, (runtime_ / "own").c_str(),
                      RENAME_EXCHANGE),
            0);
  const std::string trouble = troubles.next();
  EXPECT_TRUE(has(trouble, "is no longer listed"));
  EXPECT_TRUE(has(trouble, "is taken"));
  old->update(stream("door", "a/a"));
  EXPECT_NE(directory->look_up("door"), stream("door", "a/a"));
  heir.reset();
  EXPECT_TRUE(comes_to_list(*directory, stream("door", "a/a")));
}

}  // namespace
}  // namespace jit::test

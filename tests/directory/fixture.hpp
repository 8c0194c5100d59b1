// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gst/names/directory/directory.hpp"
#include "tests/directory/child.hpp"

namespace jit::test {

using net::Directory;
using net::Entry;

/// Gives each test a runtime directory and a temporary directory of its own.
class DirectoryTest : public testing::Test {
 protected:
  DirectoryTest();

  Scratch runtime_;
  Scratch temporary_;
};

/// Texts that come from other threads.
class Heard {
 public:
  /// Each change reads as "added NAME CAPS", and so on.
  Directory::Listener listener();
  Directory::Trouble trouble();
  /// Waits for it.
  std::string next();
  /// Passes over any others.
  bool comes(const std::string& part);
  std::vector<std::string> rest();

 private:
  std::mutex mutex_;
  std::deque<std::string> texts_;
};

/// Nothing connects to its address.
Entry stream(const std::string& name, const std::string& caps = "", std::uint16_t port = 1);
/// A process that lists `stream(name)`. It has done so, or failed, when its first line comes.
std::unique_ptr<Child> spawn_publisher(const std::string& where, const std::string& group,
                                       const std::string& name,
                                       const std::vector<std::string>& ids = {});
/// The text of the NetError that it throws.
std::string error_of(const std::function<void()>& action);
std::string error_of_opening(const std::string& where, const std::string& group = "");
/// Whether the directory can be reached and comes to have that entry.
bool comes_to_list(Directory& directory, const Entry& entry);
std::string own_group();
/// The path of a program that Meson has built.
std::string program(const char* variable);
testing::AssertionResult has(const std::string& text, const std::string& part);

}  // namespace jit::test

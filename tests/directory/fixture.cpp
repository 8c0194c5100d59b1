// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/directory/fixture.hpp"

#include <glib.h>
#include <sys/stat.h>

#include <array>

namespace jit::test {

DirectoryTest::DirectoryTest() {
  chmod(temporary_.path().c_str(), S_ISVTX | ACCESSPERMS);
  g_setenv("XDG_RUNTIME_DIR", runtime_.path().c_str(), TRUE);
  g_setenv("TMPDIR", temporary_.path().c_str(), TRUE);
  g_unsetenv("GST_JIT_DIRECTORY");
}

Directory::Listener Heard::listener() {
  return [add = trouble()](Directory::Change change, const Entry& entry) {
    constexpr std::array kWords{"added ", "updated ", "removed "};
    add(kWords.at(static_cast<std::size_t>(change)) + entry.address.name +
        (entry.caps.empty() ? "" : " " + entry.caps));
  };
}

Directory::Trouble Heard::trouble() {
  return [this](const std::string& text) {
    const std::scoped_lock lock(mutex_);
    texts_.push_back(text);
  };
}

std::string Heard::next() {
  std::string text;
  eventually([&] {
    const std::scoped_lock lock(mutex_);
    if (texts_.empty()) return false;
    text = texts_.front();
    texts_.pop_front();
    return true;
  });
  return text;
}

bool Heard::comes(const std::string& part) {
  for (std::string text = next(); !text.empty(); text = next()) {
    if (has(text, part)) return true;
  }
  return false;
}

std::vector<std::string> Heard::rest() {
  const std::scoped_lock lock(mutex_);
  return {texts_.begin(), texts_.end()};
}

Entry stream(const std::string& name, const std::string& caps, std::uint16_t port) {
  return {{"127.0.0.1", port, name}, caps, ""};
}

std::unique_ptr<Child> spawn_publisher(const std::string& where, const std::string& group,
                                       const std::string& name,
                                       const std::vector<std::string>& ids) {
  std::vector<std::string> words{program("JIT_PUBLISHER"), where, group,
                                 stream(name).address.uri()};
  words.insert(words.end(), ids.begin(), ids.end());
  return std::make_unique<Child>(words);
}

std::string error_of(const std::function<void()>& action) try {
  action();
  return "no error";
} catch (const net::NetError& error) {
  return error.what();
}

std::string error_of_opening(const std::string& where, const std::string& group) {
  return error_of([&] { Directory::open(where, group); });
}

bool comes_to_list(Directory& directory, const Entry& entry) {
  return eventually([&] {
    try {
      return directory.look_up(entry.address.name) == entry;
    } catch (const net::NetError&) {
      return false;
    }
  });
}

std::string own_group() { return std::to_string(getegid()); }

std::string program(const char* variable) {
  const char* path = g_getenv(variable);
  if (path == nullptr) throw std::runtime_error("Run this with meson test.");
  return path;
}

testing::AssertionResult has(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << '"' << part << "\" in \"" << text << '"';
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/directory/child.hpp"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace jit::test {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kHopeless = 60s;

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kHopeless;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

Child::Child(const std::vector<std::string>& words) {
  std::vector<const char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  output_ = net::Descriptor(ends[0]);
  const net::Descriptor input(ends[1]);
  const auto die_with_us = [](gpointer) { prctl(PR_SET_PDEATHSIG, SIGKILL); };
  if (!g_spawn_async_with_pipes_and_fds(
          nullptr, arguments.data(), nullptr,
          static_cast<GSpawnFlags>(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD), die_with_us,
          nullptr, -1, input.get(), input.get(), nullptr, nullptr, 0, &id_, nullptr, nullptr,
          nullptr, nullptr))
    throw std::runtime_error("cannot start " + words.front());
}

Child::~Child() {
  signal(SIGKILL);
  wait();
}

std::optional<std::string> Child::read_line() {
  std::string line;
  for (char each = 0; each != '\n'; line += each) {
    pollfd source{output_.get(), POLLIN, 0};
    if (poll(&source, 1, kHopeless.count()) == 0) throw std::runtime_error("a child is silent");
    if (read(output_.get(), &each, 1) != 1)
      return line.empty() ? std::nullopt : std::optional(line);
  }
  line.pop_back();
  return line;
}

std::string Child::read_all() {
  std::string text;
  while (const std::optional<std::string> line = read_line()) text += *line + "\n";
  return text;
}

void Child::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

int Child::wait() {
  int status = 0;
  if (id_ > 0) waitpid(std::exchange(id_, 0), &status, 0);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

Scratch::Scratch() : path_(std::string(g_get_tmp_dir()) + "/jit-XXXXXX") {
  if (g_mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  path_ = std::filesystem::canonical(path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write_file(const std::string& path, const std::string& text) { std::ofstream(path) << text; }

}  // namespace jit::test

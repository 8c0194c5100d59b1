// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/benchmarks/hosts.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <future>
#include <stdexcept>

#include "gst/base/handles.hpp"

namespace jit::test {
namespace {

void on_new_thread(const std::function<void()>& action) {
  std::async(std::launch::async, action).get();
}

}  // namespace

Host::Host() {
  on_new_thread([this] {
    if (unshare(CLONE_NEWNET) == 0)
      namespace_ = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (namespace_ >= 0) return;
    throw std::runtime_error(std::string("Cannot make a network namespace: ") + g_strerror(errno) +
                             ". Run this as root, or under unshare -r.");
  });
  command("ip link set lo up");
}

Host::~Host() { close(namespace_); }

void Host::run(const std::function<void()>& action) const {
  on_new_thread([&] {
    if (setns(namespace_, CLONE_NEWNET) != 0) throw std::runtime_error("Cannot enter a namespace.");
    action();
  });
}

void Host::connect(const Host& other, const std::string& subnet, const std::string& rate) const {
  const std::string device = "to" + subnet;
  command("ip link add " + device + " type veth peer name " + device + " netns /proc/" +
          std::to_string(getpid()) + "/fd/" + std::to_string(other.namespace_));
  const auto set_up = [&](const Host& host, const char* number) {
    host.command("ip address add " + subnet + number + "/24 dev " + device);
    host.command("ip link set " + device + " up");
    host.command("tc qdisc add dev " + device + " root tbf rate " + rate +
                 " burst 8kb latency 100ms");
  };
  set_up(*this, ".1");
  set_up(other, ".2");
}

void Host::command(const std::string& line) const {
  run([&] {
    gint status = 0;
    GError* failure = nullptr;
    if (!g_spawn_command_line_sync(line.c_str(), nullptr, nullptr, &status, &failure) ||
        !g_spawn_check_wait_status(status, &failure))
      throw std::runtime_error(line + ": " + ErrorPtr(failure)->message);
  });
}

}  // namespace jit::test

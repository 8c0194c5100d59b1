// SPDX-License-Identifier: LGPL-2.1-or-later

// Lists a stream until it is killed: publisher WHERE GROUP URI [USER_ID GROUP_ID]

#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "gst/names/directory/directory.hpp"

namespace {

// The user's own group has the user's id. Neither need exist on the system.
void become(uid_t user, gid_t other_group) {
  if (setgroups(1, &other_group) != 0 || setgid(user) != 0 || setuid(user) != 0)
    throw std::runtime_error("cannot change user");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  umask(S_IRWXG | S_IRWXO);
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace jit::net;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() > 3) become(std::stoul(words.at(3)), std::stoul(words.at(4)));
  const auto directory = Directory::open(words.at(0), words.at(1));
  const auto registration = directory->add({Address::parse(words.at(2)), "", ""}, {});
  std::cout << "listed among " << directory->list().size() << '\n' << std::flush;
  pause();
  return 0;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}

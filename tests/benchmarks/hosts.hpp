// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Hosts and cables, as network namespaces that end with the process.

#include <functional>
#include <string>

namespace jit::test {

class Host {
 public:
  /// Throws if the process may not make namespaces.
  Host();
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  /// Sockets and threads that `action` makes stay on this host.
  void run(const std::function<void()>& action) const;
  /// This host becomes `subnet`.1, and the other `subnet`.2. The rate is for each direction, as tc
  /// writes it.
  void connect(const Host& other, const std::string& subnet, const std::string& rate) const;

 private:
  void command(const std::string& line) const;

  int namespace_ = -1;
};

}  // namespace jit::test

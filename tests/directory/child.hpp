// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gst/names/directory/descriptor.hpp"

namespace jit::test {

/// Waits for the condition. It gives up only so that a broken test ends.
bool eventually(const std::function<bool()>& condition);

/// A process of ours, which is killed at our end at the latest.
class Child {
 public:
  explicit Child(const std::vector<std::string>& words);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// From stdout or stderr. Nothing at their end.
  std::optional<std::string> read_line();
  std::string read_all();
  void close_output() { output_ = net::Descriptor(); }
  void signal(int number) const;
  /// The exit code, or minus the signal that ended it.
  int wait();

 private:
  pid_t id_ = 0;
  net::Descriptor output_;
};

/// A new folder, which is removed with all that is in it.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& text);

}  // namespace jit::test

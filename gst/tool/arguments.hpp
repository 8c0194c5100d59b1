// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace jit::tool {

/// A subcommand's options. A value follows as the next word, or after "=".
class Options {
 public:
  void flag(std::string name, bool& into);
  void text(std::string name, std::function<void(std::string)> take);
  void number(const std::string& name, double least, double most, std::function<void(double)> take);

  /// Returns the other words, which all after "--" are. Throws UsageError.
  [[nodiscard]] std::vector<std::string> parse(const std::vector<std::string>& words) const;

 private:
  struct Option {
    std::string name;
    bool has_value;
    std::function<void(std::string)> take;
  };

  std::vector<Option> options_;
};

/// A pipeline's description, from the words that a shell has made of it.
std::string join_words(const std::vector<std::string>& words);

}  // namespace jit::tool

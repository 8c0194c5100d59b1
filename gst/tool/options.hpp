// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#include "gst/core/time.hpp"

namespace jit::tool {

using Words = std::vector<std::string>;

/// Its text may be empty.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A subcommand's words, as GOptionContext reads them. All of it throws UsageError.
class Options {
 public:
  /// The names have no dashes. `flags` are the options that take no value.
  Options(const Words& words, const Words& flags, const Words& with_values);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  [[nodiscard]] std::optional<double> number(const std::string& name, double min, double max) const;
  [[nodiscard]] std::optional<Duration> seconds(const std::string& name, double min,
                                                double max) const;
  /// The words that are not options.
  [[nodiscard]] const Words& operands() const { return operands_; }
  /// The operands as one description, which a shell has split.
  [[nodiscard]] std::string pipeline() const;

 private:
  std::map<std::string, std::string> values_;
  Words operands_;
};

struct Command {
  const char* name;
  const char* usage;
  /// Returns the exit code. If a pipeline fails, it reports what was measured and then throws.
  int (*run)(const Words& words);
};

extern const Command kTop;
extern const Command kReport;
extern const Command kSweep;
extern const Command kTypes;
extern const Command kLs;

}  // namespace jit::tool

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/runtime/exec/executor.hpp"
#include "gst/runtime/exec/pool.hpp"

namespace jit {

/// Where an element's stages run: its `pool` and `workers` properties, and its membership while it
/// streams.
class PoolChoice {
 public:
  explicit PoolChoice(GstElement* owner) : owner_(owner) {}

  static std::vector<Property<PoolChoice>> properties();

  /// Call before each state change. False, with an error posted, if the choice is bad.
  bool follow(GstStateChange transition);

  /// Empty for threads of their own.
  [[nodiscard]] std::string name() const;
  /// For one run of a stage, from a start to a stop.
  [[nodiscard]] std::shared_ptr<Executor> make_executor(GstPad* pad, Executor::Work work) const;

 private:
  /// Returns what is wrong, if anything.
  std::string join();

  GstElement* owner_;
  mutable std::mutex mutex_;
  std::string name_;
  unsigned workers_ = 0;
  std::optional<Pool::Membership> membership_;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <memory>
#include <mutex>

#include "gst/runtime/service/desk.hpp"

namespace jit::service {

/// Where a jitserve meets an application that does its work.
struct Host {
  /// A jitserve has a pointer to its own as the data of this name.
  static constexpr const char* kKey = "jit-service-host";

  std::mutex mutex;
  std::condition_variable changed;
  CapsPtr wish;                ///< Null unless an application has taken the element over.
  std::shared_ptr<Desk> desk;  ///< Null while the element does not run.
};

}  // namespace jit::service

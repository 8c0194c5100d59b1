// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

/// An application's thread beside a rig. `step` runs until it returns false, as it must once the
/// pipeline is stopped. The end of this object stops the pipeline.
class Application {
 public:
  Application(Rig& rig, std::function<bool()> step) : rig_(rig) {
    rig.run(0);
    thread_ = std::thread([step = std::move(step)] {
      while (step()) {
      }
    });
  }
  ~Application() {
    rig_.change_state(GST_STATE_NULL);
    rig_.complete([this] { thread_.join(); });
  }
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;

 private:
  Rig& rig_;
  std::thread thread_;
};

/// The error with which a constructor of the public API refuses that element.
template <class Object>
std::string refusal(Object* (*construct)(GstElement*, GError**), GstElement* element) {
  GError* error = nullptr;
  CHECK(!ObjectPtr<Object>(construct(element, &error)));
  CHECK(error != nullptr);
  return ErrorPtr(error)->message;
}

}  // namespace jit::test

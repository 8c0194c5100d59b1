// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Pipelines with links, in virtual time. The sockets are real, and take no time.

#include "gst/runtime/stream/caps_types.hpp"
#include "tests/support/caps_at.hpp"
#include "tests/support/links.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

constexpr double kPeriod = 1000.0 / 30;
constexpr const char* kModes =
    "videotestsrc is-live=true ! capsfilter name=mode "
    "caps=\"video/x-raw,format=I420,framerate=30/1,width=640,height=480;"
    "video/x-raw,format=I420,framerate=30/1,width=320,height=240;video/"
    "x-raw,format=I420,framerate=30/1,width=64,height=48\"";

inline std::string sink(const std::string& name) {
  return " ! brokersink name=" + name + "_sink uri=jit:///" + name;
}
inline std::string src(const std::string& name) { return " brokersrc uri=jit:///" + name; }
inline std::string link(const std::string& name) { return sink(name) + src(name); }

struct Linked : OwnDirectory, Rig {
  using Rig::Rig;

  /// Both ends post each link.
  void connect(std::size_t links) {
    change_state(GST_STATE_PLAYING);
    await_posted(*this, "jit-peer-connected", 2 * links);
  }
  void join(Pipeline& other) {
    other.set_state(GST_STATE_PLAYING);
    await_posted(other, "jit-peer-connected");
    await_posted(*this, "jit-peer-connected", ++joined);
  }
  void leave(Pipeline& other) {
    complete([&] { other.set_state(GST_STATE_NULL); });
    await_posted(*this, "jit-peer-lost", ++left);
  }
  [[nodiscard]] std::string bottleneck(const char* element) const {
    return gst_structure_get_string(stats(element).get(), "bottleneck");
  }

  std::size_t joined = 0;
  std::size_t left = 0;
};

}  // namespace jit::test

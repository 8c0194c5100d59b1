// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>
#include "gst/base/handles.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/time.hpp"

namespace jit::tool {

/// How long a pipeline may show no sign of life before it counts as hung.
constexpr Duration kPatience = 10s;
/// How often a waiting thread looks up.
constexpr Duration kTick = 10ms;

/// Prints it to stderr, unless it is among the last that were printed.
void show_warning(const std::string& text);

class Interrupted : public std::exception {};

/// One run of a user's pipeline. No call blocks for good, whatever the pipeline does. Failures
/// throw a sentence for the user.
class Launch {
 public:
  enum class Manner : std::uint8_t {
    /// On the system clock, with sinks that do not wait for it. The end of the stream is a failure.
    kDriven,
    kAsWritten,
  };

  /// The parser numbers unnamed elements on from launch to launch. `names` are those that the
  /// elements had in the first, and that the user knows.
  Launch(const std::string& description, std::vector<std::string> names = {},
         Manner manner = Manner::kDriven);
  /// Abandons a pipeline that does not stop, so its probes must own all that they use.
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  /// Those that the description names, in an order that is the same for each launch of it.
  [[nodiscard]] const std::vector<ObjectPtr<GstElement>>& elements() const { return elements_; }
  /// What the user calls this element, or the one that it is part of. One of several inputs is
  /// named as "element.pad".
  [[nodiscard]] std::string name_of(gpointer object) const;

  /// It gets a line for each warning of the pipeline. By default they go to show_warning().
  void on_warning(std::function<void(const std::string&)> handler) { warn_ = std::move(handler); }

  void play();
  /// When the running time was 0.
  [[nodiscard]] Time base_time() const;
  /// Serves the bus until `done`. Throws Interrupted when asked to, or the pipeline's error.
  void wait_until(const std::function<bool()>& done);
  [[nodiscard]] bool ended() const { return ended_; }
  /// Ends the stream if there is a muxer, whose file would not play otherwise. Gives up after
  /// kPatience.
  void finish_files();
  void stop();

 private:
  void change_state(GstState state);
  bool finish_change(Duration patience);
  void serve_bus();

  ObjectPtr<GstElement> pipeline_;
  std::vector<ObjectPtr<GstElement>> elements_;
  std::vector<std::string> names_;
  ThreadPtr changer_;
  std::shared_ptr<std::atomic<int>> change_result_;
  std::function<void(const std::string&)> warn_ = show_warning;
  Manner manner_;
  bool ended_ = false;
  bool stopping_ = false;
};

/// Whether the element was made under that name.
bool is_a(GstElement* element, std::string_view factory);
/// The input pad that `output` feeds, seen through plain bins. Null if there is none.
ObjectPtr<GstPad> input_behind(GstPad* output);
/// Null for a sink, a fork or a join.
ObjectPtr<GstPad> only_output(GstElement* element);

/// From now on, Ctrl-C, SIGTERM and a closed terminal only end Launch::wait_until(), so that what
/// was measured can be kept.
void catch_interruptions();
/// 0 if there has been none, and else the code by which a shell reports a death by that signal.
int interruption_code();

}  // namespace jit::tool

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cmath>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"

namespace jit::test {

/// The stock recipes that gst-jit is compared with.
constexpr const char* kOneSlotQueue = "queue max-size-buffers=1 max-size-bytes=0 max-size-time=0";
constexpr const char* kLeakyQueue =
    "queue max-size-buffers=1 max-size-bytes=0 max-size-time=0 leaky=downstream";
/// Makes a camera of a live source: like a driver, it loses new frames while its ring is full.
constexpr const char* kDriverRing =
    "queue max-size-buffers=4 max-size-bytes=0 max-size-time=0 leaky=upstream";

/// A live camera with tiny frames. `name` is its source's.
std::string camera(int fps = 30, const std::string& name = "camera");

/// A frame that a sink has shown.
struct Shown {
  double second;  ///< The running time.
  double age_ms;  ///< Past its timestamp.
  GstClockTime pts;
  GstClockTime duration;
  guint flags;
  std::string meter;
};

struct Figures {
  std::size_t count = 0;
  /// NaN, which fails every comparison, if there was too little to measure.
  double mean_ms, p99_ms, worst_ms, fps;
  /// The age of the newest frame over time, until now at the latest. Of several meters, the mean of
  /// their means and the worst p99.
  double staleness_ms = NAN, staleness_p99_ms = NAN;
};

/// A pipeline from a launch description, with an application's duties and a few instruments.
class Pipeline {
 public:
  /// Throws if the description is bad.
  explicit Pipeline(const std::string& description);
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  [[nodiscard]] GstElement* get() const { return pipeline_.get(); }
  /// Throws if there is no such element.
  [[nodiscard]] ObjectPtr<GstElement> element(const std::string& name) const;
  [[nodiscard]] StructurePtr stats(const std::string& name) const;
  [[nodiscard]] double second() const;
  GstStateChangeReturn set_state(GstState state) const;  // NOLINT(modernize-use-nodiscard)

  /// Calls `action` for each buffer that an `identity` passes or a `fakesink` shows.
  void on_buffer(const std::string& name, std::function<void(GstBuffer*)> action);
  /// Makes that element take `ms` for each buffer, on the system clock.
  void set_cost(const std::string& name, std::function<double()> ms);
  void set_cost(const std::string& name, double ms);

  /// Records what such an element passes or shows.
  void meter(const std::string& name);
  /// Of one such element, or by default of all.
  [[nodiscard]] std::vector<Shown> shown(const std::string& meter = "") const;
  [[nodiscard]] Figures figures(double from, double until = 1e9,
                                const std::string& meter = "") const;

  /// Reads the bus for up to `timeout` and recalculates the latency when asked. True once the
  /// stream has ended or failed.
  bool serve_bus(GstClockTime timeout = 0);
  /// Plays in real time until that running time or the end of the stream, and then returns whether
  /// the stream has ended. Throws if it fails.
  bool play_until(double second);
  /// The errors, warnings, latency, element and EOS messages that have been read.
  [[nodiscard]] std::vector<GstMessage*> messages(GstMessageType type) const;

 private:
  std::list<std::function<void(GstBuffer*)>> actions_;
  mutable std::mutex mutex_;
  std::vector<Shown> shown_;
  std::vector<MessagePtr> messages_;
  ObjectPtr<GstElement> pipeline_;
};

/// The sentence for the user in an error or a warning.
std::string text_of(GstMessage* message);
guint64 number(const StructurePtr& stats, const char* field);
/// That pad's frame in the buffer's set. Null if there is no such buffer, set or member.
GstBuffer* member_of(GstBuffer* buffer, const char* pad);
/// The processor time of this process so far.
double cpu_seconds();
/// Uses that much of the calling thread's processor time.
void burn(double ms);
/// Sleeps on the system clock, which may be a test clock.
void spend(double ms);

}  // namespace jit::test

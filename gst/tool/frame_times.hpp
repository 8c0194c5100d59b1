// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/analysis/sweep.hpp"

namespace jit::tool {

/// When the frames of one step are due, and what has become of them. For any thread.
///
/// Frames with one number are due at all inputs at once. Frame 0 only warms the pipeline up: it is
/// due at once, and is not measured. The others are due at the step's rate from start() on.
class FrameTimes {
 public:
  explicit FrameTimes(double rate);

  [[nodiscard]] double rate() const { return rate_; }
  void start(Time time);
  /// Nothing if that is not known yet.
  std::optional<Time> due(std::uint64_t frame);
  /// Makes the buffer, and what is made from it, known as that frame.
  void label(GstBuffer* buffer, std::uint64_t frame) const;
  /// By its label, or else by its timestamp on that pad.
  [[nodiscard]] std::optional<std::uint64_t> identify(GstBuffer* buffer, GstPad* pad) const;

  void enter(std::uint64_t frame, Time time);
  /// Returns the number by which to call the new sink.
  std::size_t add_sink();
  /// Buffers of one frame count once, and the last in a row completes it.
  void complete(std::size_t sink, std::uint64_t frame, Time time);

  struct Progress {
    bool warm = false;       ///< It has had any frame at all.
    std::size_t frames = 0;  ///< Completed since `since`.
    Time first{}, last{};    ///< The completions of these.
  };
  [[nodiscard]] Progress progress(std::size_t sink, Time since) const;
  [[nodiscard]] sweep::Trial trial(Time since) const;

 private:
  struct Sink {
    std::vector<bool> seen;
    std::uint64_t latest = 0;
    std::vector<sweep::Passage> passages;

    [[nodiscard]] std::span<const sweep::Passage> since(Time time) const;
  };

  [[nodiscard]] Time due_after(Time start, std::uint64_t frame) const;

  double rate_;
  CapsPtr label_;

  mutable std::mutex mutex_;
  std::optional<Time> warm_up_, start_;
  /// By frame, as far as the sources have got.
  std::vector<std::optional<Time>> entered_;
  std::vector<Sink> sinks_;
};

}  // namespace jit::tool

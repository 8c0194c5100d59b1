// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Plays a recorded clip at any rate, and times its frames.

#include <gst/gst.h>

#include <cstdint>
#include <memory>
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

/// Copies of a stream's first frames, from a keyframe on, that can be played in a loop.
class Clip {
 public:
  /// Ignores what it has no use or no room for.
  void add(GstBuffer* buffer, CapsPtr caps);
  /// Takes no more frames.
  void close();

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::size_t size() const { return frames_.size(); }
  /// Null if the stream has none.
  [[nodiscard]] GstCaps* caps() const { return caps_.get(); }

  /// That frame of the endless loop. It shares its memory with the clip, which must be closed.
  [[nodiscard]] BufferPtr frame(std::uint64_t number, Duration running_time, Duration period) const;

 private:
  CapsPtr caps_;
  std::vector<BufferPtr> frames_;
  /// For each frame, the periods from its decoding to its showing. Empty if they are in one order.
  std::vector<std::int64_t> delays_;
  std::size_t bytes_ = 0;
  bool closed_ = false;
};

/// A live source that sends each frame of a clip's loop when `times` says that it is due. It
/// skips none: after being blocked it catches up. Its caps state the rate of `times` if
/// `restate_rate` is set and downstream accepts that.
ObjectPtr<GstElement> make_replay_source(std::shared_ptr<const Clip> clip,
                                         std::shared_ptr<FrameTimes> times, bool restate_rate);

}  // namespace jit::tool

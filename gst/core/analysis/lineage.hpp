// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "gst/core/time.hpp"

namespace jit::trace {

/// A source's buffer, and whatever is made from it.
struct Frame {
  std::uint64_t number = 0;
  Time capture;
  bool live = false;
  /// A muxer or a payloader makes several buffers of a frame. This is not the first, so it is not
  /// counted as a frame.
  bool piece = false;
  /// How much earlier than its timestamp it was captured. See RtpTiming.
  Duration hidden_lag{};
};

/// All that tells buffers apart from outside. A tracer may not mark them.
struct Looks {
  const void* address = nullptr;
  std::optional<Duration> stamp;  ///< The running time.
  bool picture = false;           ///< It is video, in which a buffer stands for one frame.
};

/// Tells which of an element's inputs each of its outputs was made from, and which inputs nothing
/// was made from.
///
/// A queue passes the same buffer on, a codec keeps the timestamp, and a mixer or a resampler
/// gives one that is near. These are tried in order.
class Lineage {
 public:
  using Pad = const void*;

  /// Inputs remembered for each pad. What is further back in a queue is estimated by timestamps.
  static constexpr std::size_t kMemory = 1024;

  enum class Habit : std::uint8_t {
    kInOrder,
    kReorders,  ///< A codec.
    kRepacks,   ///< A demuxer, a parser or the like, whose outputs say nothing of drops.
    kPacks,     ///< Nor do those of a muxer or a payloader, which may be pieces of a frame.
  };

  struct Arrival {
    Looks looks;
    Frame frame;
    Time time;
  };

  struct Origin {
    Frame frame;
    Time arrived;
    bool repeat = false;  ///< This pad has sent something of that input before.
  };

  explicit Lineage(Habit habit) : habit_(habit) {}

  void arrive(Pad input, const Arrival& arrival);
  /// `caller` is the input whose buffer the element is handling in this thread, or null. Inputs
  /// that turn out to have been dropped are added to `dropped`.
  std::optional<Origin> depart(Pad output, const Looks& looks, Pad caller,
                               std::vector<Arrival>& dropped);
  /// The element has returned without an output, and has no thread that could send one later.
  /// `for_good` says that it never keeps a buffer either.
  void swallow(Pad input, bool for_good, std::vector<Arrival>& dropped);
  /// After a flush, or when the pad is gone.
  void forget(Pad pad);
  void forget_all() { inputs_.clear(); }

 private:
  /// How far one output has got in one input.
  struct Progress {
    std::uint64_t next = 0;  ///< Arrivals before this one are settled.
    std::uint64_t used = 0;  ///< A bit for each from there on.
  };

  struct Input {
    std::deque<Arrival> arrivals;
    std::uint64_t first = 0;    ///< The number of the oldest of those.
    std::uint64_t settled = 0;  ///< Arrivals before this one are settled for all outputs.
    std::map<Pad, Progress> outputs;

    [[nodiscard]] std::uint64_t end() const { return first + arrivals.size(); }
    [[nodiscard]] const Arrival& at(std::uint64_t number) const { return arrivals[number - first]; }
    [[nodiscard]] bool has_pictures() const {
      return !arrivals.empty() && arrivals.back().looks.picture;
    }
  };

  enum class Likeness : std::uint8_t { kForgotten, kNear, kSameStamp, kSameBuffer };

  struct Match {
    Input* input;
    std::uint64_t number;
    Likeness likeness;
  };

  [[nodiscard]] bool repacks() const {
    return habit_ == Habit::kRepacks || habit_ == Habit::kPacks;
  }
  static Match find(Input& input, const Looks& looks, bool calling);
  static Match search(Input& input, const Looks& looks, bool calling);
  Origin use(const Match& match, Pad output, const Looks& looks, std::vector<Arrival>& dropped);
  void drop(const Input& input, std::uint64_t number, std::vector<Arrival>& dropped) const;

  Habit habit_;
  bool forwards_ = false;  ///< Its last output was one of its inputs, as it came.
  std::map<Pad, Input> inputs_;
  std::vector<Match> matches_;  ///< Kept for its memory.
};

}  // namespace jit::trace

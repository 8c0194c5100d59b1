// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/control/forecaster.hpp"
#include "gst/core/control/gain.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

enum class Align : std::uint8_t { kArrival, kTimestamp };

/// How an input is supplied, which decides what a join may do to it.
enum class Feed : std::uint8_t {
  kLossless,  ///< Not live. It waits for room.
  kBlocking,  ///< Live, behind a gate that expects slots. It waits for room.
  kPaced,     ///< Live, behind a gate that follows forecasts.
  kFree,      ///< Live, with no gate.
};

/// What a frame's meta says of where it comes from.
struct Provenance {
  UnitId origin = 0;
  std::uint64_t sequence = 0;
  Duration period{};        ///< The least time between that gate's frames.
  Duration path{};          ///< The frame's age, less its waiting.
  Duration longest_path{};  ///< What that will be at the farthest sink of its gate.
};

/// A frame's age on the way in. With no gate, both are its age at the join.
struct Entry {
  Duration delivered{};  ///< When it reached its gate. No stage adds to this.
  Duration started{};    ///< When the first stage started on it.
};

struct Arrival {
  Feed feed = Feed::kFree;
  bool forecasts = false;  ///< Its gate, live or not, follows forecasts.
  /// The instant that it stands for if it is live, else its running time.
  std::optional<Time> instant;
  std::optional<Entry> entry = {};
  bool continuous = false;  ///< Like sound, it must not be thinned just for freshness.
  bool joined = false;      ///< It is a set already.
  Duration duration{};
  std::size_t bytes = 0;
  std::optional<Provenance> provenance;
};

/// The frames that wait at one input of a join, and what they have shown of their source.
class JoinInput {
 public:
  /// More than any difference between two paths needs.
  static constexpr std::size_t kMostFrames = 256;
  static constexpr std::size_t kMostBytes = std::size_t{128} << 20U;

  struct Waiting {
    Time arrived;
    std::optional<Time> instant;
    std::size_t bytes;
    bool outdated;  ///< A stall has held it up, and the others have gone on to fresher frames.
  };

  explicit JoinInput(UnitId id) : forecaster(id) {}

  /// A frame has come. It may have to wait for room before it is stored.
  void observe(Time now, const Arrival& arrival);
  void store(Time arrived, const Arrival& arrival);
  void pop();
  void flush();

  [[nodiscard]] const std::deque<Waiting>& waiting() const { return waiting_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool full() const { return waiting_.size() >= kMostFrames || bytes_ >= kMostBytes; }
  [[nodiscard]] bool seen() const { return last_arrival_.has_value(); }
  [[nodiscard]] Time last_arrival() const { return last_arrival_.value_or(Time{}); }
  [[nodiscard]] bool live() const { return seen() ? last_.feed != Feed::kLossless : said_live; }
  [[nodiscard]] const Arrival& last() const { return last_; }
  /// Whether sets wait for it.
  [[nodiscard]] bool expected() const { return !ended && !lost; }
  /// Whether its source has stalled lately. If so, a silence is taken for another stall, and else
  /// for a slow stage, whose frame is worth waiting for.
  [[nodiscard]] bool stalls(Time now) const { return now < stalls_until_; }
  /// When its next frame is later than its pace and its camera's grid explain.
  [[nodiscard]] Time overdue() const;

  /// The time between its source's frames, and the least between its own.
  [[nodiscard]] Duration source_period() const;
  [[nodiscard]] Duration least_period() const;
  [[nodiscard]] Duration interval() const { return interval_.mean(); }
  [[nodiscard]] Duration path() const { return path_.mean(); }
  /// From here to the end of its gate's longest path, which need not pass this join.
  [[nodiscard]] std::optional<Duration> to_go() const;

  Forecaster forecaster;
  bool announced = false;  ///< A gate has said that a frame is on its way.
  bool said_live = false;  ///< What its source says counts until a frame has come.
  /// A file's stream has said that it has nothing before this running time.
  std::optional<Time> gap_until;
  bool ended = false;
  bool lost = false;
  /// A set has left without it since its last frame, though it is not lost.
  bool stalled = false;
  /// Since when the stage has wanted a set for which another camera has a frame, and this has none.
  std::optional<Time> awaited_since;
  /// How much sooner than its set its frames must arrive, so as not to hold their source back.
  Duration lead{};
  /// Its gate also feeds an input by a longer path, and that one speaks for both.
  bool passive = false;
  /// Its frames wait for those of their instant, which another gate may admit a little later.
  bool matched = false;

 private:
  bool is_outdated(Time now, const Arrival& arrival);
  void learn(Time now, const Arrival& arrival);

  std::deque<Waiting> waiting_;
  std::size_t bytes_ = 0;
  Arrival last_;
  std::optional<Time> last_arrival_;
  Estimator interval_;
  Estimator path_;
  Gain per_admitted_;
  bool came_back_ = false;
  Time stalls_until_;
  std::optional<Time> outdated_since_;
};

/// By their numbers, which is also their order in a set.
using JoinInputs = std::map<unsigned, JoinInput>;

}  // namespace jit

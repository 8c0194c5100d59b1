// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "gst/core/control/unit.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// Predicts each stream's turns in a pool, for the sources that must send a frame ahead of time.
///
/// It imagines the workers divided, at every moment, among the streams that contend for them, by
/// weight. A stream contends from when a frame is ready until its part would have done that frame,
/// and that is its next turn. A stream that needs less contends for less of the time, and so leaves
/// the rest to the others.
class Contention {
 public:
  class Stream {
    friend Contention;

    double weight_ = 0;  ///< Zero unless it contends.
    std::optional<std::multimap<Time, Stream*>::iterator> leaves_;
    double pressure_ = 1;  ///< The share of its weight that it contends with.
    Time ready_;
    Time joined_;
    std::optional<Time> started_;
    Time turn_;
    Duration forgiven_{};  ///< Of its last frame's lateness.
    double integral_ = 0;  ///< Contention::integral_ at the stream's last start.
    double own_ = 0;       ///< The stream's own part of the integral since then.
  };

  /// The stream has a frame ready.
  void join(Stream& stream, double weight, Time now);
  /// A worker starts on that frame, which will take `work` in the whole pool. A frame that
  /// the worker has `fetched` itself is neither early nor late.
  Turn start(Stream& stream, double weight, Duration work, std::size_t workers, Time now,
             bool fetched);
  void leave(Stream& stream, Time now);

 private:
  void contend(Stream& stream, double weight, Time now);
  void advance(Time now);
  void drop(Stream& stream);

  std::multimap<Time, Stream*> leaving_;
  std::size_t streams_ = 0;
  double weight_ = 0;
  double integral_ = 0;  ///< Of the contending weight, over seconds.
  double lost_ = 0;      ///< Seconds for which streams have contended and no work was done.
  Time time_;
};

}  // namespace jit

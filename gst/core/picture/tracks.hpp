// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Follows a detector's boxes from one result to the next, and moves them to the time of any frame.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "gst/core/picture/geometry.hpp"
#include "gst/core/time.hpp"

namespace jit::picture {

struct Sighting {
  std::uint64_t kind = 0;  ///< Only boxes of one kind can match.
  Box box;
  int id = 0;  ///< The detector's own.
};

/// Gives out ids that never repeat.
class Ids {
 public:
  /// That is `wished` if it is higher than all before, as a tracker's ids are.
  int issue(int wished);

 private:
  int last_ = 0;
};

/// The results of one detector. Times are those of the frames that it has seen.
class Tracks {
 public:
  /// Whatever else the caller knows of a result.
  using Details = std::shared_ptr<const void>;

  struct Rule {
    bool interpolates = true;
    bool predicts = true;
    /// With none, a result that no other follows lasts for twice the usual age.
    std::optional<Duration> max_age = {};
    /// At which a result is replaced. With none, it is the gap before, the same in every run.
    std::optional<Duration> usual_age = {};
  };
  struct Placed {
    Box box;
    int id = 0;
  };
  /// One result, with its boxes in their order.
  struct View {
    Details details;
    std::vector<Placed> boxes;
  };

  /// Results that are further apart say nothing of the time between them.
  static constexpr Duration kMaxGap = 2500ms;

  /// A result that is not later than the last takes the place of those from its time on.
  void add(Duration time, const std::vector<Sighting>& sightings, Details details);
  /// The nearer of the results on either side of `time`, or else the last one before it. Results
  /// before that are forgotten.
  std::optional<View> at(Duration time, const Rule& rule, Ids& ids);

  [[nodiscard]] std::optional<Duration> newest() const;
  /// The time of a result that is within `tolerance` of that.
  [[nodiscard]] std::optional<Duration> near(Duration time, Duration tolerance) const;

 private:
  struct Identity {
    int wished = 0;
    std::optional<int> id = {};  ///< Issued in the order of the frames, not of the results.
  };
  /// An object at one time. Its velocity is that of its centre, in shares a second.
  struct Seen {
    std::uint64_t kind = 0;
    Box box;
    Duration time{};
    std::shared_ptr<Identity> identity = {};
    std::optional<Box> velocity = {};
    std::optional<Box> before = {};  ///< Where it is in the result before, and in the one after.
    std::optional<Box> after = {};

    [[nodiscard]] Box predicted(Duration at) const;
    /// How unlike this object the other is. Nothing if it cannot be the same.
    [[nodiscard]] std::optional<double> distance(const Seen& later) const;
    void follow(const Seen& earlier);
  };
  struct Result {
    Duration time{};
    std::optional<Duration> gap;  ///< Since the one before.
    std::vector<Seen> seen;
    Details details;
  };

  void match(Result& last, Result& next);

  std::deque<Result> results_;
  std::vector<Seen> missed_;  ///< Those that the newest result lacks, and the one before had.
};

}  // namespace jit::picture

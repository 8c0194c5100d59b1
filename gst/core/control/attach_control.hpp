// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "gst/core/control/recent.hpp"
#include "gst/core/picture/tracks.hpp"

namespace jit {

enum class AttachMode : std::uint8_t { kLatest, kDelayed, kMatched };

struct AttachSettings {
  AttachMode mode = AttachMode::kLatest;
  bool predict = true;
  bool draw = false;
  Duration max_age{};  ///< Zero for automatic.
};

/// Decides when the frames of a jitattach leave, and with which results. A frame and its result
/// are known by the frame's running time, its `stamp`.
///
/// A live frame waits by the clock, so that no detector can hold it up for longer than delay(). A
/// file's waits for the results themselves, so that every run gives the same.
class AttachControl {
 public:
  static constexpr Duration kMaxDelay = 5s;

  struct Frame {
    Duration stamp{};
    Time arrived;
  };
  struct Verdict {
    enum class Fate : std::uint8_t { kLeaves, kSkipped, kWaits };

    Fate fate = Fate::kLeaves;
    std::optional<Time> recheck = {};  ///< When to ask again if nothing else happens.
  };
  struct Summary {
    std::uint64_t results = 0;
    Recent::Summary stalest;  ///< Of the input whose results are the stalest.
  };

  void configure(const AttachSettings& settings);
  [[nodiscard]] const AttachSettings& settings() const { return settings_; }

  void add_input(unsigned input);
  void remove_input(unsigned input);
  /// No frame waits for an input that has ended.
  void set_ended(unsigned input, bool ended);
  /// Forgets the results. A `restart` also forgets their pace and their ids.
  void flush(bool restart);

  void frame_arrived(const Frame& frame, Time captured, bool live);
  /// The delay stays as it is from here on, so that a sink shows the last frames on time.
  void video_ended() { video_ended_ = true; }
  void add_result(Time now, unsigned input, Duration stamp,
                  const std::vector<picture::Sighting>& sightings,
                  picture::Tracks::Details details);

  /// For the oldest frame that waits. If the line is `full`, no more come until it has gone.
  [[nodiscard]] Verdict judge(Time now, const Frame& frame, bool full) const;
  /// For the frames that leave, in their order.
  std::vector<picture::Tracks::View> results_for(Duration stamp);

  /// The latency to declare for a live stream.
  [[nodiscard]] Duration delay() const { return delay_; }
  /// The usual time between the results of the quickest input. Zero if it is not known.
  [[nodiscard]] Duration result_gap() const;
  [[nodiscard]] Summary summary(Time now) const;

 private:
  /// The last few values of a duration.
  class Series {
   public:
    void add(Duration value);
    [[nodiscard]] std::optional<Duration> median() const;
    /// The highest but one, so that a single stall does not count.
    [[nodiscard]] std::optional<Duration> peak() const;

   private:
    std::deque<Duration> values_;
    std::vector<Duration> sorted_;
  };
  struct Input {
    bool ended = false;
    std::uint64_t count = 0;
    std::optional<Time> heard = {};
    Duration lag = {};  ///< Of the last result.
    picture::Tracks tracks = {};
    Series lags = {};   ///< From a frame to its result.
    Series gaps = {};   ///< Between the frames of two results.
    Series spans = {};  ///< From a frame to the result after its own.
    Recent recent = {};
  };

  [[nodiscard]] bool is_seen(Duration stamp) const;
  [[nodiscard]] bool awaits(const Input& input, Duration stamp) const;
  [[nodiscard]] Duration tolerance() const;
  void choose_delay();

  AttachSettings settings_;
  std::map<unsigned, Input> inputs_;
  picture::Ids ids_;
  Duration delay_{};
  bool live_ = false;
  bool video_ended_ = false;
  std::optional<Frame> newest_;
  Time started_;
  Duration age_on_arrival_{};
  Series periods_;
};

}  // namespace jit

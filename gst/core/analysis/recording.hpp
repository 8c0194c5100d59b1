// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gst/core/analysis/lineage.hpp"
#include "gst/core/analysis/trace.hpp"
#include "gst/core/statistics.hpp"

namespace jit::trace {

/// Builds a trace in bounded memory, however long the run. Every frame is counted. When the periods
/// run out, they are merged in pairs, and only the latest spans are kept.
class Recording {
 public:
  /// Nothing if there are too many. The name is made unique, unless it is that of a retired node of
  /// the same kind, which then carries on.
  std::optional<NodeId> add(Node node);
  /// Its element no longer exists.
  void retire(NodeId node);
  void set_role(NodeId node, Role role) { entries_[node].node.role = role; }
  void set_live(NodeId node) { entries_[node].node.live = true; }
  void set_playing(NodeId node, bool playing) { entries_[node].playing = playing; }
  /// Since when it has been working without a break, or nothing if it is not working.
  void set_busy(NodeId node, std::optional<Time> since) { entries_[node].busy_since = since; }
  void link(NodeId from, NodeId to, const std::string& caps);

  Frame new_frame(Time capture, bool live) { return {++frames_, capture, live}; }
  void enter(NodeId node, Time now);
  /// The work on a `piece` adds to that on its frame.
  void work(NodeId node, Duration work, Time now, bool piece = false);
  /// The frame has been in the element since `arrived`, and was worked on for `work` of that time.
  void leave(NodeId node, const Frame& frame, Time arrived, Duration work, Time now);
  /// A further output from a frame that has left already.
  void repeat(NodeId node, Time now);
  void drop(NodeId node, const Frame& frame, Time arrived, Time now);
  /// Frames that a source has lost before they became buffers.
  void lose(NodeId node, std::uint64_t frames, Time now);

  /// The element's stream has ended or paused, which is no stall.
  void stop(NodeId node, Time now);
  /// `computed` is the process's processor time so far. `queued` is for how long the calling thread
  /// has waited for a processor since it last told.
  void use_processors(Duration computed, Duration queued, Time now);

  /// Grows whenever anything is recorded.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  [[nodiscard]] Trace whole(Time now) const;
  /// What has happened since the last call, as one period and without spans.
  Trace take_recent(Time now);

 private:
  struct Entry {
    Node node;
    Tally recent{};
    Histogram ages{};
    Staleness staleness{}, recent_staleness{};
    std::optional<Time> first_run{}, busy_since{};
    Time last_event{};
    std::optional<Time> last_output{};  ///< Nothing after an EOS or a pause.
    Duration usual_gap{};               ///< The longest of late between two outputs.
    std::optional<Time> usual_gap_end{};
    bool playing = true;
    bool retired = false;
  };

  static constexpr Duration kFirstPeriod = 500ms;

  void count(NodeId node, const Tally& tally, Time now);
  void note_output(Entry& entry, Time now) const;
  void add_span(Span span, Time start);
  [[nodiscard]] Trace outline() const;
  static Duration stuck_for(const Entry& entry, Time now);
  static Duration silent_for(const Entry& entry, Time now);

  std::vector<Entry> entries_;
  std::vector<Link> links_;
  std::deque<Span> spans_;
  std::optional<Time> start_, recent_start_;
  /// The time and the process's processor time at the first use_processors().
  std::optional<std::pair<Time, Duration>> first_use_;
  ProcessorUse processors_;
  Duration period_ = kFirstPeriod;
  std::uint64_t frames_ = 0;
  std::uint64_t revision_ = 0;
  bool overflowed_ = false;
};

}  // namespace jit::trace

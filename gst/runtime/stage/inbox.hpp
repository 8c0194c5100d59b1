// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "gst/base/handles.hpp"
#include "gst/runtime/exec/executor.hpp"

namespace jit {

/// Anything that keeps its place in a stream. A query stays its sender's, who waits for the answer.
using Item = std::variant<BufferPtr, BufferListPtr, EventPtr, GstQuery*>;

bool is_data(const Item& item);
/// Null unless the item is an event.
GstEvent* as_event(const Item& item);
/// The buffer, or the first of a list. Null if there is none.
GstBuffer* first_buffer(const Item& item);
/// Flags that buffer as the first after a loss.
void mark_discont(Item& item);

/// The items that wait for a stage, and how much data they are. Only data takes room.
class Fifo {
 public:
  struct Entry {
    Item item;
    Time arrived;
    std::size_t buffers = 0;
    std::size_t bytes = 0;
    std::optional<Duration> running_time;
    Duration duration{};
  };

  /// Timestamps are read in the segment that is current on `pad`.
  static Entry measure(Item item, Time arrived, GstPad* pad);

  void push(Entry entry);
  Entry pop();
  /// Shows `unwanted` every item, oldest first.
  template <class Predicate>
  void remove_if(Predicate unwanted) {
    for (std::size_t left = entries_.size(); left > 0; --left) {
      Entry entry = pop();
      if (!unwanted(entry.item)) push(std::move(entry));
    }
  }

  /// Takes the oldest buffer or list out from behind any events. False if there is none.
  bool drop_oldest_data();
  /// Shows `unwanted` every item, newest first. It must keep all data.
  void shed_events(const std::function<bool(const Item&)>& unwanted);

  /// In the types of `queue`'s properties.
  struct Level {
    guint buffers;
    guint bytes;
    guint64 time;
  };
  [[nodiscard]] Level level() const;
  [[nodiscard]] bool data_is_next() const {
    return !entries_.empty() && entries_.front().buffers > 0;
  }
  [[nodiscard]] std::size_t items() const { return entries_.size(); }
  [[nodiscard]] std::size_t data_items() const { return data_items_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] Duration time() const;

 private:
  void forget(const Entry& entry);

  std::deque<Entry> entries_;
  std::size_t data_items_ = 0;
  std::size_t timed_items_ = 0;
  std::size_t buffers_ = 0;
  std::size_t bytes_ = 0;
};

/// These two take null.
bool resumes_stream(const GstEvent* event);
bool survives_flush(const GstEvent* event);

/// Is shown a queue's items from the newest back, with null for data, and tells the events that no
/// longer matter. A sticky one matters unless another of its kind follows before the next data.
class Superseded {
 public:
  bool operator()(GstEvent* event);

 private:
  std::set<std::pair<GstEventType, GQuark>> seen_;
};

enum class Leaky : std::uint8_t { kNo, kUpstream, kDownstream };

/// The properties of `queue`, and its defaults. Demuxers are written for those, and hang on less.
struct QueueSettings {
  static constexpr guint kUsualBuffers = 200;
  static constexpr guint kUsualBytes = 10U << 20U;

  guint max_buffers = kUsualBuffers;
  guint max_bytes = kUsualBytes;
  guint64 max_time = GST_SECOND;
  Leaky leaky = Leaky::kNo;
  bool flush_on_eos = false;
  bool silent = false;
};

/// What waits for a stage, and whether the stage takes more, by the rules of `queue`. Its owner's
/// lock guards it.
struct Inbox {
  QueueSettings settings = {};
  Fifo fifo = {};
  GstFlowReturn flow = GST_FLOW_FLUSHING;
  bool downstream_ended = false;  ///< It wants no data until the next segment.
  bool eos_received = false;
  std::size_t allowance = 0;
  bool one_slot = false;
  std::optional<Time> offer = {};  ///< The capture of a frame that is still in a gate's slot.
  std::uint64_t dropped = 0;       ///< Buffers, by `leaky` and `flush_on_eos`.
  bool lost_newest = false;        ///< The next buffer in follows a loss.
  bool lost_oldest = false;        ///< The next buffer out does.
  std::size_t events_after_shedding = 0;

  /// What a buffer would be answered with.
  [[nodiscard]] GstFlowReturn input_flow() const;
  /// Whether data is taken without a wait, which a leaky one always does.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool at_limits() const;
  [[nodiscard]] Executor::Backlog backlog() const;

  /// Takes data, and leaks if it must. Returns how many items it has dropped, old or new.
  std::size_t add_data(Fifo::Entry entry);
  /// Drops the oldest data for as long as a limit is reached, or `all` of it. Returns as above.
  std::size_t drop_old_data(bool all);
  Fifo::Entry pop();
  /// False if the event is refused, because the flow has stopped.
  bool add_event(EventPtr event);
  /// Downstream has had enough. Drops the data of this segment.
  void end_downstream();
  void resume();

  /// Amends an answer from upstream, which is ahead of the output by what waits here.
  void correct_position(GstQuery* query) const;
};

}  // namespace jit

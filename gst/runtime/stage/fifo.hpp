// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <variant>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"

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

}  // namespace jit

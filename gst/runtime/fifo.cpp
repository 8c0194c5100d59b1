// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/fifo.hpp"

#include <algorithm>
#include <utility>

#include "gst/core/control/messages.hpp"
#include "gst/runtime/clock.hpp"

namespace jit {
namespace {

// The defaults of `queue`. Demuxers are written for them, and hang on less.
constexpr std::size_t kMostBuffers = 200;
constexpr std::size_t kMostBytes = std::size_t{10} << 20U;
constexpr Duration kMostTime = 1s;

}  // namespace

bool is_data(const Item& item) {
  return std::holds_alternative<BufferPtr>(item) || std::holds_alternative<BufferListPtr>(item);
}

GstEvent* as_event(const Item& item) {
  const auto* event = std::get_if<EventPtr>(&item);
  return event != nullptr ? event->get() : nullptr;
}

GstBuffer* first_buffer(const Item& item) {
  if (const auto* buffer = std::get_if<BufferPtr>(&item)) return buffer->get();
  const auto* list = std::get_if<BufferListPtr>(&item);
  if (list == nullptr || gst_buffer_list_length(list->get()) == 0) return nullptr;
  return gst_buffer_list_get(list->get(), 0);
}

Fifo::Entry Fifo::measure(Item item, Time arrived, GstPad* pad) {
  Entry entry{std::move(item), arrived, 0, 0, std::nullopt, 0ns};
  GstBuffer* first = first_buffer(entry.item);
  if (const auto* list = std::get_if<BufferListPtr>(&entry.item)) {
    entry.buffers = std::max(gst_buffer_list_length(list->get()), 1U);
    entry.bytes = gst_buffer_list_calculate_size(list->get());
  } else if (first != nullptr) {
    entry.buffers = 1;
    entry.bytes = gst_buffer_get_size(first);
  }
  if (first != nullptr) {
    entry.running_time = running_time(pad, GST_BUFFER_DTS_OR_PTS(first));
    entry.duration =
        std::min(to_duration(GST_BUFFER_DURATION(first)).value_or(0ns), kLongestDuration);
  }
  return entry;
}

void Fifo::push(Entry entry) {
  data_items_ += is_data(entry.item) ? 1 : 0;
  timed_items_ += entry.running_time ? 1 : 0;
  buffers_ += entry.buffers;
  bytes_ += entry.bytes;
  entries_.push_back(std::move(entry));
}

Fifo::Entry Fifo::pop() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  data_items_ -= is_data(entry.item) ? 1 : 0;
  timed_items_ -= entry.running_time ? 1 : 0;
  buffers_ -= entry.buffers;
  bytes_ -= entry.bytes;
  return entry;
}

bool Fifo::at_limits() const {
  return buffers_ >= kMostBuffers || bytes_ >= kMostBytes || time() >= kMostTime;
}

Duration Fifo::time() const {
  if (timed_items_ == 0) return 0ns;
  const auto timed = [](const Entry& entry) { return entry.running_time.has_value(); };
  const auto oldest = std::ranges::find_if(entries_, timed);

  const auto newest = std::ranges::find_if(entries_.rbegin(), entries_.rend(), timed);
  return non_negative(newest->running_time.value_or(0ns) + newest->duration -
                      oldest->running_time.value_or(0ns));
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/fifo.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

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

void mark_discont(Item& item) {
  GstBuffer* first = nullptr;
  if (auto* buffer = std::get_if<BufferPtr>(&item)) {
    buffer->reset(gst_buffer_make_writable(buffer->release()));
    first = buffer->get();
  } else if (first_buffer(item) != nullptr) {
    auto& list = std::get<BufferListPtr>(item);
    list.reset(gst_buffer_list_make_writable(list.release()));
    first = gst_buffer_list_get_writable(list.get(), 0);
  }
  if (first != nullptr) GST_BUFFER_FLAG_SET(first, GST_BUFFER_FLAG_DISCONT);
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
  forget(entry);
  return entry;
}

bool Fifo::drop_oldest_data() {
  const auto oldest = std::ranges::find_if(entries_, is_data, &Entry::item);
  if (oldest == entries_.end()) return false;
  forget(*oldest);
  entries_.erase(oldest);
  return true;
}

void Fifo::shed_events(const std::function<bool(const Item&)>& unwanted) {
  std::deque<Entry> kept;
  for (; !entries_.empty(); entries_.pop_back()) {
    if (!unwanted(entries_.back().item)) kept.push_front(std::move(entries_.back()));
  }
  entries_ = std::move(kept);
}

void Fifo::forget(const Entry& entry) {
  data_items_ -= is_data(entry.item) ? 1 : 0;
  timed_items_ -= entry.running_time ? 1 : 0;
  buffers_ -= entry.buffers;
  bytes_ -= entry.bytes;
}

Fifo::Level Fifo::level() const {
  const auto capped = [](std::size_t count) {
    return static_cast<guint>(std::min<std::size_t>(count, G_MAXUINT));
  };
  return {capped(buffers_), capped(bytes_), to_clock_time(time())};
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

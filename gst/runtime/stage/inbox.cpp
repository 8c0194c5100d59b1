// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/inbox.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {
namespace {

// Behind a hung stage the data leaks and the events stay. Past this count, only those that matter
// do.
constexpr std::size_t kMostEvents = 1024;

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

bool resumes_stream(const GstEvent* event) {
  return event != nullptr && (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT ||
                              GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START);
}

bool survives_flush(const GstEvent* event) {
  return event != nullptr && GST_EVENT_IS_STICKY(event) &&
         GST_EVENT_TYPE(event) != GST_EVENT_SEGMENT && GST_EVENT_TYPE(event) != GST_EVENT_EOS;
}

bool Superseded::operator()(GstEvent* event) {
  if (event == nullptr) {
    seen_.clear();
    return false;
  }
  const GstStructure* fields = gst_event_get_structure(event);
  const GQuark name = fields != nullptr ? g_quark_from_string(gst_structure_get_name(fields)) : 0;
  return !GST_EVENT_IS_STICKY(event) || !seen_.emplace(GST_EVENT_TYPE(event), name).second;
}

GstFlowReturn Inbox::input_flow() const {
  return flow == GST_FLOW_OK && downstream_ended ? GST_FLOW_EOS : flow;
}

bool Inbox::has_room() const {
  if (fifo.data_items() < allowance || settings.leaky != Leaky::kNo) return true;
  return one_slot ? fifo.data_items() == 0 : !at_limits();
}

bool Inbox::at_limits() const {
  const auto reached = [](auto level, auto limit) { return limit > 0 && level >= limit; };
  const Fifo::Level level = fifo.level();
  return reached(level.buffers, settings.max_buffers) || reached(level.bytes, settings.max_bytes) ||
         reached(level.time, settings.max_time);
}

std::size_t Inbox::add_data(Fifo::Entry entry) {
  const std::size_t old = settings.leaky == Leaky::kDownstream ? drop_old_data(false) : 0;
  const bool refused = settings.leaky == Leaky::kUpstream && at_limits();
  if (refused) {
    dropped += entry.buffers;
    lost_newest = true;
  } else {
    if (std::exchange(lost_newest, false)) mark_discont(entry.item);
    fifo.push(std::move(entry));
  }

  const auto events = [this] { return fifo.items() - fifo.data_items(); };
  if ((refused || old > 0) && events() >= kMostEvents + 2 * events_after_shedding) {
    Superseded superseded;
    fifo.shed_events([&superseded](const Item& item) { return superseded(as_event(item)); });
    events_after_shedding = events();
  }
  return refused ? 1 : old;
}

std::size_t Inbox::drop_old_data(bool all) {
  const guint before = fifo.level().buffers;
  std::size_t items = 0;
  while ((all || at_limits()) && fifo.drop_oldest_data()) ++items;
  dropped += before - fifo.level().buffers;
  lost_oldest |= items > 0;
  return items;
}

Fifo::Entry Inbox::pop() {
  Fifo::Entry entry = fifo.pop();
  if (is_data(entry.item) && std::exchange(lost_oldest, false)) mark_discont(entry.item);
  return entry;
}

Executor::Backlog Inbox::backlog() const {
  Next next = offer ? Next::kOffer : Next::kNothing;
  if (fifo.items() > 0) next = fifo.data_is_next() ? Next::kData : Next::kEvent;
  return {flow == GST_FLOW_OK ? next : Next::kNothing, fifo.data_items(), offer.value_or(Time{})};
}

bool Inbox::add_event(EventPtr event) {
  const bool eos = GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS;
  // Sticky events are kept for when the flow resumes.
  if (flow != GST_FLOW_OK && (eos || !GST_EVENT_IS_STICKY(event.get()))) return false;
  if (eos) eos_received = true;
  if (resumes_stream(event.get())) downstream_ended = eos_received = false;
  fifo.push(Fifo::measure(std::move(event), {}, nullptr));
  return true;
}

void Inbox::end_downstream() {
  bool resumed = false;
  fifo.remove_if([&](const Item& item) {
    resumed = resumed || resumes_stream(as_event(item));
    return !resumed && is_data(item);
  });
  downstream_ended = !resumed;
}

void Inbox::resume() {
  flow = GST_FLOW_OK;
  downstream_ended = eos_received = lost_newest = lost_oldest = false;
  offer.reset();
}

void Inbox::correct_position(GstQuery* query) const {
  GstFormat format{};
  gint64 position = 0;
  gst_query_parse_position(query, &format, &position);
  if (position < 0 || (format != GST_FORMAT_TIME && format != GST_FORMAT_BYTES)) return;
  position -= format == GST_FORMAT_TIME ? fifo.time().count() : static_cast<gint64>(fifo.bytes());
  gst_query_set_position(query, format, std::max<gint64>(position, 0));
}

}  // namespace jit

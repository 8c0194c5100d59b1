// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/pieces.hpp"

#include <algorithm>
#include <utility>

#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

// A record begins with the sizes of its head and its data.
constexpr std::size_t kSizesLength = 2 * sizeof(std::uint32_t);
// A flag in a list has 2 bytes on the wire, and 24 as a GValue.
constexpr std::size_t kHeadGrowth = 16;

std::size_t weigh(std::size_t head, std::size_t data) {
  return kHeadGrowth * (kSizesLength + head) + data;
}

std::size_t data_size(const Record& record) {
  return record.data ? gst_buffer_get_size(record.data.get()) : 0;
}

std::string_view take_front(std::string_view& bytes, std::size_t max) {
  const std::string_view front = bytes.substr(0, max);
  bytes.remove_prefix(front.size());
  return front;
}

}  // namespace

std::size_t Record::weight() const { return weigh(head.size(), data_size(*this)); }

std::size_t weight_of(const Records& records) {
  std::size_t sum = 0;
  for (const Record& each : records) sum += each.weight();
  return sum;
}

void PieceWriter::add(Records records) {
  weight_ += weight_of(records);
  for (Record& each : records) waiting_.push_back(std::move(each));
}

bool PieceWriter::has_room() const {
  return window_.size() < kWindowPieces && window_bytes_ + kLargestPiece <= kWindowBytes;
}

std::optional<Piece> PieceWriter::next() {
  if (waiting_.empty() || !has_room()) return std::nullopt;
  std::string bytes;
  while (!waiting_.empty() && bytes.size() < kLargestPiece) {
    const Record& record = waiting_.front();
    const std::size_t data_start = kSizesLength + record.head.size();
    const std::size_t end = data_start + data_size(record);
    const std::size_t before = bytes.size();
    if (written_ < data_start) {
      Writer sizes;
      sizes.take(static_cast<std::uint32_t>(record.head.size()));
      sizes.take(static_cast<std::uint32_t>(data_size(record)));
      bytes.append(sizes.bytes() + record.head, written_, kLargestPiece - before);
    } else {
      const std::size_t count = std::min(end - written_, kLargestPiece - before);
      bytes.resize(before + count);
      if (gst_buffer_extract(record.data.get(), written_ - data_start, &bytes[before], count) <
          count)
        throw NetError("A frame's memory cannot be read.");
    }
    written_ += bytes.size() - before;
    if (written_ < end) continue;
    written_ = 0;
    weight_ -= record.weight();
    waiting_.pop_front();
  }
  window_.push_back(bytes.size());
  window_bytes_ += bytes.size();
  return Piece{std::move(bytes)};
}

void PieceWriter::acknowledge() {
  Reader::require(!window_.empty(), "an acknowledgement of something that it has not had");
  window_bytes_ -= window_.front();
  window_.pop_front();
}

void PieceReader::begin(std::size_t room) {
  Reader in(sizes_);
  head_size_ = in.get<std::uint32_t>();
  const std::size_t size = in.get<std::uint32_t>();
  Reader::require(head_size_ <= kLargestHeader && size <= kLargestFrame,
                  "a message that is too large");
  Reader::require(weigh(head_size_, size) <= room, "more than may be held for it");
  // GStreamer's allocator would end the process if there is no memory.
  gpointer memory = g_try_malloc(size);
  if (size > 0 && memory == nullptr) throw NetError("There is no memory for a frame.");
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the buffer takes it over.
  record_.data.reset(size > 0 ? gst_buffer_new_wrapped(memory, size) : gst_buffer_new());
}

std::optional<Record> PieceReader::take(std::string_view& bytes, std::size_t room) {
  if (!record_.data) {
    sizes_ += take_front(bytes, kSizesLength - sizes_.size());
    if (sizes_.size() < kSizesLength) return std::nullopt;
    begin(room);
  }
  record_.head += take_front(bytes, head_size_ - record_.head.size());
  const std::size_t size = data_size(record_);
  if (const std::string_view data = take_front(bytes, size - data_read_); !data.empty())
    data_read_ += gst_buffer_fill(record_.data.get(), data_read_, data.data(), data.size());
  if (record_.head.size() < head_size_ || data_read_ < size) return std::nullopt;
  sizes_.clear();
  data_read_ = 0;
  return std::exchange(record_, {});
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Calls and answers cross as a series of records that is cut into pieces. So a listening socket
// keeps its small limits, and a booking or a ping waits behind one window of pieces at most.

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

struct Record {
  std::string head;     ///< A message's bytes.
  BufferPtr data = {};  ///< A Frame's.

  /// About the memory that it takes once it has been read.
  [[nodiscard]] std::size_t weight() const;
};
using Records = std::vector<Record>;
std::size_t weight_of(const Records& records);

/// Not thread-safe.
class PieceWriter {
 public:
  /// Sent and not acknowledged. The bytes are half of what a ListeningSocket holds.
  static constexpr std::size_t kWindowBytes = 512 << 10;
  static constexpr std::size_t kWindowPieces = 64;

  void add(Records records);
  /// Nothing if all has been sent, or the window is full. Throws NetError.
  std::optional<Piece> next();
  /// The oldest piece has arrived. Throws Nonsense.
  void acknowledge();

  [[nodiscard]] bool has_room() const;
  /// Of the records that it still has.
  [[nodiscard]] std::size_t weight() const { return weight_; }

 private:
  std::deque<Record> waiting_;
  std::size_t weight_ = 0;
  std::size_t written_ = 0;  ///< Of the first that waits.
  std::deque<std::size_t> window_;
  std::size_t window_bytes_ = 0;
};

/// Not thread-safe.
class PieceReader {
 public:
  /// Takes bytes off the front of a piece until a record is whole. Its data is writable and not
  /// null. Throws NetError, also if a record begins whose weight is over `room`.
  std::optional<Record> take(std::string_view& bytes, std::size_t room);

 private:
  void begin(std::size_t room);

  std::string sizes_;
  std::size_t head_size_ = 0;
  std::size_t data_read_ = 0;
  Record record_;
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A service's calls and answers, to records and back. Frames are lent through the link's `memory`,
// which is null if it has none.

#include "gst/runtime/service/ends.hpp"
#include "plugins/jitnet/memory/memory_channel.hpp"
#include "plugins/jitnet/wire/pieces.hpp"

namespace jit::net {

/// The most weight of one answer, and of a client's calls that a server has yet to answer. It has
/// room for the largest frame with its caps and label.
constexpr std::size_t kMaxCallWeight = kLargestFrame + (8 << 20);

/// The server's clock is `ahead` of ours. Throws NetError if a server would refuse the frame.
Records to_records(const service::Call& call, Duration ahead, MemoryChannel* memory = nullptr);
/// One that a client would refuse becomes a failure.
Records to_records(service::Answer answer, MemoryChannel* memory = nullptr);

/// Puts calls or answers together. Not thread-safe.
class CallReader {
 public:
  struct WeighedCall {
    service::Call call;
    std::size_t weight;
  };

  explicit CallReader(MemoryChannel* memory = nullptr) : memory_(memory) {}

  /// These take bytes off the front of a piece until one is whole. They throw NetError, also if a
  /// call's weight is over `room`. The server's clock is `ahead` of ours.
  std::optional<WeighedCall> take_call(std::string_view& bytes, std::size_t room);
  std::optional<service::Answer> take_answer(std::string_view& bytes, Duration ahead);

 private:
  /// Gathers frames and notices, and returns any other message.
  std::optional<Message> take(std::string_view& bytes, std::size_t room, Duration ahead);
  void add_frame(const Label& label, BufferPtr buffer, Duration ahead);

  MemoryChannel* memory_;
  PieceReader pieces_;
  std::size_t weight_ = 0;
  CapsPtr caps_;  ///< Of the next frame.
  Samples frames_;
  std::vector<StructurePtr> notices_;
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "plugins/jitnet/memory/shared_allocator.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// One end of the Unix socket on which the two processes of a link lend each other memory, since
/// ZeroMQ cannot pass descriptors. A descriptor crosses once and takes a slot, and a Frame names
/// only that. Nothing here blocks but await_return(), and no thread reads the socket: each call
/// reads what has come.
///
/// Any thread may call. Its lock is a leaf. All but the accessors throw NetError.
class MemoryChannel : public std::enable_shared_from_this<MemoryChannel> {
 public:
  explicit MemoryChannel(Descriptor socket);
  /// The peer may still be reading what it has not returned, so those blocks are retired.
  ~MemoryChannel();
  MemoryChannel(const MemoryChannel&) = delete;
  MemoryChannel& operator=(const MemoryChannel&) = delete;

  /// A DMABuf cannot be sealed, so it crosses only between processes of one user.
  [[nodiscard]] bool carries_dmabuf() const { return is_same_user_; }

  /// Lends the buffer's data, after a copy unless that is in a block. Nothing if it must go through
  /// the link's own socket, as it does while the peer holds kMemorySlots memories.
  std::optional<Loan> lend(GstBuffer* data);
  /// Lends a video frame's own memory, and keeps the frame from its pool until that is returned.
  /// Each of its memories needs a slot.
  Loan lend_dmabuf(GstBuffer* frame);
  /// Lets go of what has been returned, which may run a pool's code. Says how many DMABuf frames
  /// are still out.
  std::size_t collect();
  void await_return(Duration longest) const;

  /// The memory is read-only, and is returned when it is freed. A link with no `channel` has been
  /// sent nonsense.
  friend BufferPtr borrow(MemoryChannel* channel, const Loan& loan);

 private:
  enum class Kind : std::uint8_t { kBlock = 1, kDmabuf, kClear, kReturn };
  struct LentSlot {
    bool is_filled = false;
    std::weak_ptr<Block> block;    ///< None for a DMABuf.
    std::vector<BufferPtr> loans;  ///< A frame that is repeated has several.
  };
  struct BorrowedSlot {
    std::shared_ptr<FileMapping> mapping = {};
    Descriptor dmabuf{-1};  ///< Until a frame names it.
  };

  bool send(Kind kind, std::size_t slot, int descriptor = -1) const;
  // These need the lock.
  void receive();
  void take(Kind kind, std::size_t slot, Descriptor file);
  std::optional<std::uint8_t> fill_slot(Kind kind, int descriptor);
  GstMemory* borrow_block(const Loan::Part& part);
  GstMemory* borrow_dmabuf(const Loan::Part& part);

  const Descriptor socket_;
  const bool is_same_user_;
  const ObjectPtr<GstAllocator> allocator_ = make_shared_allocator();

  std::mutex mutex_;
  std::array<LentSlot, kMemorySlots> lent_;
  std::size_t loans_ = 0;
  std::vector<BufferPtr> returned_;  ///< To be freed without the lock.
  std::array<BorrowedSlot, kMemorySlots> borrowed_;
};

}  // namespace jit::net

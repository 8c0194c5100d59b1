// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/memory/memory_channel.hpp"

#include <fcntl.h>
#include <gst/allocators/allocators.h>
#include <gst/video/video.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "gst/runtime/stream/carrier.hpp"
#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

// Between two calls an honest peer clears, fills and returns each slot once at most.
constexpr std::size_t kMaxNotesAtOnce = 3 * kMemorySlots;

/// What crosses the socket: a kind and a slot, and for a slot that is filled a descriptor.
struct Note {
  std::array<std::uint8_t, 2> bytes{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec part{bytes.data(), bytes.size()};
  msghdr header{nullptr, 0, &part, 1, control.data(), CMSG_LEN(sizeof(int)), 0};
};

bool has_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

std::size_t size_of_file(const Descriptor& file) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  Reader::require(size > 0 && std::cmp_less_equal(size, 2 * kLargestFrame),
                  "memory that is empty or too large");
  return size;
}

std::shared_ptr<FileMapping> map_block(const Descriptor& file) {
  // To read past the end of a file that has shrunk would end this process with SIGBUS.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  Reader::require(seals >= 0 && (seals & F_SEAL_SHRINK) != 0, "memory that is not sealed");
  auto mapping = std::make_shared<FileMapping>(file, size_of_file(file), PROT_READ);
  if (mapping->bytes().empty()) throw NetError("There is no memory for a frame.");
  return mapping;
}

void require_within(const Loan::Part& part, std::size_t size) {
  Reader::require(std::uint64_t{part.offset} + part.size <= size,
                  "a frame that lies outside its memory");
}

Loan::Part part_in(std::uint8_t slot, const GstMemory* memory) {
  return {slot, static_cast<std::uint32_t>(memory->offset),
          static_cast<std::uint32_t>(memory->size)};
}

}  // namespace

MemoryChannel::MemoryChannel(Descriptor socket)
    : socket_(std::move(socket)), is_same_user_(has_same_user(socket_)) {}

MemoryChannel::~MemoryChannel() {
  for (const LentSlot& slot : lent_) {
    if (!slot.loans.empty() && !slot.block.expired()) retire_block_of(slot.loans.front().get());
  }
}

bool MemoryChannel::send(Kind kind, std::size_t slot, int descriptor) const {
  Note note{{static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(slot)}};
  if (descriptor >= 0) {
    cmsghdr* rights = CMSG_FIRSTHDR(&note.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  } else {
    note.header.msg_controllen = 0;
  }
  return sendmsg(socket_.get(), &note.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void MemoryChannel::receive() {
  for (std::size_t count = 0; count < kMaxNotesAtOnce; ++count) {
    Note note;
    const ssize_t size = recvmsg(socket_.get(), &note.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size <= 0) return;
    int number = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&note.header))
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    Descriptor file(number);
    if (!file && (note.header.msg_flags & MSG_CTRUNC) != 0) throw OutOfDescriptors();
    Reader::require(std::cmp_equal(size, note.bytes.size()) && note.bytes[1] < kMemorySlots,
                    "a bad slot");
    take(static_cast<Kind>(note.bytes[0]), note.bytes[1], std::move(file));
  }
}

void MemoryChannel::take(Kind kind, std::size_t slot, Descriptor file) {
  if (kind == Kind::kBlock) borrowed_.at(slot) = {map_block(file)};
  if (kind == Kind::kDmabuf && is_same_user_) borrowed_.at(slot) = {nullptr, std::move(file)};
  if (kind == Kind::kClear) borrowed_.at(slot) = {};
  if (kind != Kind::kReturn) return;
  LentSlot& own = lent_.at(slot);
  Reader::require(!own.loans.empty(), "back memory that it has not had");
  own.is_filled = !own.block.expired();
  returned_.push_back(std::move(own.loans.back()));
  own.loans.pop_back();
  --loans_;
}

std::size_t MemoryChannel::collect() {
  std::vector<BufferPtr> returned;
  const std::scoped_lock lock(mutex_);
  receive();
  returned.swap(returned_);
  std::set<const GstBuffer*> frames;
  for (std::size_t i = 0; i < lent_.size(); ++i) {
    LentSlot& slot = lent_.at(i);
    if (!slot.is_filled || !slot.block.expired()) continue;
    if (!slot.loans.empty()) {
      frames.insert(slot.loans.front().get());
    } else if (send(Kind::kClear, i)) {
      slot.is_filled = false;  // The peer's mapping would keep the memory.
    }
  }
  return frames.size();
}

void MemoryChannel::await_return(Duration longest) const {
  pollfd file{socket_.get(), POLLIN, 0};
  // A socket whose peer has gone is always ready.
  if (poll(&file, 1, static_cast<int>(longest / 1ms)) > 0 && (file.revents & POLLHUP) != 0)
    poll(nullptr, 0, static_cast<int>(longest / 1ms));
}

std::optional<std::uint8_t> MemoryChannel::fill_slot(Kind kind, int descriptor) {
  auto* slot = std::ranges::find(lent_, false, &LentSlot::is_filled);
  if (slot == lent_.end())
    slot = std::ranges::find_if(lent_, [](const LentSlot& each) { return each.loans.empty(); });
  const auto index = static_cast<std::uint8_t>(slot - lent_.begin());
  if (slot == lent_.end() || !send(kind, index, descriptor)) return std::nullopt;
  *slot = {true, {}, {}};
  return index;
}

std::optional<Loan> MemoryChannel::lend(GstBuffer* data) {
  if (gst_buffer_get_size(data) < kMinSharedBytes) return std::nullopt;
  collect();
  if (const std::scoped_lock lock(mutex_); loans_ >= kMemorySlots) return std::nullopt;
  // A buffer of its own makes the memory unwritable, and holds no other that a meta refers to.
  BufferPtr kept = in_shared_memory(
      BufferPtr(gst_buffer_copy_region(data, GST_BUFFER_COPY_MEMORY, 0, -1)), allocator_.get());
  const std::shared_ptr<Block> block = block_of(kept.get());
  if (!block) return std::nullopt;

  const std::scoped_lock lock(mutex_);
  const auto* known =
      std::ranges::find(lent_, block, [](const LentSlot& each) { return each.block.lock(); });
  const std::optional<std::uint8_t> slot = known != lent_.end()
                                               ? std::optional<std::uint8_t>(known - lent_.begin())
                                               : fill_slot(Kind::kBlock, block->file().get());
  if (!slot) return std::nullopt;
  Loan loan{{part_in(*slot, gst_buffer_peek_memory(kept.get(), 0))}};
  lent_.at(*slot).block = block;
  lent_.at(*slot).loans.push_back(std::move(kept));
  ++loans_;
  return loan;
}

Loan MemoryChannel::lend_dmabuf(GstBuffer* frame) {
  const guint count = gst_buffer_n_memory(frame);
  bool is_dmabuf = count > 0 && count <= GST_VIDEO_MAX_PLANES;
  for (guint i = 0; i < count; ++i)
    is_dmabuf = is_dmabuf && gst_is_dmabuf_memory(gst_buffer_peek_memory(frame, i));
  if (!is_dmabuf) throw NetError("The stream's caps say DMABuf, and its frames are not.");

  Loan loan{{}, DmabufLayout::of(frame)};
  const std::scoped_lock lock(mutex_);
  for (guint i = 0; i < count; ++i) {
    GstMemory* memory = gst_buffer_peek_memory(frame, i);
    const std::optional<std::uint8_t> slot =
        fill_slot(Kind::kDmabuf, gst_dmabuf_memory_get_fd(memory));
    if (!slot) throw NetError("A frame's descriptor cannot be sent.");
    lent_.at(*slot).loans.emplace_back(gst_buffer_ref(frame));
    ++loans_;
    loan.parts.push_back(part_in(*slot, memory));
  }
  return loan;
}

GstMemory* MemoryChannel::borrow_block(const Loan::Part& part) {
  const BorrowedSlot& slot = borrowed_.at(part.slot);
  Reader::require(slot.mapping != nullptr, "a frame in memory that it has not lent");
  const std::span<std::uint8_t> bytes = slot.mapping->bytes();
  require_within(part, bytes.size());
  return gst_memory_new_wrapped(
      GST_MEMORY_FLAG_READONLY, bytes.subspan(part.offset).data(), part.size, 0, part.size,
      new std::shared_ptr(slot.mapping),
      [](gpointer mapping) { delete static_cast<std::shared_ptr<FileMapping>*>(mapping); });
}

GstMemory* MemoryChannel::borrow_dmabuf(const Loan::Part& part) {
  Descriptor file = std::exchange(borrowed_.at(part.slot).dmabuf, Descriptor());
  Reader::require(static_cast<bool>(file), "a frame in memory that it has not lent");
  const std::size_t size = size_of_file(file);
  require_within(part, size);
  const ObjectPtr<GstAllocator> allocator(gst_dmabuf_allocator_new());
  GstMemory* memory = gst_dmabuf_allocator_alloc(allocator.get(), file.release(), size);
  gst_memory_resize(memory, part.offset, part.size);
  GST_MINI_OBJECT_FLAG_SET(memory, GST_MEMORY_FLAG_READONLY);
  return memory;
}

BufferPtr borrow(MemoryChannel* channel, const Loan& loan) {
  if (channel == nullptr) throw Nonsense("a frame in memory that it has not lent");
  BufferPtr buffer(gst_buffer_new());
  const std::scoped_lock lock(channel->mutex_);
  channel->receive();
  for (const Loan::Part& part : loan.parts) {
    GstMemory* memory = loan.dmabuf ? channel->borrow_dmabuf(part) : channel->borrow_block(part);
    const auto give_back = [weak = channel->weak_from_this(), slot = part.slot](const void*) {
      if (const auto open = weak.lock()) open->send(MemoryChannel::Kind::kReturn, slot);
    };
    load(memory, std::shared_ptr<const void>(nullptr, give_back));
    gst_buffer_append_memory(buffer.get(), memory);
  }
  return buffer;
}

}  // namespace jit::net

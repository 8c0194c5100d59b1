// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Memory that other processes can read and cannot change.

#include <gst/gst.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "gst/base/handles.hpp"
#include "gst/names/directory/descriptor.hpp"

namespace jit::net {

/// A smaller frame is copied through a socket in less time than it takes to lend it.
constexpr std::size_t kMinSharedBytes = 32 << 10;

/// Owns what mmap() has made of a whole file.
class FileMapping {
 public:
  /// It is empty if that fails.
  FileMapping(const Descriptor& file, std::size_t size, int protection);
  ~FileMapping();
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;

  [[nodiscard]] std::span<std::uint8_t> bytes() const { return bytes_; }

 private:
  std::span<std::uint8_t> bytes_;
};

/// A memfd that holds one frame at a time. It is sealed, so that its size is fixed and nobody can
/// write to it but through this mapping. It has no name, and goes with the last process that has
/// it.
class Block {
 public:
  /// Null if the process has no descriptors to spare, or Linux is older than 5.1.
  static std::shared_ptr<Block> make(std::size_t size);
  Block(Descriptor file, std::size_t size);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  [[nodiscard]] const Descriptor& file() const { return file_; }
  [[nodiscard]] std::span<std::uint8_t> bytes() const { return mapping_.bytes(); }
  void retire() { is_retired_ = true; }
  [[nodiscard]] bool is_retired() const { return is_retired_; }

 private:
  Descriptor file_;
  FileMapping mapping_;
  std::atomic<bool> is_retired_ = false;
};

/// Its memory lies in blocks, which it recycles. What is small, or comes when no block can be had,
/// is system memory. Whoever has had a block can see the later frames in it, so two streams must
/// not share an allocator.
ObjectPtr<GstAllocator> make_shared_allocator();

/// Null unless all of the buffer's data is one memory in a block. That memory's offset counts from
/// the block's start.
std::shared_ptr<Block> block_of(GstBuffer* buffer);

/// A copy with its metas in one of the allocator's blocks. It is the buffer itself if that is in a
/// block already, is small, or cannot be copied. The metas must not tell of a layout.
BufferPtr in_shared_memory(BufferPtr buffer, GstAllocator* allocator);

/// Another process may go on reading this buffer's block, which so must never be written again.
void retire_block_of(GstBuffer* buffer);

}  // namespace jit::net

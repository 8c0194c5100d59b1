// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/memory/shared_allocator.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {
namespace {

// Blocks take at most this share of the descriptors that the process may have.
constexpr rlim_t kDescriptorsForEachBlock = 4;
// A block that no frame has needed for this long goes back to the system.
constexpr Duration kMaxIdleTime = 2s;

std::atomic<rlim_t> blocks_in_process = 0;

rlim_t limit_of(decltype(RLIMIT_NOFILE) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// The blocks that hold no frame now.
class IdleBlocks {
 public:
  /// The one that has been used last is the likeliest to be in a cache, and known to subscribers.
  std::shared_ptr<Block> take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto fits = std::ranges::find_if(std::views::reverse(idle_), [size](const Idle& each) {
      return each.block->bytes().size() >= size && each.block->bytes().size() <= 2 * size;
    });
    if (fits == idle_.rend()) return nullptr;
    std::shared_ptr<Block> block = std::move(fits->block);
    idle_.erase(std::next(fits).base());
    return block;
  }

  void put(std::shared_ptr<Block> block) {
    const auto time = RealClock::now();
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [time](const Idle& each) { return time - each.since > kMaxIdleTime; });
    if (!block->is_retired()) idle_.push_back({std::move(block), time});
  }

 private:
  struct Idle {
    std::shared_ptr<Block> block;
    RealClock::time_point since;
  };

  std::mutex mutex_;
  std::vector<Idle> idle_;
};

/// A memory's hold on its block.
struct BlockUse {
  std::shared_ptr<Block> block;
  std::weak_ptr<IdleBlocks> home;
};

GQuark block_key() { return g_quark_from_static_string("jit-block"); }

// Null if there is no block for it.
GstMemory* allocate_in_block(GstAllocator* allocator, gsize size,
                             const GstAllocationParams& params) {
  const gsize needed = params.prefix + size + params.padding;
  if (size < kMinSharedBytes || size > kLargestFrame ||
      std::cmp_greater_equal(params.align, getpagesize()))
    return nullptr;
  const auto& idle = *static_cast<std::shared_ptr<IdleBlocks>*>(
      g_object_get_qdata(G_OBJECT(allocator), block_key()));
  std::shared_ptr<Block> block = idle->take(needed);
  // The next of a stream of images may be larger. Pages that are never touched cost nothing.
  if (!block) block = Block::make(needed + needed / 4);
  if (!block) return nullptr;

  const std::span<std::uint8_t> bytes = block->bytes().first(needed);
  std::ranges::fill(bytes.first(params.prefix), 0);
  std::ranges::fill(bytes.last(params.padding), 0);
  GstMemory* memory = gst_memory_new_wrapped(params.flags, bytes.data(), needed, params.prefix,
                                             size, nullptr, nullptr);
  gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), block_key(),
                            new BlockUse{std::move(block), idle}, [](gpointer data) {
                              const std::unique_ptr<BlockUse> use(static_cast<BlockUse*>(data));
                              if (const auto home = use->home.lock())
                                home->put(std::move(use->block));
                            });
  return memory;
}

void init_allocator_class(gpointer klass, gpointer /*data*/) {
  GST_ALLOCATOR_CLASS(klass)->alloc = [](GstAllocator* self, gsize size,
                                         GstAllocationParams* params) {
    GstMemory* memory = allocate_in_block(self, size, *params);
    return memory != nullptr ? memory : gst_allocator_alloc(nullptr, size, params);
  };
}

GstMemory* root_memory(GstBuffer* buffer) {
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  return memory->parent != nullptr ? memory->parent : memory;
}

}  // namespace

FileMapping::FileMapping(const Descriptor& file, std::size_t size, int protection) {
  void* data = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (data != MAP_FAILED) bytes_ = {static_cast<std::uint8_t*>(data), size};
}

FileMapping::~FileMapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Block::Block(Descriptor file, std::size_t size)
    : file_(std::move(file)), mapping_(file_, size, PROT_READ | PROT_WRITE) {
  ++blocks_in_process;
}

Block::~Block() { --blocks_in_process; }

std::shared_ptr<Block> Block::make(std::size_t size) {
  // Past its limit on files, ftruncate() would end the process with SIGXFSZ.
  if (blocks_in_process >= limit_of(RLIMIT_NOFILE) / kDescriptorsForEachBlock ||
      size > limit_of(RLIMIT_FSIZE) || !DescriptorClaim::are_plenty())
    return nullptr;
  Descriptor file(memfd_create("gst-jit", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) return nullptr;
  auto block = std::make_shared<Block>(std::move(file), size);
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
  const bool is_ready =
      !block->bytes().empty() && fcntl(block->file().get(), F_ADD_SEALS, kSeals) == 0;
  return is_ready ? block : nullptr;
}

ObjectPtr<GstAllocator> make_shared_allocator() {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_ALLOCATOR, "GstJitSharedAllocator", sizeof(GstAllocatorClass), init_allocator_class,
      sizeof(GstAllocator), nullptr, GTypeFlags{});
  ObjectPtr<GstAllocator> allocator = adopt(GST_ALLOCATOR(g_object_new(type, nullptr)));
  allocator->mem_type = GST_ALLOCATOR_SYSMEM;
  g_object_set_qdata_full(
      G_OBJECT(allocator.get()), block_key(), new std::shared_ptr(std::make_shared<IdleBlocks>()),
      [](gpointer idle) { delete static_cast<std::shared_ptr<IdleBlocks>*>(idle); });
  return allocator;
}

std::shared_ptr<Block> block_of(GstBuffer* buffer) {
  if (gst_buffer_n_memory(buffer) != 1) return nullptr;
  const auto* use = static_cast<const BlockUse*>(
      gst_mini_object_get_qdata(GST_MINI_OBJECT(root_memory(buffer)), block_key()));
  return use != nullptr ? use->block : nullptr;
}

BufferPtr in_shared_memory(BufferPtr buffer, GstAllocator* allocator) {
  if (block_of(buffer.get())) return buffer;
  const gsize size = gst_buffer_get_size(buffer.get());
  GstMemory* memory = allocate_in_block(allocator, size, {});
  if (memory == nullptr) return buffer;
  BufferPtr copy(gst_buffer_new());
  gst_buffer_append_memory(copy.get(), memory);
  if (gst_buffer_extract(buffer.get(), 0, block_of(copy.get())->bytes().data(), size) < size)
    return buffer;
  gst_buffer_copy_into(copy.get(), buffer.get(), GST_BUFFER_COPY_METADATA, 0, -1);
  return copy;
}

// Memory with a lock that is never released stays unwritable, so a pool throws its buffer away.
void retire_block_of(GstBuffer* buffer) {
  block_of(buffer)->retire();
  gst_memory_lock(root_memory(buffer), GST_LOCK_FLAG_EXCLUSIVE);
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

// Two ends of a MemoryChannel, and what each may rely on whatever the other does.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <filesystem>
#include <set>

#include "plugins/jitnet/memory/memory_channel.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "tests/memory/frames.hpp"

namespace jit::test {
namespace {

using namespace net;  // NOLINT(google-build-using-namespace)

constexpr gsize kSize = 100'000;

struct Ends {
  Ends() {
    std::array<int, 2> pair{};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) == 0);
    lender = std::make_shared<MemoryChannel>(Descriptor(pair[0]));
    borrower = std::make_shared<MemoryChannel>(Descriptor(pair[1]));
    lender_socket = pair[0];
  }

  [[nodiscard]] BufferPtr frame(guint8 level, gsize size = kSize) const {
    BufferPtr buffer(gst_buffer_new_allocate(allocator.get(), size, nullptr));
    gst_buffer_memset(buffer.get(), 0, level, size);
    return buffer;
  }
  [[nodiscard]] Loan lend(const BufferPtr& buffer) const {
    const std::optional<Loan> loan = lender->lend(buffer.get());
    CHECK(loan.has_value());
    return loan.value_or(Loan{});
  }
  [[nodiscard]] BufferPtr pass(const BufferPtr& buffer) const {
    return borrow(borrower.get(), lend(buffer));
  }
  [[nodiscard]] std::string refusal_of(const Loan& loan) const try {
    borrow(borrower.get(), loan);
    return "none";
  } catch (const Nonsense& error) {
    return error.what();
  }

  ObjectPtr<GstAllocator> allocator = make_shared_allocator();
  std::shared_ptr<MemoryChannel> lender;
  std::shared_ptr<MemoryChannel> borrower;
  int lender_socket;
};

std::size_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_CASE(a_frame_crosses_in_the_memory_that_it_was_made_in) {
  const Ends ends;
  const BufferPtr frame = ends.frame(7);
  const BufferPtr borrowed = ends.pass(frame);
  CHECK_EQ(level_of(borrowed.get()), 7);
  CHECK_EQ(gst_buffer_get_size(borrowed.get()), kSize);
  CHECK(!file_of(frame.get()).empty());
  CHECK_EQ(file_of(borrowed.get()), file_of(frame.get()));
}

TEST_CASE(other_memory_is_copied_and_a_part_keeps_its_place) {
  const Ends ends;
  const BufferPtr plain(gst_buffer_new_allocate(nullptr, kSize, nullptr));
  gst_buffer_memset(plain.get(), 0, 9, kSize);
  CHECK_EQ(level_of(ends.pass(plain).get()), 9);

  const BufferPtr whole = ends.frame(1);
  gst_buffer_memset(whole.get(), kSize / 2, 2, kSize / 2);
  const BufferPtr half(gst_buffer_copy_region(whole.get(), GST_BUFFER_COPY_MEMORY, kSize / 2, -1));
  CHECK_EQ(level_of(ends.pass(half).get()), 2);
  CHECK(!ends.lender->lend(ends.frame(3, kMinSharedBytes - 1).get()));
}

TEST_CASE(a_borrower_can_neither_write_nor_resize) {
  const Ends ends;
  const BufferPtr frame = ends.frame(7);
  const BufferPtr borrowed = ends.pass(frame);
  GstMapInfo map;
  CHECK(gst_buffer_map(borrowed.get(), &map, GST_MAP_READ));
  CHECK(mprotect(map.data, kSize, PROT_READ | PROT_WRITE) != 0);
  gst_buffer_unmap(borrowed.get(), &map);

  const std::string path = "/proc/self/fd/" + std::to_string(block_of(frame.get())->file().get());
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  CHECK(static_cast<bool>(file));
  CHECK(write(file.get(), "x", 1) < 0);
  CHECK(ftruncate(file.get(), 0) < 0 && ftruncate(file.get(), 100 * kSize) < 0);
  CHECK(fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSize) < 0);
  CHECK(FileMapping(file, kSize, PROT_READ | PROT_WRITE).bytes().empty());

  // An element that works in place gets a copy.
  gst_buffer_memset(borrowed.get(), 0, 8, kSize);
  CHECK_EQ(level_of(borrowed.get()), 8);
  CHECK_EQ(level_of(frame.get()), 7);
}

TEST_CASE(a_frame_on_loan_is_never_written) {
  for (const bool link_ends : {false, true}) {
    Ends ends;
    const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool.get());
    gst_buffer_pool_config_set_params(config, nullptr, kSize, 0, 0);
    gst_buffer_pool_config_set_allocator(config, ends.allocator.get(), nullptr);
    CHECK(gst_buffer_pool_set_config(pool.get(), config) &&
          gst_buffer_pool_set_active(pool.get(), TRUE));
    const auto capture = [&](guint8 level) {
      GstBuffer* buffer = nullptr;
      CHECK(gst_buffer_pool_acquire_buffer(pool.get(), &buffer, nullptr) == GST_FLOW_OK);
      gst_buffer_memset(buffer, 0, level, kSize);
      return BufferPtr(buffer);
    };
    BufferPtr first = capture(1);
    const BufferPtr borrowed = ends.pass(first);
    if (link_ends) ends.lender.reset();
    first.reset();
    for (guint8 level = 2; level < 10; ++level) capture(level);
    CHECK_EQ(level_of(borrowed.get()), 1);
    gst_buffer_pool_set_active(pool.get(), FALSE);
  }
}

TEST_CASE(returned_memory_is_used_again) {
  const Ends ends;
  const std::size_t before = open_descriptors();
  std::set<std::string> files;
  for (int level = 0; level < 200; ++level) {
    const BufferPtr borrowed = ends.pass(ends.frame(level));
    CHECK_EQ(level_of(borrowed.get()), level);
    files.insert(file_of(borrowed.get()));
  }
  CHECK_EQ(files.size(), 2U);
  CHECK_EQ(open_descriptors(), before + 2);
}

TEST_CASE(a_borrower_that_keeps_all_gets_no_more_than_the_slots) {
  const Ends ends;
  std::vector<BufferPtr> kept;
  kept.reserve(kMemorySlots);
  for (std::size_t i = 0; i < kMemorySlots; ++i) kept.push_back(ends.pass(ends.frame(i)));
  CHECK(!ends.lender->lend(ends.frame(100).get()));
  kept.pop_back();
  CHECK_EQ(level_of(ends.pass(ends.frame(101)).get()), 101);
  for (int i = 0; std::cmp_less(i, kept.size()); ++i) CHECK_EQ(level_of(kept[i].get()), i);
}

TEST_CASE(a_borrower_lets_go_of_blocks_that_the_lender_has_freed) {
  Ends ends;
  const std::string file = file_of(ends.pass(ends.frame(1)).get());
  ends.allocator = make_shared_allocator();
  for (const int level : {2, 3}) CHECK_EQ(level_of(ends.pass(ends.frame(level)).get()), level);
  CHECK_EQ(shared_files().count(file), 0U);
}

TEST_CASE(bad_loans_are_refused) {
  const Ends ends;
  CHECK_CONTAINS(ends.refusal_of({{{3, 0, 10}}}), "has not lent");
  Loan loan = ends.lend(ends.frame(1));
  loan.parts[0].offset = G_MAXUINT32;
  CHECK_CONTAINS(ends.refusal_of(loan), "outside its memory");
  loan.dmabuf.emplace();
  CHECK_CONTAINS(ends.refusal_of(loan), "has not lent");
}

TEST_CASE(memory_that_could_shrink_is_refused) {
  const Ends ends;
  const Descriptor file(memfd_create("unsealed", MFD_CLOEXEC));
  CHECK(ftruncate(file.get(), kSize) == 0);
  std::array<std::uint8_t, 2> block_in_slot_0{1, 0};
  iovec part{block_in_slot_0.data(), block_in_slot_0.size()};
  const cmsghdr rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  const int number = file.get();
  std::memcpy(control.data(), &rights, sizeof rights);
  std::memcpy(&control[CMSG_LEN(0)], &number, sizeof number);
  const msghdr note{nullptr, 0, &part, 1, control.data(), control.size(), 0};
  CHECK(sendmsg(ends.lender_socket, &note, 0) == 2);
  CHECK_CONTAINS(ends.refusal_of({{{0, 0, 10}}}), "not sealed");
}

TEST_CASE(a_return_of_what_was_not_lent_is_refused) {
  const Ends ends;
  CHECK(send(ends.lender_socket, "\4\0", 2, 0) == 2);
  CHECK_CONTAINS(ends.refusal_of({}), "has not had");
}

}  // namespace
}  // namespace jit::test

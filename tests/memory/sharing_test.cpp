// SPDX-License-Identifier: LGPL-2.1-or-later

// Local links between pipelines, and which memory their frames are in. A memfd stands in for a
// device's DMABuf.

#include <gst/allocators/allocators.h>
#include <gst/app/app.h>
#include <gst/video/video.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <map>

#include "tests/memory/frames.hpp"
#include "tests/support/mock_peers.hpp"

namespace jit::test {
namespace {

constexpr const char* kGrey = "video/x-raw,format=GRAY8,width=640,height=480,framerate=0/1";
constexpr gsize kGreyBytes = gsize{640} * 480;
constexpr const char* kDmabuf = "video/x-raw(memory:DMABuf)";
constexpr const char* kLiveFeeder = "appsrc name=feed is-live=true format=time do-timestamp=true";

struct Feeder : Playing {
  Feeder(const std::string& caps, const std::string& rest, const char* source = kLiveFeeder)
      : Playing(std::string(source) + " caps=\"" + caps + "\" ! " + rest) {}
  void push(BufferPtr frame) const {
    gst_app_src_push_buffer(GST_APP_SRC(element("feed").get()), frame.release());
  }
};

struct Taker : Playing {
  explicit Taker(const std::string& start)
      : Playing(start + " ! appsink name=taker sync=false enable-last-sample=false") {}
  /// Null if none comes in time.
  [[nodiscard]] SamplePtr pull(GstClockTime patience = GST_CLOCK_TIME_NONE) const {
    return SamplePtr(gst_app_sink_try_pull_sample(GST_APP_SINK(element("taker").get()), patience));
  }
};

std::string from_local(const std::string& wish) {
  return "brokersrc uri=jit:///cam policy=off ! capsfilter caps=\"" + wish + "\"";
}

GstBuffer* buffer_of(const SamplePtr& sample) { return gst_sample_get_buffer(sample.get()); }

BufferPtr grey(guint8 level, gsize size = kGreyBytes) {
  BufferPtr frame(gst_buffer_new_allocate(nullptr, size, nullptr));
  gst_buffer_memset(frame.get(), 0, level, size);
  return frame;
}

// Rows of 704 bytes for a picture of 640 by 480.
BufferPtr padded_dmabuf(guint8 level) {
  const std::array<gint, GST_VIDEO_MAX_PLANES> strides{704};
  const std::array<gsize, GST_VIDEO_MAX_PLANES> offsets{};
  const gsize size = gsize{704} * 480;
  const int file = memfd_create("device", MFD_CLOEXEC);
  CHECK(ftruncate(file, size) == 0);
  BufferPtr frame(gst_buffer_new());
  const ObjectPtr<GstAllocator> allocator(gst_dmabuf_allocator_new());
  gst_buffer_append_memory(frame.get(), gst_dmabuf_allocator_alloc(allocator.get(), file, size));
  for (gsize row = 0; row < 480; ++row) gst_buffer_memset(frame.get(), row * 704, level, 640);
  gst_buffer_add_video_meta_full(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8,
                                 640, 480, 1, const_cast<gsize*>(offsets.data()),
                                 const_cast<gint*>(strides.data()));
  return frame;
}

std::string grey_in_dmabuf(const char* format = "GRAY8") {
  return kDmabuf + std::string(",format=") + format + ",width=640,height=480,framerate=0/1";
}

ino_t inode_of_dmabuf(GstBuffer* frame) {
  GstMemory* memory = gst_buffer_peek_memory(frame, 0);
  struct stat file{};
  CHECK(gst_is_dmabuf_memory(memory) && fstat(gst_dmabuf_memory_get_fd(memory), &file) == 0);
  return file.st_ino;
}

std::string memory_of(const SamplePtr& sample) {
  const GstCaps* caps = gst_sample_get_caps(sample.get());
  return StringPtr(gst_caps_features_to_string(gst_caps_get_features(caps, 0))).get();
}

TEST_CASE(a_source_draws_in_the_memory_that_subscribers_read) {
  const OwnDirectory scratch;
  std::mutex mutex;
  std::map<guint64, std::string> drawn_in;
  Pipeline publisher(
      "videotestsrc is-live=true pattern=ball ! video/x-raw,format=GRAY8,width=640,height=480 ! "
      "identity name=seen ! jitsrc ! brokersink uri=jit:///cam");
  publisher.on_buffer("seen", [&](GstBuffer* frame) {
    const std::scoped_lock lock(mutex);
    drawn_in[frame->offset] = file_of(frame);
  });
  publisher.set_state(GST_STATE_PLAYING);
  const Taker taker("brokersrc uri=jit:///cam");
  for (int i = 0; i < 5; ++i) {
    const SamplePtr sample = taker.pull();
    const std::scoped_lock lock(mutex);
    CHECK(!file_of(buffer_of(sample)).empty());
    CHECK_EQ(file_of(buffer_of(sample)), drawn_in.at(buffer_of(sample)->offset));
  }
}

TEST_CASE(subscribers_of_one_type_share_one_frame) {
  const OwnDirectory scratch;
  Feeder publisher(kGrey, "brokersink uri=jit:///cam");
  const std::string small = "video/x-raw,width=320,height=240";
  const std::array takers{Taker(from_local("ANY")), Taker(from_local("video/x-raw")),
                          Taker(from_local(small)), Taker(from_local(small))};
  await_posted(publisher, "jit-peer-connected", takers.size());
  for (guint8 level = 50; level < 53; ++level) {
    publisher.push(grey(level));
    std::vector<SamplePtr> samples;
    std::vector<std::string> files;
    for (const Taker& taker : takers) {
      GstBuffer* frame = buffer_of(samples.emplace_back(taker.pull()));
      CHECK_EQ(level_of(frame), level);
      files.push_back(file_of(frame));
    }
    CHECK(!files[0].empty() && !files[2].empty() && files[0] != files[2]);
    CHECK_EQ(files[0], files[1]);
    CHECK_EQ(files[2], files[3]);
  }
}

TEST_CASE(a_subscriber_that_keeps_every_frame_has_them_whole_after_the_publisher) {
  const OwnDirectory scratch;
  std::optional<Feeder> publisher(std::in_place, kGrey, "brokersink uri=jit:///cam");
  const Taker taker(from_local("ANY"));
  await_posted(*publisher, "jit-peer-connected");
  std::vector<SamplePtr> kept;
  for (std::size_t level = 0; level < 2 * kMemorySlots; ++level) {
    publisher->push(grey(level));
    kept.push_back(taker.pull());
  }
  publisher.reset();
  for (int level = 0; std::cmp_less(level, kept.size()); ++level)
    CHECK_EQ(level_of(buffer_of(kept[level])), level);
  CHECK_EQ(shared_files().size(), kMemorySlots);
}

TEST_CASE(nothing_stays_mapped_once_both_ends_have_stopped) {
  const OwnDirectory scratch;
  {
    const Playing publisher(
        "videotestsrc is-live=true ! video/x-raw,width=640,height=480 ! brokersink uri=jit:///cam");
    CHECK(Taker(from_local("video/x-raw,format=RGB")).pull() != nullptr);
    CHECK(!shared_files().empty());
  }
  // A branch is stopped on a thread of its own.
  while (!shared_files().empty()) g_usleep(1000);
}

TEST_CASE(a_service_reads_the_callers_memory_and_lends_its_reply) {
  const OwnDirectory scratch;
  const Playing server(
      "jitserve service=jit:///flip element=\"capsfilter caps=video/x-raw,format=GRAY8 ! "
      "identity name=seen\"");
  for (const char* reply : {"results", "frame"}) {
    const Taker caller(
        "videotestsrc num-buffers=40 pattern=white ! video/x-raw,format=GRAY8,width=640,height=480 "
        "! jitcall service=jit:///flip reply=" +
        std::string(reply));
    for (int i = 0; i < 40; ++i) {
      const SamplePtr sample = caller.pull();
      CHECK(level_of(buffer_of(sample)) > 200);
      if (i > 0) continue;
      // Both ends are in this process, so a block that has crossed is mapped twice.
      CHECK_EQ(shared_files().count(file_of(buffer_of(sample))), 2U);
    }
  }
}

TEST_CASE(dmabuf_crosses_as_it_is_to_those_who_take_it) {
  const OwnDirectory scratch;
  Feeder publisher(grey_in_dmabuf(), "brokersink uri=jit:///cam");
  const std::array takers{Taker(from_local(kDmabuf)), Taker(from_local(kDmabuf))};
  const Taker reader(from_local("ANY"));
  await_posted(publisher, "jit-peer-connected", takers.size() + 1);
  const BufferPtr frame = padded_dmabuf(60);
  publisher.push(share(frame));
  for (const Taker& taker : takers) {
    const SamplePtr sample = taker.pull();
    CHECK_EQ(memory_of(sample), "memory:DMABuf");
    CHECK_EQ(inode_of_dmabuf(buffer_of(sample)), inode_of_dmabuf(frame.get()));
    CHECK_EQ(gst_buffer_get_video_meta(buffer_of(sample))->stride[0], 704);
    CHECK(GST_MEMORY_IS_READONLY(gst_buffer_peek_memory(buffer_of(sample), 0)));
  }
  const SamplePtr packed = reader.pull();
  CHECK_EQ(memory_of(packed), "memory:SystemMemory");
  CHECK_EQ(level_of(buffer_of(packed)), 60);
}

TEST_CASE(dmabuf_over_a_network_is_packed_system_memory) {
  const OwnDirectory scratch;
  const std::string uri = "uri=jit://" + free_port() + "/cam";
  Feeder publisher(grey_in_dmabuf(), "brokersink " + uri);
  const Taker taker("brokersrc " + uri);
  await_posted(publisher, "jit-peer-connected");
  publisher.push(padded_dmabuf(60));
  const SamplePtr sample = taker.pull();
  CHECK_EQ(memory_of(sample), "memory:SystemMemory");
  CHECK_EQ(gst_buffer_get_size(buffer_of(sample)), kGreyBytes);
  CHECK_EQ(level_of(buffer_of(sample)), 60);
}

TEST_CASE(a_tiled_frame_is_never_passed_off_as_system_memory) {
  const OwnDirectory scratch;
  const std::string uri = "uri=jit://" + free_port() + "/cam";
  Feeder publisher(grey_in_dmabuf("DMA_DRM") + ",drm-format=NV12:0x0100000000000002",
                   "brokersink " + uri);
  Taker taker("brokersrc " + uri);
  await_posted(publisher, "jit-peer-connected");
  publisher.push(padded_dmabuf(60));
  while (taker.messages(GST_MESSAGE_ERROR).empty() && taker.messages(GST_MESSAGE_WARNING).empty()) {
    publisher.push(padded_dmabuf(60));
    taker.serve_bus(50 * GST_MSECOND);
  }
  CHECK(taker.pull(0) == nullptr);
  await_text(publisher, GST_MESSAGE_WARNING, "DMA_DRM");
}

TEST_CASE(a_subscriber_keeps_only_a_few_of_a_cameras_buffers) {
  const OwnDirectory scratch;
  std::atomic<int> out = 0;
  Feeder publisher(grey_in_dmabuf(), "brokersink uri=jit:///cam");
  std::optional<Taker> hoarder(std::in_place, from_local(kDmabuf));
  const Taker other(from_local(kDmabuf));
  await_posted(publisher, "jit-peer-connected", 2);
  for (guint8 level = 1; level <= 12; ++level) {
    BufferPtr frame = padded_dmabuf(level);
    ++out;
    gst_mini_object_weak_ref(
        GST_MINI_OBJECT(gst_buffer_peek_memory(frame.get(), 0)),
        [](gpointer count, GstMiniObject*) { --*static_cast<std::atomic<int>*>(count); }, &out);
    publisher.push(std::move(frame));
    guint8 first = 0;
    gst_buffer_extract(buffer_of(other.pull()), 0, &first, 1);
    CHECK_EQ(int{first}, int{level});
  }
  // An appsink keeps the last sample that was pulled.
  while (out > 3 + 1) g_usleep(1000);
  hoarder.reset();
  while (out > 1) g_usleep(1000);
}

TEST_CASE(a_file_in_dmabuf_waits_for_its_subscriber) {
  const OwnDirectory scratch;
  const Feeder publisher(grey_in_dmabuf(), "brokersink uri=jit:///cam",
                         "appsrc name=feed format=time");
  const Taker taker(from_local(kDmabuf));
  for (std::size_t level = 0; level < 2 * kMemorySlots; ++level)
    publisher.push(padded_dmabuf(level));
  std::deque<SamplePtr> kept;
  for (std::size_t level = 0; level < 2 * kMemorySlots; ++level) {
    if (kept.size() == kMemorySlots) kept.pop_front();
    guint8 first = 0;
    gst_buffer_extract(buffer_of(kept.emplace_back(taker.pull())), 0, &first, 1);
    CHECK_EQ(std::size_t{first}, level);
  }
}

}  // namespace
}  // namespace jit::test

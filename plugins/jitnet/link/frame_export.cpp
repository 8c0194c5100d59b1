// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/frame_export.hpp"

#include <gst/audio/audio.h>

#include <utility>

#include "gst/names/address.hpp"
#include "gst/runtime/fuse/set_meta.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/wire/labels.hpp"

namespace jit::net {
namespace {

// The data is not copied.
zmq::message_t to_part(BufferPtr buffer, std::shared_ptr<std::atomic<std::size_t>> count) {
  struct Hold {
    BufferPtr buffer;
    std::shared_ptr<std::atomic<std::size_t>> count;
    GstMapInfo map{};
  };
  auto hold = std::make_unique<Hold>(Hold{std::move(buffer), std::move(count)});
  if (gst_buffer_get_size(hold->buffer.get()) == 0) return {};
  if (!gst_buffer_map(hold->buffer.get(), &hold->map, GST_MAP_READ))
    throw NetError("The stream's memory cannot be read.");
  ++*hold->count;
  const GstMapInfo map = hold->map;
  const auto give_back = [](void*, void* hint) {
    const std::unique_ptr<Hold> over(static_cast<Hold*>(hint));
    gst_buffer_unmap(over->buffer.get(), &over->map);
    --*over->count;
  };
  return {map.data, map.size, give_back, hold.release()};
}

// As they are on the wire. Any memory that is not lent is mapped, and so becomes system memory.
CapsPtr plain(const CapsPtr& caps) {
  CapsPtr copy(gst_caps_copy(caps.get()));
  gst_caps_set_features_simple(copy.get(), nullptr);
  return copy;
}

}  // namespace

bool wants_only_results(const CapsPtr& wish) {
  return wish && gst_caps_get_size(wish.get()) > 0 &&
         gst_structure_has_name(gst_caps_get_structure(wish.get(), 0), kResultsType);
}

CapsPtr FrameExport::wish_of(const Request& request) const {
  CapsPtr dmabuf = share(request.dmabuf_wish);
  if (!dmabuf || !memory_ || !memory_->carries_dmabuf() || gst_caps_is_any(dmabuf.get()) ||
      untrusted::limit_wish(dmabuf))
    return share(request.wish);
  CapsPtr both = in_dmabuf(dmabuf.get());
  gst_caps_append(both.get(), gst_caps_copy(request.wish.get()));
  return both;
}

std::shared_ptr<const Store> FrameExport::make_store(GstElement* publisher) const {
  const std::shared_ptr<GstAllocator> allocator = frame_allocator(publisher);
  if (!memory_ || !allocator) return nullptr;
  const auto packer = std::make_shared<Packer>(retain(allocator.get()));
  return std::make_shared<Store>([allocator, packer](const Sample& frame) {
    GstBuffer* buffer = frame.buffer.get();
    // A parcel puts the parts of these in order first.
    if (is_device_memory(frame.caps.get()) || gst_buffer_get_audio_meta(buffer) != nullptr ||
        !read_set_meta(buffer).inputs.empty())
      return share(frame.buffer);
    return in_shared_memory(packer->pack(share(frame.buffer), frame.caps), allocator.get());
  });
}

std::optional<Format> FrameExport::follow(const CapsPtr& caps, const CapsPtr& wish) {
  if (!caps || (caps == caps_ && wish == wish_)) return std::nullopt;
  const bool only_results = wants_only_results(wish);
  // One that takes anything may read the bytes, so it gets them packed if that can be done.
  const bool lends = !only_results && memory_ && memory_->carries_dmabuf() &&
                     !gst_caps_is_empty(dmabuf_types(caps.get()).get()) &&
                     (!is_mappable(caps.get()) ||
                      gst_caps_can_intersect(dmabuf_types(wish.get()).get(), plain(caps).get()));
  const bool is_news =
      caps != caps_ || only_results != sends_only_results_ || lends != lends_dmabuf_;
  if (!only_results && !lends) require_mappable(caps.get());
  caps_ = share(caps);
  wish_ = share(wish);
  sends_only_results_ = only_results;
  lends_dmabuf_ = lends;
  packed_caps_ = lends || !is_mappable(caps.get()) ? nullptr : plain(caps);
  if (!is_news) return std::nullopt;
  return Format{only_results ? results_caps(plain(caps).get()) : plain(caps), lends};
}

BufferPtr FrameExport::pack(BufferPtr frame) {
  return packer_.pack(std::move(frame), packed_caps_);
}

bool FrameExport::has_room_for(GstBuffer* frame, bool is_live) const {
  const std::size_t max =
      is_live ? kMaxLiveDmabufs : kMemorySlots / std::max(gst_buffer_n_memory(frame), 1U);
  return memory_->collect() < max;
}

zmq::message_t FrameExport::attach(Frame& frame, GstBuffer* packed, BufferPtr data) {
  if (lends_dmabuf_) {
    frame.loan = memory_->lend_dmabuf(packed);
  } else if (memory_) {
    frame.loan = memory_->lend(data.get());
  }
  return frame.loan ? zmq::message_t() : to_part(std::move(data), in_socket_);
}

}  // namespace jit::net

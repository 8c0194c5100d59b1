// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/consumer_pool.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

BufferPtr acquire_at_once(GstBufferPool* pool) {
  GstBufferPoolAcquireParams params{};
  params.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
  GstBuffer* buffer = nullptr;
  return BufferPtr(gst_buffer_pool_acquire_buffer(pool, &buffer, &params) == GST_FLOW_OK ? buffer
                                                                                         : nullptr);
}

bool holds_frame(GstBuffer* buffer, const GstVideoInfo& info) try {
  const MappedFrame frame(info, buffer, GST_MAP_WRITE);
  return true;
} catch (const BadFrame&) {
  return false;
}

// A pool that refuses a config leaves one that it would take.
bool configure(GstBufferPool* pool, GstQuery* answer, GstCaps* caps, const GstVideoInfo& info) {
  guint size = 0;
  guint min = 0;
  guint max = 0;
  gst_query_parse_nth_allocation_pool(answer, 0, nullptr, &size, &min, &max);
  size = std::max(size, static_cast<guint>(info.size));
  GstStructure* config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, caps, size, min, max);
  if (gst_query_get_n_allocation_params(answer) > 0) {
    GstAllocator* allocator = nullptr;
    GstAllocationParams params;
    gst_query_parse_nth_allocation_param(answer, 0, &allocator, &params);
    const ObjectPtr<GstAllocator> owned(allocator);
    gst_buffer_pool_config_set_allocator(config, allocator, &params);
  }
  if (gst_query_find_allocation_meta(answer, GST_VIDEO_META_API_TYPE, nullptr))
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (gst_buffer_pool_set_config(pool, config)) return true;
  StructurePtr changed(gst_buffer_pool_get_config(pool));
  return gst_buffer_pool_config_validate_params(changed.get(), caps, size, min, max) &&
         gst_buffer_pool_set_config(pool, changed.release());
}

}  // namespace

void ConsumerPool::prepare() {
  wanted_.reset();
  if (pool_ && !spare_) spare_ = acquire_at_once(pool_.get());
}

BufferPtr ConsumerPool::take(const CapsPtr& caps) {
  wanted_ = share(caps);
  return spare_ && look_the_same(caps.get(), caps_.get()) ? std::move(spare_) : nullptr;
}

void ConsumerPool::follow(const CapsPtr& result_caps) {
  if (!wanted_ || !look_the_same(wanted_.get(), result_caps.get())) {
    reset();
    return;
  }
  GstQuery* answer = consumer_.answer();
  if (query_ == consumer_.queries()) return;
  reset();
  query_ = consumer_.queries();
  caps_ = share(result_caps);
  if (answer != nullptr && gst_query_get_n_allocation_pools(answer) > 0) start_pool(answer);
}

void ConsumerPool::start_pool(GstQuery* answer) {
  GstBufferPool* offered = nullptr;
  gst_query_parse_nth_allocation_pool(answer, 0, &offered, nullptr, nullptr, nullptr);
  ObjectPtr<GstBufferPool> pool(offered);
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(answer, &caps, nullptr);
  const std::optional<GstVideoInfo> info = picture_info(caps);
  // One that is active belongs to someone else.
  if (!pool || !info || gst_buffer_pool_is_active(offered) ||
      !configure(offered, answer, caps, *info) || !gst_buffer_pool_set_active(offered, TRUE))
    return;
  const BufferPtr first = acquire_at_once(offered);
  const bool usable = !first || holds_frame(first.get(), *info);
  GST_CAT_DEBUG_OBJECT(subgraph_log(), offered, "the consumer's pool %s",
                       usable ? "is used" : "has buffers that cannot hold its frames");
  if (usable) {
    pool_ = std::move(pool);
  } else {
    gst_buffer_pool_set_active(offered, FALSE);
  }
}

void ConsumerPool::reset() {
  spare_.reset();
  query_.reset();
  if (pool_) gst_buffer_pool_set_active(std::exchange(pool_, nullptr).get(), FALSE);
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/allocation.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// A driver fills one buffer while the next is queued.
constexpr guint kBuffersForCapture = 2;
// For a fixed pool that does not tell how many it needs itself: half of libcamerasrc's 4.
constexpr guint kUsualSpareBuffers = 2;

struct PoolEntry {
  ObjectPtr<GstBufferPool> pool;
  guint size = 0;
  guint min = 0;
  guint max = 0;
};

PoolEntry pool_entry(GstQuery* answer, guint index) {
  PoolEntry entry;
  GstBufferPool* pool = nullptr;
  gst_query_parse_nth_allocation_pool(answer, index, &pool, &entry.size, &entry.min, &entry.max);
  entry.pool.reset(pool);
  return entry;
}

// Of the buffer, or of one that it keeps alive. Null if there is none.
GstBufferPool* pool_behind(GstBuffer* buffer) {
  GstBufferPool* pool = buffer->pool;
  for (gpointer position = nullptr; pool == nullptr;) {
    GstMeta* meta =
        gst_buffer_iterate_meta_filtered(buffer, &position, GST_PARENT_BUFFER_META_API_TYPE);
    if (meta == nullptr) break;
    pool = pool_behind(reinterpret_cast<GstParentBufferMeta*>(meta)->buffer);
  }
  return pool;
}

// How many buffers downstream may keep. Nothing for a pool that grows.
std::optional<guint> spare_buffers(GstBufferPool* pool) {
  guint min = 0;
  guint max = 0;
  const StructurePtr config(gst_buffer_pool_get_config(pool));
  gst_buffer_pool_config_get_params(config.get(), nullptr, nullptr, &min, &max);
  // A decoder's min includes its reference pictures.
  if (max > 0) {
    return std::min(std::max(max - std::min(min, max), kUsualSpareBuffers),
                    max - std::min(kBuffersForCapture, max));
  }
  // libcamerasrc and pipewiresrc hand out a device's buffers, and state no max.
  const auto* stock = static_cast<GstBufferPoolClass*>(g_type_class_peek(GST_TYPE_BUFFER_POOL));
  if (GST_BUFFER_POOL_GET_CLASS(pool)->acquire_buffer == stock->acquire_buffer) return std::nullopt;
  return kUsualSpareBuffers;
}

}  // namespace

void reserve_buffers(GstQuery* answer, guint held) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(answer, &caps, nullptr);
  if (gst_query_get_n_allocation_pools(answer) == 0 && is_device_memory(caps)) {
    GstVideoInfo info;
    gst_query_add_allocation_pool(answer, nullptr,
                                  gst_video_info_from_caps(&info, caps) ? info.size : 0, 0, 0);
  }
  for (guint i = 0; i < gst_query_get_n_allocation_pools(answer); ++i) {
    const auto [pool, size, min, max] = pool_entry(answer, i);
    const guint wanted = max == 0 ? min + held : std::min(min + held, max);
    gst_query_set_nth_allocation_pool(answer, i, pool.get(), size, std::max(min, wanted), max);
  }
}

void merge_allocation(GstQuery* query, std::span<const QueryPtr> answers) {
  if (answers.empty()) return;
  // To count what an answer does not have adds an empty list to it.
  std::vector<QueryPtr> copies;
  copies.reserve(answers.size());
  for (const QueryPtr& each : answers) copies.emplace_back(gst_query_copy(each.get()));
  for (guint i = 0; i < gst_query_get_n_allocation_metas(copies.front().get()); ++i) {
    const GstStructure* params = nullptr;
    const GType api = gst_query_parse_nth_allocation_meta(copies.front().get(), i, &params);
    const auto lists_it = [api](const QueryPtr& answer) {
      return gst_query_find_allocation_meta(answer.get(), api, nullptr) != FALSE;
    };
    if (std::ranges::all_of(copies, lists_it)) gst_query_add_allocation_meta(query, api, params);
  }
  PoolEntry merged;
  for (const QueryPtr& answer : copies) {
    if (gst_query_get_n_allocation_pools(answer.get()) == 0) continue;
    const PoolEntry entry = pool_entry(answer.get(), 0);
    merged.size = std::max(merged.size, entry.size);
    merged.min += entry.min;
  }
  if (merged.min > 0) gst_query_add_allocation_pool(query, nullptr, merged.size, merged.min, 0);
}

bool is_device_memory(const GstCaps* caps, guint index) {
  if (caps == nullptr || index >= gst_caps_get_size(caps)) return false;
  const GstCapsFeatures* features = gst_caps_get_features(caps, index);
  return !gst_caps_features_contains(features, GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY) &&
         std::string_view(StringPtr(gst_caps_features_to_string(features)).get()).find("memory:") !=
             std::string_view::npos;
}

BufferPtr out_of_pool(GstBuffer* buffer, GstPad* pad) {
  const bool copies =
      pool_behind(buffer) != nullptr &&
      (pad == nullptr || !is_device_memory(CapsPtr(gst_pad_get_current_caps(pad)).get()));
  BufferPtr copy(copies ? gst_buffer_copy_deep(buffer) : nullptr);
  if (!copy) return BufferPtr(gst_buffer_ref(buffer));
  while (GstMeta* parent = gst_buffer_get_meta(copy.get(), GST_PARENT_BUFFER_META_API_TYPE))
    gst_buffer_remove_meta(copy.get(), parent);
  return copy;
}

BufferPtr PoolGuard::lend(BufferPtr buffer, GstPad* sink_pad) {
  GstBufferPool* pool = pool_behind(buffer.get());
  const std::optional<guint> spare = pool != nullptr ? spare_buffers(pool) : std::nullopt;
  if (!spare) return buffer;
  const auto lent = static_cast<guint>(loans_.use_count() - 1);
  if (lent >= *spare || !make_editable(buffer)) return out_of_pool(buffer.get(), sink_pad);
  // A parent meta follows the memory into each shallow copy, and a pool removes it on return.
  const BufferPtr loan(gst_buffer_new());
  load(loan.get(), loans_);
  gst_buffer_add_parent_buffer_meta(buffer.get(), loan.get());
  return buffer;
}

}  // namespace jit

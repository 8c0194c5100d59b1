// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/frame_allocator.hpp"

#include <gst/video/video.h>

#include "gst/runtime/stream/allocation.hpp"

namespace jit {
namespace {

constexpr const char* kAllocatorKey = "jit-frame-allocator";

// Each video filter offers a pool and parameters, which are for any memory.
bool offers_own_memory(GstQuery* answer) {
  GstAllocator* allocator = nullptr;
  GstBufferPool* pool = nullptr;
  if (gst_query_get_n_allocation_params(answer) > 0)
    gst_query_parse_nth_allocation_param(answer, 0, &allocator, nullptr);
  if (gst_query_get_n_allocation_pools(answer) > 0)
    gst_query_parse_nth_allocation_pool(answer, 0, &pool, nullptr, nullptr, nullptr);
  const ObjectPtr<GstBufferPool> offered(pool);
  return ObjectPtr<GstAllocator>(allocator) ||
         (offered && G_OBJECT_TYPE(pool) != GST_TYPE_VIDEO_BUFFER_POOL);
}

}  // namespace

void set_frame_allocator(GstElement* element, ObjectPtr<GstAllocator> allocator) {
  g_object_set_data_full(G_OBJECT(element), kAllocatorKey, allocator.release(), gst_object_unref);
}

ObjectPtr<GstAllocator> frame_allocator(GstElement* element) {
  if (element == nullptr) return nullptr;
  const auto reference = [](gpointer allocator, gpointer) {
    return allocator != nullptr ? gst_object_ref(allocator) : nullptr;
  };
  return ObjectPtr<GstAllocator>(static_cast<GstAllocator*>(
      g_object_dup_data(G_OBJECT(element), kAllocatorKey, reference, nullptr)));
}

bool offer_frame_allocator(GstElement* element, GstQuery* query) {
  const ObjectPtr<GstAllocator> allocator = frame_allocator(element);
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  if (!allocator || caps == nullptr || !gst_caps_is_fixed(caps) || is_device_memory(caps) ||
      !gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") ||
      offers_own_memory(query))
    return false;
  GstAllocationParams params;
  gst_allocation_params_init(&params);
  if (gst_query_get_n_allocation_params(query) == 0)
    gst_query_add_allocation_param(query, nullptr, &params);
  gst_query_parse_nth_allocation_param(query, 0, nullptr, &params);
  gst_query_set_nth_allocation_param(query, 0, allocator.get(), &params);
  return true;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/gstjitservice.h"

#include <gst/video/video.h>

#include <memory>

#include "gst/base/guard.hpp"
#include "gst/jit/app_service.hpp"
#include "gst/jit/object_type.hpp"
#include "gst/runtime/stream/media.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): GLib's macros choose these names.
struct _GstJitRequest {
  GObject parent;
  std::shared_ptr<jit::AppRequest> impl;
};

struct _GstJitService {
  GObject parent;
  std::unique_ptr<jit::AppService> impl;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Bindings can make an object without its constructor.
bool is_made(GstJitRequest* request) { return GST_JIT_IS_REQUEST(request) && request->impl; }
bool is_made(GstJitService* service) { return GST_JIT_IS_SERVICE(service) && service->impl; }

struct PixelRows {
  gsize rows = 1;
  gsize columns = 0;
  gsize depth = 1;
  gsize stride = 0;
};

PixelRows rows_of(GstSample* sample) {
  const gsize size = gst_buffer_get_size(gst_sample_get_buffer(sample));
  const GstCaps* caps = gst_sample_get_caps(sample);
  GstVideoInfo info;
  if (caps == nullptr || !gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") ||
      !gst_video_info_from_caps(&info, caps) || GST_VIDEO_INFO_N_PLANES(&info) != 1 ||
      GST_VIDEO_INFO_COMP_PSTRIDE(&info, 0) == 0 || info.size > size)
    return {.columns = size};
  return {static_cast<gsize>(info.height), static_cast<gsize>(info.width),
          static_cast<gsize>(GST_VIDEO_INFO_COMP_PSTRIDE(&info, 0)),
          static_cast<gsize>(GST_VIDEO_INFO_PLANE_STRIDE(&info, 0))};
}

}  // namespace

GType gst_jit_request_get_type() {
  static const GType type = jit::register_type<GstJitRequest, GstJitRequestClass>("GstJitRequest");
  return type;
}

const gchar* gst_jit_request_get_caller(GstJitRequest* request) {
  g_return_val_if_fail(is_made(request), nullptr);
  return request->impl->job.call.caller.c_str();
}

GstSample* gst_jit_request_get_sample(GstJitRequest* request) {
  g_return_val_if_fail(is_made(request), nullptr);
  return request->impl->sample.get();
}

guint8* gst_jit_request_get_pixels(GstJitRequest* request, gsize* size) {
  g_return_val_if_fail(is_made(request) && size != nullptr, nullptr);
  GstSample* sample = request->impl->sample.get();
  const PixelRows layout = rows_of(sample);
  const gsize row_size = layout.columns * layout.depth;
  *size = layout.rows * row_size;
  auto* pixels = static_cast<guint8*>(g_malloc(*size));
  for (gsize row = 0; row < layout.rows && row_size > 0; ++row) {
    gst_buffer_extract(gst_sample_get_buffer(sample), row * layout.stride, pixels + row * row_size,
                       row_size);
  }
  return pixels;
}

void gst_jit_request_get_shape(GstJitRequest* request, gsize* rows, gsize* columns, gsize* depth) {
  g_return_if_fail(is_made(request) && rows != nullptr && columns != nullptr && depth != nullptr);
  const PixelRows layout = rows_of(request->impl->sample.get());
  *rows = layout.rows;
  *columns = layout.columns;
  *depth = layout.depth;
}

void gst_jit_request_add_region(GstJitRequest* request, const GstJitRegion* region) {
  g_return_if_fail(is_made(request) && region != nullptr);
  jit::BufferPtr& frame = request->impl->job.call.frame.buffer;
  g_return_if_fail(frame != nullptr);
  if (!jit::make_editable(frame)) frame.reset(gst_buffer_make_writable(frame.release()));
  gst_jit_buffer_add_region(frame.get(), region);
}

GType gst_jit_service_get_type() {
  static const GType type = jit::register_type<GstJitService, GstJitServiceClass>("GstJitService");
  return type;
}

GstJitService* gst_jit_service_new(GstElement* jitserve, const GstCaps* caps, GError** error) {
  g_return_val_if_fail(GST_IS_ELEMENT(jitserve) && GST_IS_CAPS(caps), nullptr);
  try {
    auto impl = std::make_unique<jit::AppService>(jitserve, jit::CapsPtr(gst_caps_copy(caps)));
    auto* service = static_cast<GstJitService*>(g_object_new(GST_TYPE_JIT_SERVICE, nullptr));
    service->impl = std::move(impl);
    return service;
  } catch (const std::exception& failure) {
    g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, failure.what());
    return nullptr;
  }
}

GList* gst_jit_service_pull(GstJitService* service, guint max, GstClockTime timeout) {
  g_return_val_if_fail(is_made(service) && max > 0, nullptr);
  GList* batch = nullptr;
  jit::guarded(service->impl->element(), [&] {
    for (auto& each : service->impl->pull(max, jit::to_duration(timeout))) {
      auto* request = static_cast<GstJitRequest*>(g_object_new(GST_TYPE_JIT_REQUEST, nullptr));
      request->impl = std::move(each);
      batch = g_list_prepend(batch, request);
    }
  });
  return g_list_reverse(batch);
}

void gst_jit_service_finish(GstJitService* service) {
  g_return_if_fail(is_made(service));
  jit::guarded(service->impl->element(), [&] { service->impl->finish(); });
}

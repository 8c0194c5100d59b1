// SPDX-License-Identifier: LGPL-2.1-or-later

// GstJitWorker and GstJitFeeder. Their headers are with the public API, which must not depend on
// the runtime that they are made of.

#include <memory>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/jit/app_feeder.hpp"
#include "gst/jit/app_worker.hpp"
#include "gst/jit/gstjitfeeder.h"
#include "gst/jit/gstjitworker.h"
#include "gst/jit/object_type.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): GLib's macros choose these names.
struct _GstJitWorker {
  GObject parent;
  std::shared_ptr<jit::AppWorker> impl;
};

struct _GstJitFeeder {
  GObject parent;
  std::shared_ptr<jit::AppFeeder> impl;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace {

template <class Object, class Impl>
Object* attach(GType type, GstElement* element, GError** error) {
  try {
    auto impl = Impl::attach(element);
    auto* object = static_cast<Object*>(g_object_new(type, nullptr));
    object->impl = std::move(impl);
    return object;
  } catch (const std::exception& failure) {
    g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, failure.what());
    return nullptr;
  }
}

// An exception becomes an error of the appsink or appsrc.
template <class Object, class Result, class Call>
Result call_impl(Object* object, Result fallback, const Call& method) {
  return jit::guarded(object->impl->element(), fallback, [&] { return method(*object->impl); });
}

// Bindings can make an object without its constructor.
bool is_attached(GstJitWorker* worker) { return GST_JIT_IS_WORKER(worker) && worker->impl; }
bool is_attached(GstJitFeeder* feeder) { return GST_JIT_IS_FEEDER(feeder) && feeder->impl; }

}  // namespace

GType gst_jit_worker_get_type() {
  static const GType type = jit::register_type<GstJitWorker, GstJitWorkerClass>("GstJitWorker");
  return type;
}

GstJitWorker* gst_jit_worker_new(GstElement* appsink, GError** error) {
  g_return_val_if_fail(GST_IS_ELEMENT(appsink), nullptr);
  return attach<GstJitWorker, jit::AppWorker>(GST_TYPE_JIT_WORKER, appsink, error);
}

GstSample* gst_jit_worker_pull(GstJitWorker* worker, GstClockTime timeout) {
  g_return_val_if_fail(is_attached(worker), nullptr);
  return call_impl(worker, static_cast<GstSample*>(nullptr),
                   [&](auto& impl) { return impl.pull(timeout).release(); });
}

void gst_jit_worker_finish(GstJitWorker* worker) {
  g_return_if_fail(is_attached(worker));
  call_impl(worker, false, [](auto& impl) { return impl.finish(), true; });
}

gboolean gst_jit_worker_set_output(GstJitWorker* worker, GstElement* appsrc, GError** error) {
  g_return_val_if_fail(is_attached(worker) && GST_IS_ELEMENT(appsrc), FALSE);
  try {
    worker->impl->set_output(appsrc);
    return TRUE;
  } catch (const std::exception& failure) {
    g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, failure.what());
    return FALSE;
  }
}

GstFlowReturn gst_jit_worker_push_results(GstJitWorker* worker, GstSample* frame, GList* regions) {
  g_return_val_if_fail(is_attached(worker) && GST_IS_SAMPLE(frame), GST_FLOW_ERROR);
  g_return_val_if_fail(gst_sample_get_buffer(frame) != nullptr, GST_FLOW_ERROR);
  return call_impl(worker, GST_FLOW_ERROR, [&](auto& impl) {
    const auto output = impl.output();
    return output ? output->push(frame, regions) : GST_FLOW_NOT_LINKED;
  });
}

void gst_jit_worker_set_drop_stale(GstJitWorker* worker, gboolean drop) {
  g_return_if_fail(is_attached(worker));
  worker->impl->set_drop_stale(drop != FALSE);
}

GstStructure* gst_jit_worker_get_stats(GstJitWorker* worker) {
  g_return_val_if_fail(is_attached(worker), nullptr);
  return call_impl(worker, static_cast<GstStructure*>(nullptr),
                   [](auto& impl) { return impl.stats().release(); });
}

GType gst_jit_feeder_get_type() {
  static const GType type = jit::register_type<GstJitFeeder, GstJitFeederClass>("GstJitFeeder");
  return type;
}

GstJitFeeder* gst_jit_feeder_new(GstElement* appsrc, GError** error) {
  g_return_val_if_fail(GST_IS_ELEMENT(appsrc), nullptr);
  return attach<GstJitFeeder, jit::AppFeeder>(GST_TYPE_JIT_FEEDER, appsrc, error);
}

gboolean gst_jit_feeder_wait(GstJitFeeder* feeder, GstClockTime timeout) {
  g_return_val_if_fail(is_attached(feeder), FALSE);
  return call_impl(feeder, false, [&](auto& impl) { return impl.wait(jit::to_duration(timeout)); });
}

GstClockTime gst_jit_feeder_get_time_left(GstJitFeeder* feeder) {
  g_return_val_if_fail(is_attached(feeder), GST_CLOCK_TIME_NONE);
  const auto left = call_impl(feeder, std::optional<jit::Duration>(),
                              [](auto& impl) { return impl.time_left(); });
  return left ? jit::to_clock_time(*left) : GST_CLOCK_TIME_NONE;
}

GstFlowReturn gst_jit_feeder_push(GstJitFeeder* feeder, GstBuffer* buffer) {
  g_return_val_if_fail(is_attached(feeder) && GST_IS_BUFFER(buffer), GST_FLOW_ERROR);
  return call_impl(feeder, GST_FLOW_ERROR,
                   [&](auto& impl) { return impl.push(jit::BufferPtr(gst_buffer_ref(buffer))); });
}

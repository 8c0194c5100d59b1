// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/guard.hpp"

#include <exception>
#include <new>
#include <system_error>

#include "gst/base/handles.hpp"

namespace jit {
namespace {

ErrorPtr current_error() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return ErrorPtr(
        g_error_new_literal(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED, "Out of memory."));
  } catch (const std::system_error& error) {
    return ErrorPtr(
        g_error_new(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED, "%s.", error.what()));
  } catch (const std::exception& error) {
    return ErrorPtr(g_error_new(GST_CORE_ERROR, GST_CORE_ERROR_FAILED,
                                "Internal error in gst-jit: %s", error.what()));
  } catch (...) {
    return ErrorPtr(g_error_new_literal(GST_CORE_ERROR, GST_CORE_ERROR_FAILED,
                                        "A callback has thrown an exception of an unknown type."));
  }
}

}  // namespace

void report_exception(gpointer owner) noexcept {
  const ErrorPtr error = current_error();
  ObjectPtr<GstObject> source = retain(static_cast<GstObject*>(owner));
  while (source && !GST_IS_ELEMENT(source.get())) source.reset(gst_object_get_parent(source.get()));
  if (!source ||
      !gst_element_post_message(GST_ELEMENT(source.get()),
                                gst_message_new_error(source.get(), error.get(), nullptr))) {
    g_log("gst-jit", G_LOG_LEVEL_WARNING, "%s", error->message);
  }
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Owning handles for GLib's and GStreamer's types.

#include <gst/gst.h>

#include <memory>
#include <vector>

namespace jit {

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* pointer) const {
    kRelease(pointer);
  }
};

struct MiniObjectReleaser {
  void operator()(void* object) const {
    gst_mini_object_unref(static_cast<GstMiniObject*>(object));
  }
};

using BufferPtr = std::unique_ptr<GstBuffer, MiniObjectReleaser>;
using BufferListPtr = std::unique_ptr<GstBufferList, MiniObjectReleaser>;
using CapsPtr = std::unique_ptr<GstCaps, MiniObjectReleaser>;
using EventPtr = std::unique_ptr<GstEvent, MiniObjectReleaser>;
using MessagePtr = std::unique_ptr<GstMessage, MiniObjectReleaser>;
using QueryPtr = std::unique_ptr<GstQuery, MiniObjectReleaser>;
using SamplePtr = std::unique_ptr<GstSample, MiniObjectReleaser>;
using StructurePtr = std::unique_ptr<GstStructure, Releaser<gst_structure_free>>;
using ErrorPtr = std::unique_ptr<GError, Releaser<g_error_free>>;
using StringPtr = std::unique_ptr<gchar, Releaser<g_free>>;
using ClockIdPtr = std::unique_ptr<void, Releaser<gst_clock_id_unref>>;

template <class T>
using ObjectPtr = std::unique_ptr<T, Releaser<gst_object_unref>>;

/// Takes another reference.
template <class T>
ObjectPtr<T> retain(T* object) {
  return ObjectPtr<T>(object != nullptr ? static_cast<T*>(gst_object_ref(object)) : nullptr);
}

/// Takes another reference to a buffer, caps or the like, which may be null.
template <class T>
std::unique_ptr<T, MiniObjectReleaser> share(const std::unique_ptr<T, MiniObjectReleaser>& object) {
  if (object) gst_mini_object_ref(GST_MINI_OBJECT_CAST(object.get()));
  return std::unique_ptr<T, MiniObjectReleaser>(object.get());
}

/// Takes the floating reference of a new object.
template <class T>
ObjectPtr<T> adopt(T* object) {
  return ObjectPtr<T>(object != nullptr ? static_cast<T*>(gst_object_ref_sink(object)) : nullptr);
}

/// The objects that an iterator yields. Takes the iterator, which may be null.
template <class T>
std::vector<ObjectPtr<T>> collect(GstIterator* iterator) {
  using Objects = std::vector<ObjectPtr<T>>;
  Objects objects;
  const std::unique_ptr<GstIterator, Releaser<gst_iterator_free>> owned(iterator);
  const auto append = [](const GValue* value, gpointer into) {
    static_cast<Objects*>(into)->emplace_back(static_cast<T*>(g_value_dup_object(value)));
  };
  while (owned && gst_iterator_foreach(iterator, append, &objects) == GST_ITERATOR_RESYNC) {
    objects.clear();
    gst_iterator_resync(iterator);
  }
  return objects;
}

/// A property's value, or `fallback` if the object has none of that name and type.
template <class Value>
Value property_or(gpointer object, const char* name, GType type, Value fallback) {
  const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(object), name);
  if (spec != nullptr && g_type_is_a(spec->value_type, type) &&
      (spec->flags & G_PARAM_READABLE) != 0) {
    g_object_get(object, name, &fallback, nullptr);
  }
  return fallback;
}

}  // namespace jit

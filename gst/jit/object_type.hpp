// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <glib-object.h>

#include <memory>

namespace jit {

/// The GType of a final GObject whose only member is the C++ object `impl`.
template <class Object, class Class>
GType register_type(const char* name) {
  const auto class_init = [](gpointer klass, gpointer /*data*/) {
    G_OBJECT_CLASS(klass)->finalize = [](GObject* object) {
      std::destroy_at(&reinterpret_cast<Object*>(object)->impl);
      G_OBJECT_CLASS(g_type_class_peek(G_TYPE_OBJECT))->finalize(object);
    };
  };
  const auto init = [](GTypeInstance* instance, gpointer /*klass*/) {
    std::construct_at(&reinterpret_cast<Object*>(instance)->impl);
  };
  return g_type_register_static_simple(G_TYPE_OBJECT, name, sizeof(Class), class_init,
                                       sizeof(Object), init, GTypeFlags{});
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// An empty buffer or an event can stand for something else in a gate and a stage.

#include <gst/gst.h>

#include <utility>

namespace jit {

inline GQuark cargo_key() { return g_quark_from_static_string("jit-cargo"); }

template <class Cargo>
void load(gpointer carrier, Cargo cargo) {
  gst_mini_object_set_qdata(GST_MINI_OBJECT(carrier), cargo_key(), new Cargo(std::move(cargo)),
                            [](gpointer owned) { delete static_cast<Cargo*>(owned); });
}

inline bool is_loaded(gpointer carrier) {
  return gst_mini_object_get_qdata(GST_MINI_OBJECT(carrier), cargo_key()) != nullptr;
}

/// It must have been loaded with that type.
template <class Cargo>
Cargo& cargo_of(gpointer carrier) {
  return *static_cast<Cargo*>(gst_mini_object_get_qdata(GST_MINI_OBJECT(carrier), cargo_key()));
}

}  // namespace jit

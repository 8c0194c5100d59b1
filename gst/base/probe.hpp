// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>

#include "gst/base/handles.hpp"

namespace jit {

constexpr unsigned kProbeData = GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST;

using ProbeCallback = std::function<GstPadProbeReturn(GstPad*, GstPadProbeInfo*)>;

/// Adds a probe for as long as the pad lasts, and returns its id. If the callback throws, the pad's
/// element posts an error and the item passes.
gulong add_probe(GstPad* pad, unsigned types, ProbeCallback callback);

/// A pad probe that lasts as long as this object. A call in progress may outlast it.
class Probe {
 public:
  Probe(GstPad* pad, unsigned types, ProbeCallback callback);
  ~Probe();
  Probe(Probe&&) = default;
  Probe& operator=(Probe&&) = delete;

 private:
  ObjectPtr<GstPad> pad_;
  gulong id_;
};

/// The buffer that a data probe is called for, or the first of its list. Null for an empty list.
GstBuffer* first_buffer(const GstPadProbeInfo* info);

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>

#include "gst/jit/internal/handles.hpp"

namespace jit {

constexpr unsigned kProbeData = GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST;

/// A pad probe that lasts as long as this object. A call in progress may outlast it.
class Probe {
 public:
  using Callback = std::function<GstPadProbeReturn(GstPad*, GstPadProbeInfo*)>;

  Probe(GstPad* pad, unsigned types, Callback callback);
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

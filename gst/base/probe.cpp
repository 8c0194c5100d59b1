// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/probe.hpp"

#include <utility>

#include "gst/base/guard.hpp"

namespace jit {

gulong add_probe(GstPad* pad, unsigned types, ProbeCallback callback) {
  return gst_pad_add_probe(
      pad, static_cast<GstPadProbeType>(types),
      [](GstPad* probed, GstPadProbeInfo* info, gpointer function) {
        return guarded(probed, GST_PAD_PROBE_OK,
                       [&] { return (*static_cast<ProbeCallback*>(function))(probed, info); });
      },
      new ProbeCallback(std::move(callback)),
      [](gpointer function) { delete static_cast<ProbeCallback*>(function); });
}

Probe::Probe(GstPad* pad, unsigned types, ProbeCallback callback)
    : pad_(retain(pad)), id_(add_probe(pad, types, std::move(callback))) {}

Probe::~Probe() {
  if (pad_) gst_pad_remove_probe(pad_.get(), id_);
}

GstBuffer* first_buffer(const GstPadProbeInfo* info) {
  if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0) return GST_PAD_PROBE_INFO_BUFFER(info);
  GstBufferList* list = GST_PAD_PROBE_INFO_BUFFER_LIST(info);
  return gst_buffer_list_length(list) > 0 ? gst_buffer_list_get(list, 0) : nullptr;
}

}  // namespace jit

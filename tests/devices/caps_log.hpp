// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <mutex>
#include <string>

#include "gst/base/probe.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {

/// The modes that pass a pad from now on, such as "640x480@30".
class CapsLog {
 public:
  CapsLog(const Pipeline& pipeline, const std::string& element, const char* pad)
      : probe_(ObjectPtr<GstPad>(gst_element_get_static_pad(pipeline.element(element).get(), pad))
                   .get(),
               GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [this](GstPad*, GstPadProbeInfo* info) {
                 GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
                 if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) note(event);
                 return GST_PAD_PROBE_OK;
               }) {}

  /// With a space between them.
  [[nodiscard]] std::string all() const {
    const std::scoped_lock lock(mutex_);
    return all_;
  }

  [[nodiscard]] std::string last() const {
    const std::string modes = all();
    return modes.substr(modes.rfind(' ') + 1);
  }

 private:
  void note(GstEvent* event) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    int width = 0;
    int height = 0;
    int frames = 0;
    int seconds = 1;
    gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                      G_TYPE_INT, &height, "framerate", GST_TYPE_FRACTION, &frames, &seconds,
                      nullptr);
    const std::scoped_lock lock(mutex_);
    all_ += (all_.empty() ? "" : " ") + std::to_string(width) + "x" + std::to_string(height) + "@" +
            std::to_string(frames / seconds);
  }

  mutable std::mutex mutex_;
  std::string all_;
  Probe probe_;
};

}  // namespace jit::test

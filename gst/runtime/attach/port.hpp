// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <string>

#include "gst/base/handles.hpp"

namespace jit {

/// An element with one pad, at which frames leave a jitattach for its detector or results come in.
/// A bin takes it for neither a source nor a sink, so no state change and no EOS waits for it.
class Port {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstJitPort";
  static void describe(GstElementClass* klass);

  /// Events that have no handler end here.
  struct Handlers {
    std::function<bool(GstPad*, GstQuery*)> query;
    std::function<void(GstPad*, GstBuffer*)> buffer = {};
    std::function<void(GstPad*, GstEvent*)> event = {};
  };
  /// Returns the pad. The new element is in `bin`, in its state.
  static ObjectPtr<GstPad> add_to(GstElement* bin, const std::string& name,
                                  GstPadDirection direction, Handlers handlers);

  explicit Port(GstElement* /*self*/) {}
  static bool before_state_change(GstStateChange /*transition*/) { return true; }

 private:
  GstFlowReturn chain(GstPad* pad, GstBuffer* buffer) const;
  gboolean event(GstPad* pad, GstEvent* event) const;
  gboolean query(GstPad* pad, GstQuery* query) const { return handlers_.query(pad, query); }

  Handlers handlers_;
};

}  // namespace jit

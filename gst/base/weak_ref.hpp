// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/handles.hpp"

namespace jit {

/// Refers to an element without keeping it alive.
class WeakElement {
 public:
  explicit WeakElement(GstElement* element) { g_weak_ref_init(&ref_, element); }
  ~WeakElement() { g_weak_ref_clear(&ref_); }
  WeakElement(const WeakElement&) = delete;
  WeakElement& operator=(const WeakElement&) = delete;

  /// Null once it has been disposed of.
  [[nodiscard]] ObjectPtr<GstElement> lock() const {
    return ObjectPtr<GstElement>(static_cast<GstElement*>(g_weak_ref_get(&ref_)));
  }

  /// As call_later(), if the element is still there. The calling thread never drops the last
  /// reference, which would stop the element, so an alarm may call this.
  void call_later(std::function<void()> action) const {
    using Call = std::pair<ObjectPtr<GstElement>, std::function<void()>>;
    auto call = std::make_unique<Call>(lock(), std::move(action));
    GstElement* element = call->first.get();
    if (element == nullptr) return;
    gst_element_call_async(
        element,
        [](GstElement* owner, gpointer own) { guarded(owner, static_cast<Call*>(own)->second); },
        call.release(), [](gpointer own) { delete static_cast<Call*>(own); });
  }

 private:
  mutable GWeakRef ref_{};
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <stdexcept>
#include <string>

#include "gst/base/handles.hpp"

namespace jit {

/// The application has given an element that will not do. The text is a sentence for its author.
class Unsuitable : public std::runtime_error {
 public:
  Unsuitable(GstElement* element, const std::string& fault)
      : runtime_error(StringPtr(gst_element_get_name(element)).get() + (" " + fault + ".")) {}
};

/// Keeps a stock element for one worker or feeder.
class Claim {
 public:
  /// Throws Unsuitable unless the element is of that type, which users know as `kind`, and free.
  Claim(GstElement* element, GType type, const std::string& kind, const std::string& holder)
      : element_(retain(element)) {
    if (!G_TYPE_CHECK_INSTANCE_TYPE(element, type)) throw Unsuitable(element, "is not an " + kind);
    if (!g_object_replace_data(G_OBJECT(element), kKey, nullptr, this, nullptr, nullptr))
      throw Unsuitable(element, "already has a " + holder);
  }
  ~Claim() { g_object_set_data(G_OBJECT(get()), kKey, nullptr); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  [[nodiscard]] GstElement* get() const { return element_.get(); }

 private:
  static constexpr const char* kKey = "jit-claim";

  ObjectPtr<GstElement> element_;
};

}  // namespace jit

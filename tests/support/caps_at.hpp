// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

#include "gst/runtime/stream/caps_types.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {

/// The caps at that element's input.
inline std::string caps_at(const Pipeline& pipeline, const char* element) {
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element(element).get(), "sink"));
  return to_text(CapsPtr(gst_pad_get_current_caps(pad.get())).get());
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// For pipelines with a typebroker named "b".

#include <string>

#include "gst/runtime/stream/caps_types.hpp"
#include "tests/support/caps_at.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {

inline void release(const Pipeline& pipeline, const std::string& pad_name) {
  const ObjectPtr<GstPad> pad(
      gst_element_get_static_pad(pipeline.element("b").get(), pad_name.c_str()));
  gst_element_release_request_pad(pipeline.element("b").get(), pad.get());
}

/// A branch that is added as applications do it, perhaps while playing.
class Consumer {
 public:
  Consumer(const Pipeline& pipeline, const std::string& description, const char* skip = "auto")
      : pipeline_(pipeline),
        bin_(adopt(
            gst_parse_bin_from_description(("identity ! " + description).c_str(), TRUE, nullptr))) {
    gst_bin_add(GST_BIN(pipeline.get()), bin_.get());
    gst_element_sync_state_with_parent(bin_.get());
    const ObjectPtr<GstPad> output(
        gst_element_request_pad_simple(pipeline.element("b").get(), "src_%u"));
    gst_util_set_object_arg(G_OBJECT(output.get()), "skip", skip);
    pad_name_ = GST_PAD_NAME(output.get());
    CHECK_EQ(gst_pad_link(output.get(),
                          ObjectPtr<GstPad>(gst_element_get_static_pad(bin_.get(), "sink")).get()),
             GST_PAD_LINK_OK);
  }

  void leave() const {
    release(pipeline_, pad_name_);
    gst_element_set_state(bin_.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(pipeline_.get()), bin_.get());
  }

 private:
  const Pipeline& pipeline_;
  ObjectPtr<GstElement> bin_;
  std::string pad_name_;
};

inline std::string warnings(const Pipeline& pipeline) {
  std::string text;
  for (GstMessage* warning : pipeline.messages(GST_MESSAGE_WARNING)) text += text_of(warning);
  return text;
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage_bin.hpp"

#include "gst/runtime/reach.hpp"

namespace jit {
namespace {

ObjectPtr<GstPad> pad_of(GstElement* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
}

}  // namespace

StageBin::StageBin(GstElement* self, bool with_gate)
    : self_(self),
      stage_(adopt(GST_ELEMENT(
          g_object_new(ElementType<StageElement>::get(), "name", "jit-stage", nullptr)))) {
  parts().assemble(self, with_gate);
  gst_bin_add(GST_BIN(self), stage_.get());
  for (const char* name : {"sink", "src"}) {
    gst_element_add_pad(self,
                        gst_ghost_pad_new_from_template(name, pad_of(stage_.get(), name).get(),
                                                        gst_element_get_pad_template(self, name)));
  }
  mark_unnamed(self);
}

StageElement& StageBin::parts() const { return ElementType<StageElement>::impl(stage_.get()); }

void StageBin::set_feeder(GstElement* element) { attach("sink", feeder_, element); }

void StageBin::set_follower(GstElement* element) { attach("src", follower_, element); }

void StageBin::attach(const char* side, ObjectPtr<GstElement>& held, GstElement* element) {
  const auto outer = pad_of(self_, side);
  const auto inner = pad_of(stage_.get(), side);
  GstGhostPad* ghost = GST_GHOST_PAD(outer.get());
  gst_ghost_pad_set_target(ghost, nullptr);
  if (held) {
    gst_element_set_state(held.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(self_), held.get());
  }
  held = retain(element);
  if (element == nullptr) {
    gst_ghost_pad_set_target(ghost, inner.get());
    return;
  }

  gst_bin_add(GST_BIN(self_), element);
  // Caps are left to negotiation, which says what is wrong if they do not fit.
  if (GST_PAD_IS_SINK(inner.get())) {
    gst_pad_link_full(pad_of(element, "src").get(), inner.get(), GST_PAD_LINK_CHECK_NOTHING);
  } else {
    gst_pad_link_full(inner.get(), pad_of(element, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
    gst_ghost_pad_set_target(ghost, pad_of(element, "src").get());
  }
}

}  // namespace jit

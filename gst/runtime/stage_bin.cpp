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

std::vector<Property<StageBin>> StageBin::common_properties() {
  return {
      {g_param_spec_boxed("stats", "Statistics",
                          "Frame counts, rate, age since capture, waiting and working time (in "
                          "ns), and the bottleneck",
                          GST_TYPE_STRUCTURE, kReadOnly),
       [](StageBin& bin, GValue* value) {
         g_value_take_boxed(value, bin.parts().stats().structure().release());
       },
       nullptr},
      {g_param_spec_uint64("stats-interval", "Statistics interval",
                           "Post the statistics on the bus this often (in ns, 0 = only at the end "
                           "of the stream and when the bottleneck moves)",
                           0, G_MAXUINT64, 0, kMutablePlaying),
       [](StageBin& bin, GValue* value) {
         g_value_set_uint64(value, bin.parts().stats().interval());
       },
       [](StageBin& bin, const GValue* value) {
         bin.parts().stats().set_interval(g_value_get_uint64(value));
       }},
  };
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

bool StageBin::can_rebuild(const char* property) const {
  GST_OBJECT_LOCK(self_);
  const bool stopped =
      GST_STATE(self_) <= GST_STATE_READY && GST_STATE_NEXT(self_) <= GST_STATE_READY;
  GST_OBJECT_UNLOCK(self_);
  if (!stopped) {
    GST_ELEMENT_WARNING(
        self_, CORE, STATE_CHANGE,
        ("The %s property can only be changed in the NULL or READY state.", property), (nullptr));
  }
  return stopped;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/source_bin.hpp"

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/object_lock.hpp"

namespace jit {
namespace {

struct SourceBinInstance {
  GstBin parent;
  const SourceBin::Hooks* hooks;
};

const SourceBin::Hooks*& hooks_of(gpointer bin) {
  return static_cast<SourceBinInstance*>(bin)->hooks;
}

GstStateChangeReturn change_source_bin_state(GstElement* bin, GstStateChange transition) {
  // GstElement's own part activates the pads. GstBin's is left out.
  const auto* element_class = GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT));
  const GstStateChangeReturn result = element_class->change_state(bin, transition);
  if (result == GST_STATE_CHANGE_FAILURE || hooks_of(bin) == nullptr) return result;
  return guarded(bin, GST_STATE_CHANGE_FAILURE,
                 [&] { return hooks_of(bin)->change_state(transition); });
}

void handle_source_message(GstBin* bin, GstMessage* posted) {
  MessagePtr message(posted);
  if (posted->type == GST_MESSAGE_ASYNC_START || posted->type == GST_MESSAGE_ASYNC_DONE) return;
  if (hooks_of(bin) != nullptr)
    guarded(bin, [&] { message = hooks_of(bin)->filter_message(std::move(message)); });
  if (message)
    GST_BIN_CLASS(g_type_class_peek(GST_TYPE_BIN))->handle_message(bin, message.release());
}

GType source_bin_type() {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_BIN, "GstJitSourceBin", sizeof(GstBinClass),
      [](gpointer klass, gpointer /*data*/) {
        GST_ELEMENT_CLASS(klass)->change_state = change_source_bin_state;
        GST_BIN_CLASS(klass)->handle_message = handle_source_message;
      },
      sizeof(SourceBinInstance), nullptr, GTypeFlags{});
  return type;
}

GstPad* add_ghost_output(GstElement* bin, const char* name) {
  GstPad* pad = gst_ghost_pad_new_no_target(name, GST_PAD_SRC);
  gst_element_add_pad(bin, pad);
  return pad;
}

}  // namespace

SourceBin::SourceBin(Hooks hooks)
    : hooks_(std::move(hooks)),
      bin_(adopt(GST_ELEMENT(g_object_new(source_bin_type(), "name", "jit-source", nullptr)))),
      output_(add_ghost_output(get(), "src")),
      audio_(add_ghost_output(get(), "audio")) {
  hooks_of(get()) = &hooks_;
}

SourceBin::~SourceBin() { hooks_of(get()) = nullptr; }

void SourceBin::add(GstElement* source) const {
  // A decodebin in it completes its change of state later, and no parent will carry that on.
  g_object_set(source, "async-handling", TRUE, nullptr);
  gst_bin_add(GST_BIN(get()), source);
  set_offset(0);
  for (GstPad* ghost : {output_, audio_}) {
    const ObjectPtr<GstPad> target(gst_element_get_static_pad(source, GST_PAD_NAME(ghost)));
    gst_ghost_pad_set_target(GST_GHOST_PAD(ghost), target.get());
  }
}

void SourceBin::remove(GstElement* source) const { gst_bin_remove(GST_BIN(get()), source); }

GstStateChangeReturn SourceBin::set_state(GstElement* source, GstState state) const {
  gst_element_set_base_time(source, gst_element_get_base_time(get()));
  gst_element_set_start_time(source, gst_element_get_start_time(get()));
  return gst_element_set_state(source, state);
}

void SourceBin::stop_flush(const EventPtr& flush_stop) const {
  for (GstPad* ghost : {output_, audio_}) {
    const ObjectPtr<GstProxyPad> inside(gst_proxy_pad_get_internal(GST_PROXY_PAD(ghost)));
    if (has_any_flag(ghost, GST_PAD_FLAG_FLUSHING))
      gst_pad_send_event(GST_PAD(inside.get()), share(flush_stop).release());
  }
}

void SourceBin::set_offset(GstClockTimeDiff offset) const {
  for (GstPad* ghost : {output_, audio_}) gst_pad_set_offset(ghost, offset);
}

}  // namespace jit

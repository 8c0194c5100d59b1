// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/audio_outlet.hpp"

#include <stdexcept>

#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

// 20 s of raw stereo, and minutes of a camera's usual audio.
constexpr guint kAudioQueueBytes = 4 << 20;

}  // namespace

AudioOutlet::AudioOutlet(GstElement* bin)
    : bin_(bin), queue_(adopt(gst_element_factory_make("queue", "jit-audio"))) {
  if (!queue_) throw std::runtime_error("GStreamer's queue element is missing");
  g_object_set(queue_.get(), "max-size-buffers", 0U, "max-size-time", guint64{0}, "max-size-bytes",
               kAudioQueueBytes, "silent", TRUE, nullptr);
  mark_unnamed(queue_.get());
  gst_bin_add(GST_BIN(bin), queue_.get());
  input_.reset(gst_element_get_static_pad(queue_.get(), "sink"));
  // An ALLOCATION query would wait behind the queue's buffers, and the source with it.
  add_probe(input(), GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
            [](GstPad*, GstPadProbeInfo* info) {
              return GST_QUERY_IS_SERIALIZED(GST_PAD_PROBE_INFO_QUERY(info)) ? GST_PAD_PROBE_DROP
                                                                             : GST_PAD_PROBE_OK;
            });
  // It has no template: with one for a "sometimes" pad, the parser would take any link of a jitsrc
  // that fails for one that is merely delayed.
  const ObjectPtr<GstPad> target(gst_element_get_static_pad(queue_.get(), "src"));
  output_ = adopt(gst_ghost_pad_new("audio", target.get()));
  gst_element_add_pad(bin, output());
  gst_element_sync_state_with_parent(queue_.get());
}

void AudioOutlet::remove() {
  gst_element_remove_pad(bin_, output());
  gst_element_set_state(queue_.get(), GST_STATE_NULL);
  gst_bin_remove(GST_BIN(bin_), queue_.get());
}

void AudioOutlet::set_live(bool live) const {
  gst_util_set_object_arg(G_OBJECT(queue_.get()), "leaky", live ? "downstream" : "no");
}

void AudioOutlet::end(GstEvent* eos) const { gst_pad_send_event(input(), gst_event_ref(eos)); }

}  // namespace jit

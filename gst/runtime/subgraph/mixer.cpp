// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/mixer.hpp"

#include <gst/audio/audio.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {
namespace {

// Any rate would do whose frames last a whole number of nanoseconds.
constexpr int kMadeUpRate = 25;
// A video mixer that meets new caps takes its frames, renegotiates, and then waits for more.
constexpr int kAttempts = 3;

// Null takes the rate out.
CapsPtr with_rate(const GstCaps* caps, const GValue* rate) {
  CapsPtr changed(gst_caps_copy(caps));
  for (guint i = 0; i < gst_caps_get_size(changed.get()); ++i) {
    GstStructure* fields = gst_caps_get_structure(changed.get(), i);
    if (!g_str_has_prefix(gst_structure_get_name(fields), "video/")) continue;
    rate != nullptr ? gst_structure_set_value(fields, "framerate", rate)
                    : gst_structure_remove_field(fields, "framerate");
  }
  return changed;
}

CapsPtr with_made_up_rate(const GstCaps* caps) {
  GValue rate = G_VALUE_INIT;
  g_value_init(&rate, GST_TYPE_FRACTION);
  gst_value_set_fraction(&rate, kMadeUpRate, 1);
  return with_rate(caps, &rate);
}

// An input that has sent nothing yet is taken to be like the lead.
GstCaps* caps_or_leads(const Mixer::Input& input, const Mixer::Input& lead) {
  return (input.caps ? input : lead).caps.get();
}

std::optional<GstAudioInfo> audio_format(const GstCaps* caps) {
  GstAudioInfo info;
  const bool audio = gst_structure_has_name(gst_caps_get_structure(caps, 0), "audio/x-raw") &&
                     gst_audio_info_from_caps(&info, caps);
  return audio ? std::optional(info) : std::nullopt;
}

// The whole samples of `audio`, which may be null, and then silence up to that length.
BufferPtr padded(GstBuffer* audio, const GstAudioInfo& format, std::size_t samples) {
  BufferPtr buffer(audio != nullptr ? gst_buffer_copy(audio) : gst_buffer_new());
  const std::size_t whole = gst_buffer_get_size(buffer.get()) / format.bpf;
  gst_buffer_set_size(buffer.get(), static_cast<gssize>(whole * format.bpf));
  if (whole == samples) return buffer;
  const std::size_t bytes = (samples - whole) * format.bpf;
  void* silence = g_malloc(bytes);
  gst_audio_format_info_fill_silence(format.finfo, silence, bytes);
  return BufferPtr(gst_buffer_append(buffer.release(), gst_buffer_new_wrapped(silence, bytes)));
}

// The properties of the mixer's own kind of pad, such as a volume.
void copy_settings(GstPad* from, GstPad* to) {
  guint count = 0;
  GParamSpec** all = g_object_class_list_properties(G_OBJECT_GET_CLASS(from), &count);
  const std::unique_ptr<void, Releaser<g_free>> owner(static_cast<void*>(all));
  for (const GParamSpec* spec : std::span(all, count)) {
    if (g_type_is_a(GST_TYPE_PAD, spec->owner_type) ||
        (spec->flags & (G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY)) != G_PARAM_READWRITE)
      continue;
    GValue value = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(from), spec->name, &value);
    g_object_set_property(G_OBJECT(to), spec->name, &value);
    g_value_unset(&value);
  }
}

// Where compositor and glvideomixer put the picture of a pad. They make up for pixels of another
// shape by stretching one side.
picture::Rect area_of_pad(GstPad* pad, const GstVideoInfo& input, const GstVideoInfo& output) {
  const auto number = [pad](const char* name, int fallback) {
    const int value = property_or(pad, name, G_TYPE_INT, 0);
    return value > 0 || fallback == 0 ? value : fallback;
  };
  GstVideoInfo frame = output;
  frame.width = number("width", input.width);
  frame.height = number("height", input.height);
  picture::Rect area = picture::Rect::of(size_of(frame));
  const double stretch = 1.0 * input.par_n * output.par_d / input.par_d / output.par_n;
  if (property_or(pad, "sizing-policy", G_TYPE_ENUM, 0) != 0) {
    area = area_in(frame, input, size_of(input));
  } else {
    area.width = static_cast<int>(std::lround(area.width * stretch));
  }
  return {area.x + number("xpos", 0), area.y + number("ypos", 0), area.width, area.height};
}

// Timecodes, captions and the like, unless the mixer has passed one of that kind on.
void add_missing_metas(GstBuffer* to, GstBuffer* from) {
  for (const GType api : {GST_VIDEO_TIME_CODE_META_API_TYPE, GST_VIDEO_CAPTION_META_API_TYPE,
                          GST_REFERENCE_TIMESTAMP_META_API_TYPE}) {
    if (gst_buffer_get_meta(to, api) == nullptr)
      copy_metas(to, from, [api](GType each) { return each == api; });
  }
}

// A bin unlinks the element that it is given, so this comes before the Subgraph.
GstElement* add_to(GstElement* owner, GstElement* bin) {
  gst_bin_add(GST_BIN(owner), bin);
  return bin;
}

}  // namespace

Mixer::Mixer(GstElement* owner, GstElement* bin, GstPad* src_pad)
    : owner_(owner),
      bin_(retain(bin)),
      mixer_(find_mixer(bin)),
      mixer_src_pad_(gst_element_get_static_pad(mixer_.get(), "src")),
      subgraph_(
          owner, add_to(owner, bin), {[src_pad] {
            return with_made_up_rate(CapsPtr(gst_pad_peer_query_caps(src_pad, nullptr)).get());
          }}),
      rate_keeper_(mixer_src_pad_.get(),
                   GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PULL,
                   [this](GstPad*, GstPadProbeInfo* info) {
                     keep_sample_rate(GST_PAD_PROBE_INFO_QUERY(info));
                     return GST_PAD_PROBE_OK;
                   }) {
  gst_element_sync_state_with_parent(bin);
}

Mixer::~Mixer() {
  gst_element_set_state(bin_.get(), GST_STATE_NULL);
  match_pads({}, 0);
  // An owner that is being finalized has let go of its children already.
  if (GST_OBJECT_PARENT(bin_.get()) != nullptr) gst_bin_remove(GST_BIN(owner_), bin_.get());
}

// The mixer's pads stay, with whatever has been set on them.
void Mixer::start() {
  subgraph_.set_active(false);
  subgraph_.set_active(true);
  end_ = 0;
  interrupted_ = failed_ = false;
}

// A flush would wake mix() too, but a mixer that is stopped during one stays flushing for good.
void Mixer::interrupt() {
  interrupted_ = true;
  gst_element_set_state(bin_.get(), GST_STATE_READY);
}

void Mixer::reconfigure() {
  gst_pad_push_event(subgraph_.collector(), gst_event_new_reconfigure());
}

CapsPtr Mixer::input_caps() const {
  return CapsPtr(gst_pad_template_get_caps(gst_element_get_pad_template(mixer_.get(), "sink_%u")));
}

GstFlowReturn Mixer::mix(const Inputs& inputs, Sample& mixed) {
  // The mixer may hold some inputs of the failed call, and would wait for the rest.
  if (failed_) return GST_FLOW_ERROR;
  for (const Input& input : inputs) {
    if (input.buffer && !input.caps) return fail(input.pad + " has no caps");
  }
  const Input& lead = *std::ranges::find_if(inputs, [](auto& each) { return !!each.buffer; });
  const std::optional<GstAudioInfo> audio = audio_format(lead.caps.get());
  if (!match_pads(inputs, audio ? audio->rate : 0) || interrupted_)
    return fail("it has refused another input");

  const GstClockTime pts = end_;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Subgraph::Result result =
        subgraph_.call(audio ? audio_feeds(inputs, lead, pts) : video_feeds(inputs, lead, pts));
    if (result.flow != GST_FLOW_OK) break;
    Samples outputs = result.take_samples();
    if (outputs.empty() || !outputs.back().caps) continue;
    // The caps must not change with the loss of an input.
    const GstCaps* first = caps_or_leads(inputs.front(), lead);
    const GValue* rate = gst_structure_get_value(gst_caps_get_structure(first, 0), "framerate");
    mixed = {std::move(outputs.back().buffer), with_rate(outputs.back().caps.get(), rate)};
    carry_metas(inputs, mixed);
    return GST_FLOW_OK;
  }
  return fail(
      "it has made nothing of a set. Its inputs' formats may not suit it or the next element");
}

// Elements behind the mixer are taken to scale its picture, and add borders if its shape changes.
void Mixer::carry_metas(const Inputs& inputs, Sample& mixed) const {
  const auto canvas = picture_info(CapsPtr(gst_pad_get_current_caps(mixer_src_pad_.get())).get());
  const auto output = picture_info(mixed.caps.get());
  mixed.buffer.reset(gst_buffer_make_writable(mixed.buffer.release()));
  remove_results(mixed.buffer.get());
  for (const Input& input : inputs) {
    if (!input.buffer) continue;
    add_missing_metas(mixed.buffer.get(), input.buffer.get());
    const auto own = picture_info(input.caps.get());
    GstPad* pad = sink_pads_.at(input.pad).get();
    if (!own || !canvas || !output || property_or(pad, "alpha", G_TYPE_DOUBLE, 1.0) <= 0) continue;
    const picture::Placement on_canvas{picture::Rect::of(size_of(*own)),
                                       area_of_pad(pad, *own, *canvas)};
    if (on_canvas.to.empty()) continue;
    add_results(mixed.buffer.get(), moved(moved(read_results(input.buffer.get()), on_canvas),
                                          {picture::Rect::of(size_of(*canvas)),
                                           area_in(*output, *canvas, size_of(*canvas))}));
  }
}

GstFlowReturn Mixer::fail(const std::string& cause) {
  if (interrupted_) return GST_FLOW_FLUSHING;
  failed_ = true;
  GST_ELEMENT_ERROR(owner_, STREAM, FORMAT,
                    ("Cannot mix with %s: %s.", GST_ELEMENT_NAME(mixer_.get()), cause.c_str()),
                    (nullptr));
  return GST_FLOW_ERROR;
}

// Pads come and go between calls, since the mixer would wait for one that appeared during a call.
// An audio mixer's pad keeps its first sample rate, even after a stop, so a new rate needs new
// pads.
bool Mixer::match_pads(const Inputs& inputs, int sample_rate) {
  const bool new_rate = sample_rate_.exchange(sample_rate) != sample_rate;
  if (new_rate) gst_pad_mark_reconfigure(mixer_src_pad_.get());
  decltype(sink_pads_) released;
  for (auto& [name, pad] : std::exchange(sink_pads_, {})) {
    const bool stays = !new_rate && std::ranges::count(inputs, name, &Input::pad) > 0;
    if (!stays) gst_element_release_request_pad(mixer_.get(), pad.get());
    (stays ? sink_pads_ : released)[name] = std::move(pad);
  }
  for (const Input& input : inputs) {
    if (sink_pads_.contains(input.pad)) continue;
    GST_CAT_DEBUG_OBJECT(subgraph_log(), mixer_.get(), "requesting %s", input.pad.c_str());
    ObjectPtr<GstPad> pad(gst_element_request_pad_simple(mixer_.get(), input.pad.c_str()));
    if (!pad) return false;
    if (const auto& old = released[input.pad]) copy_settings(old.get(), pad.get());
    sink_pads_[input.pad] = std::move(pad);
  }
  return true;
}

// An audio mixer cannot resample, yet crashes rather than refuse another rate from downstream.
void Mixer::keep_sample_rate(GstQuery* query) const {
  const int rate = sample_rate_;
  if (rate == 0 || GST_QUERY_TYPE(query) != GST_QUERY_CAPS) return;
  GstCaps* answer = nullptr;
  gst_query_parse_caps_result(query, &answer);
  if (answer == nullptr) return;
  const CapsPtr own(gst_caps_new_simple("audio/x-raw", "rate", G_TYPE_INT, rate, nullptr));
  gst_query_set_caps_result(
      query, CapsPtr(gst_caps_intersect_full(answer, own.get(), GST_CAPS_INTERSECT_FIRST)).get());
}

// The mixer shows its background for a missing input, and never an earlier frame.
Mixer::Feeds Mixer::video_feeds(const Inputs& inputs, const Input& lead, GstClockTime pts) {
  end_ = pts + GST_SECOND / kMadeUpRate;
  Feeds feeds;
  for (const Input& input : inputs) {
    BufferPtr buffer(input.buffer ? gst_buffer_copy(input.buffer.get()) : nullptr);
    feeds.push_back(
        feed(input, {std::move(buffer), with_made_up_rate(caps_or_leads(input, lead))}, pts));
  }
  return feeds;
}

// Silence makes every input as long as the longest, and the mixer's output is set to that length.
Mixer::Feeds Mixer::audio_feeds(const Inputs& inputs, const Input& lead, GstClockTime pts) {
  std::vector<GstAudioInfo> formats;
  std::size_t samples = 1;
  for (const Input& input : inputs) {
    // Silence needs no format of its own, and a lost input's last one may be out of date.
    const auto format = audio_format((input.buffer ? input : lead).caps.get());
    if (!format) return {};
    formats.push_back(*format);
    if (input.buffer)
      samples = std::max(samples, gst_buffer_get_size(input.buffer.get()) / format->bpf);
  }
  const int rate = formats.front().rate;
  end_ = pts + gst_util_uint64_scale_int_round(samples, GST_SECOND, rate);
  if (std::exchange(length_, {samples, rate}) != std::pair(samples, rate)) {
    g_object_set(mixer_.get(), "output-buffer-duration-fraction", static_cast<gint>(samples), rate,
                 nullptr);
  }

  Feeds feeds;
  for (const Input& input : inputs) {
    BufferPtr buffer = padded(input.buffer.get(), formats[feeds.size()], samples);
    feeds.push_back(
        feed(input, {std::move(buffer), share((input.buffer ? input : lead).caps)}, pts));
  }
  return feeds;
}

Subgraph::Input Mixer::feed(const Input& input, Sample sample, GstClockTime pts) const {
  GstPad* pad = sink_pads_.at(input.pad).get();
  if (!sample.buffer) return {pad, std::move(sample), EventPtr(gst_event_new_gap(pts, end_ - pts))};
  sample.buffer->pts = pts;
  sample.buffer->dts = GST_CLOCK_TIME_NONE;
  sample.buffer->duration = end_ - pts;
  GST_BUFFER_FLAG_UNSET(sample.buffer.get(), GST_BUFFER_FLAG_DISCONT | GST_BUFFER_FLAG_RESYNC);
  return {pad, std::move(sample)};
}

}  // namespace jit

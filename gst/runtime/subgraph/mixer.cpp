// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/mixer.hpp"

#include <gst/audio/audio.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "gst/runtime/graph/description.hpp"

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
GstCaps* caps_of(const Member& member, const Set& set) {
  return (member.caps ? member : set.lead()).caps.get();
}

std::optional<GstAudioInfo> sound_format(const GstCaps* caps) {
  GstAudioInfo info;
  const bool sound = gst_structure_has_name(gst_caps_get_structure(caps, 0), "audio/x-raw") &&
                     gst_audio_info_from_caps(&info, caps);
  return sound ? std::optional(info) : std::nullopt;
}

BufferPtr silence(const GstAudioInfo& format, std::size_t bytes) {
  void* data = g_malloc(bytes);
  gst_audio_format_info_fill_silence(format.finfo, data, bytes);
  return BufferPtr(gst_buffer_new_wrapped(data, bytes));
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

}  // namespace

Mixer::Mixer(GstElement* owner, GstElement* bin, GstPad* output)
    : owner_(owner),
      bin_(retain(bin)),
      mixer_(find_mixer(bin)),
      catcher_([output] {
        return with_made_up_rate(CapsPtr(gst_pad_peer_query_caps(output, nullptr)).get());
      }),
      rate_keeper_(ObjectPtr<GstPad>(gst_element_get_static_pad(mixer_.get(), "src")).get(),
                   GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PULL,
                   [this](GstPad*, GstPadProbeInfo* info) {
                     keep_sample_rate(GST_PAD_PROBE_INFO_QUERY(info));
                     return GST_PAD_PROBE_OK;
                   }) {
  gst_bin_add(GST_BIN(owner), bin);
  catcher_.link(ObjectPtr<GstPad>(gst_element_get_static_pad(bin, "src")).get());
  gst_element_sync_state_with_parent(bin);
}

Mixer::~Mixer() {
  gst_element_set_state(bin_.get(), GST_STATE_NULL);
  for (const Feed& feed : feeds_ | std::views::values) release(feed);
  // An owner that is being finalized has let go of its children already.
  if (GST_OBJECT_PARENT(bin_.get()) != nullptr) gst_bin_remove(GST_BIN(owner_), bin_.get());
}

void Mixer::start() {
  // The mixer's pads stay, with whatever has been set on them. Ours forget the last stream.
  for (const Feed& feed : feeds_ | std::views::values) feed.feeder.restart();
  catcher_.restart();
  ends_ = 0;
  interrupted_ = failed_ = false;
}

// A flush would wake mix() too, but a mixer that is stopped during one stays flushing for good.
void Mixer::interrupt() {
  interrupted_ = true;
  gst_element_set_state(bin_.get(), GST_STATE_READY);
}

void Mixer::reconfigure() { gst_pad_push_event(catcher_.pad(), gst_event_new_reconfigure()); }

CapsPtr Mixer::input_caps() const {
  return CapsPtr(gst_pad_template_get_caps(gst_element_get_pad_template(mixer_.get(), "sink_%u")));
}

Mixer::Result Mixer::mix(const Set& set) {
  // It may hold part of a set, and would wait for the rest.
  if (failed_) return {GST_FLOW_ERROR, {}, {}};
  for (const Member& member : set.members) {
    if (member.buffer && !member.caps) return failure(member.pad + " has no caps");
  }
  const Member& lead = set.lead();
  const std::optional<GstAudioInfo> sound = sound_format(lead.caps.get());
  if ((sound && !follow_sample_rate(sound->rate)) || !match_feeds(set) || interrupted_)
    return failure("it has refused another input");
  begins_ = ends_;

  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if ((sound ? feed_sound(set) : feed_pictures(set)) != GST_FLOW_OK) break;
    // The mixer answers this once it has used the buffers ahead of it, and pushed what they make.
    const QueryPtr query(gst_query_new_drain());
    if (!gst_pad_peer_query(feeds_.at(lead.pad).feeder.pad(), query.get())) break;

    Samples results = catcher_.take();
    if (results.empty() || !results.back().caps) continue;
    auto& [mixed, caps] = results.back();
    mixed.reset(gst_buffer_make_writable(mixed.release()));
    // The caps must not change with the loss of an input.
    const GstCaps* first = caps_of(set.members.front(), set);
    const GValue* rate = gst_structure_get_value(gst_caps_get_structure(first, 0), "framerate");
    return {GST_FLOW_OK, std::move(mixed), with_rate(caps.get(), rate)};
  }
  return failure(
      "it has made nothing of a set. Its inputs' formats may not suit it or the next element");
}

Mixer::Result Mixer::failure(const std::string& cause) {
  if (interrupted_) return {GST_FLOW_FLUSHING, {}, {}};
  failed_ = true;
  GST_ELEMENT_ERROR(owner_, STREAM, FORMAT,
                    ("Cannot mix with %s: %s.", GST_ELEMENT_NAME(mixer_.get()), cause.c_str()),
                    (nullptr));
  return {GST_FLOW_ERROR, {}, {}};
}

// Pads come and go between sets, since the mixer would wait for one that appeared during a set.
bool Mixer::match_feeds(const Set& set) {
  for (auto each = feeds_.begin(); each != feeds_.end();) {
    if (std::ranges::count(set.members, each->first, &Member::pad) > 0) {
      ++each;
      continue;
    }
    release(each->second);
    each = feeds_.erase(each);
  }
  for (const Member& member : set.members) {
    if (feeds_.contains(member.pad)) continue;
    Feed feed = request(member.pad);
    if (!feed.target) return false;
    feeds_.emplace(member.pad, std::move(feed));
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

// Each of its pads holds all to its first rate, even after a stop, so they are made anew.
bool Mixer::follow_sample_rate(int rate) {
  if (sample_rate_.exchange(rate) == rate) return true;
  gst_pad_mark_reconfigure(
      ObjectPtr<GstPad>(gst_element_get_static_pad(mixer_.get(), "src")).get());
  for (auto& [name, feed] : feeds_) {
    release(feed);
    const Feed old = std::exchange(feed, request(name));
    if (!feed.target) {
      feeds_.erase(feeds_.find(name));
      return false;
    }
    copy_settings(old.target.get(), feed.target.get());
  }
  return true;
}

Mixer::Feed Mixer::request(const std::string& name) {
  Feed feed{{}, ObjectPtr<GstPad>(gst_element_request_pad_simple(mixer_.get(), name.c_str()))};
  if (feed.target) feed.feeder.link(feed.target.get());
  return feed;
}

void Mixer::release(const Feed& feed) {
  gst_element_release_request_pad(mixer_.get(), feed.target.get());
}

// The mixer shows its background for a missing member, and never an earlier frame.
GstFlowReturn Mixer::feed_pictures(const Set& set) {
  ends_ = begins_ + GST_SECOND / kMadeUpRate;
  for (const Member& member : set.members) {
    const CapsPtr caps = with_made_up_rate(caps_of(member, set));
    BufferPtr buffer(member.buffer ? gst_buffer_copy(member.buffer.get()) : nullptr);
    if (const GstFlowReturn flow = feed(member, std::move(buffer), caps.get()); flow != GST_FLOW_OK)
      return flow;
  }
  return GST_FLOW_OK;
}

// Silence makes every member as long as the longest, and the mixer's output is set to that length.
GstFlowReturn Mixer::feed_sound(const Set& set) {
  struct Sound {
    GstCaps* caps;
    GstAudioInfo format;
    BufferPtr buffer;
  };
  std::vector<Sound> sounds;
  std::size_t samples = 1;
  for (const Member& member : set.members) {
    // Silence needs no format of its own, and a lost input's last one may be out of date.
    GstCaps* caps = (member.buffer ? member : set.lead()).caps.get();
    const std::optional<GstAudioInfo> format = sound_format(caps);
    if (!format) return GST_FLOW_NOT_NEGOTIATED;
    sounds.push_back(
        {caps, *format,
         BufferPtr(member.buffer ? gst_buffer_copy(member.buffer.get()) : gst_buffer_new())});
    GstBuffer* buffer = sounds.back().buffer.get();
    const std::size_t whole = gst_buffer_get_size(buffer) / format->bpf;
    gst_buffer_set_size(buffer, static_cast<gssize>(whole * format->bpf));
    samples = std::max(samples, whole);
  }
  const int rate = sounds.front().format.rate;
  ends_ = begins_ + gst_util_uint64_scale_int_round(samples, GST_SECOND, rate);
  if (std::exchange(length_, {samples, rate}) != std::pair(samples, rate)) {
    g_object_set(mixer_.get(), "output-buffer-duration-fraction", static_cast<gint>(samples), rate,
                 nullptr);
  }

  for (std::size_t i = 0; i < sounds.size(); ++i) {
    auto& [caps, format, buffer] = sounds[i];
    if (const std::size_t lacking = samples * format.bpf - gst_buffer_get_size(buffer.get());
        lacking > 0) {
      buffer.reset(gst_buffer_append(buffer.release(), silence(format, lacking).release()));
    }
    if (const GstFlowReturn flow = feed(set.members[i], std::move(buffer), caps);
        flow != GST_FLOW_OK)
      return flow;
  }
  return GST_FLOW_OK;
}

GstFlowReturn Mixer::feed(const Member& member, BufferPtr buffer, GstCaps* caps) {
  const Feeder& feeder = feeds_.at(member.pad).feeder;
  if (!feeder.prepare(caps)) return GST_FLOW_NOT_NEGOTIATED;
  GstPad* pad = feeder.pad();
  if (!buffer)
    return gst_pad_push_event(pad, gst_event_new_gap(begins_, ends_ - begins_)) ? GST_FLOW_OK
                                                                                : GST_FLOW_ERROR;

  buffer->pts = begins_;
  buffer->dts = GST_CLOCK_TIME_NONE;
  buffer->duration = ends_ - begins_;
  GST_BUFFER_FLAG_UNSET(buffer.get(), GST_BUFFER_FLAG_DISCONT | GST_BUFFER_FLAG_RESYNC);
  return gst_pad_push(pad, buffer.release());
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/mixer.hpp"

#include <gst/audio/audio.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/runtime/description.hpp"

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

}  // namespace

Mixer::Mixer(GstElement* owner, GstElement* bin, GstPad* output)
    : owner_(owner), bin_(retain(bin)), mixer_(find_mixer(bin)), catcher_([output] {
        return with_made_up_rate(CapsPtr(gst_pad_peer_query_caps(output, nullptr)).get());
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
  const std::scoped_lock lock(mutex_);
  interrupted_ = false;
}

void Mixer::interrupt() {
  std::vector<ObjectPtr<GstPad>> pads;
  {
    const std::scoped_lock lock(mutex_);
    interrupted_ = true;
    for (const Feed& feed : feeds_ | std::views::values) pads.push_back(retain(feed.feeder.pad()));
  }
  for (const auto& pad : pads) gst_pad_push_event(pad.get(), gst_event_new_flush_start());
}

void Mixer::reconfigure() { gst_pad_push_event(catcher_.pad(), gst_event_new_reconfigure()); }

CapsPtr Mixer::input_caps() const {
  return CapsPtr(gst_pad_template_get_caps(gst_element_get_pad_template(mixer_.get(), "sink_%u")));
}

Mixer::Result Mixer::mix(const Set& set) {
  for (const Member& member : set.members) {
    if (member.buffer && !member.caps) return failure(member.pad + " has no caps");
  }
  if (!match_feeds(set)) return failure("it has refused another input");
  const Member& lead = set.lead();
  const bool sound = sound_format(lead.caps.get()).has_value();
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
  std::unique_lock lock(mutex_);
  if (interrupted_) return {GST_FLOW_FLUSHING, {}, {}};
  lock.unlock();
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
    const std::scoped_lock lock(mutex_);
    each = feeds_.erase(each);
  }
  for (const Member& member : set.members) {
    if (feeds_.contains(member.pad)) continue;
    Feed feed{{},
              ObjectPtr<GstPad>(gst_element_request_pad_simple(mixer_.get(), member.pad.c_str()))};
    if (!feed.target) return false;
    feed.feeder.link(feed.target.get());
    const std::scoped_lock lock(mutex_);
    feeds_.emplace(member.pad, std::move(feed));
  }
  const std::scoped_lock lock(mutex_);
  return !interrupted_;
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
    GstCaps* caps = caps_of(member, set);
    const std::optional<GstAudioInfo> format = sound_format(caps);
    if (!format) return GST_FLOW_NOT_NEGOTIATED;
    sounds.push_back(
        {caps, *format,
         BufferPtr(member.buffer ? gst_buffer_copy(member.buffer.get()) : gst_buffer_new())});
    samples = std::max(samples, gst_buffer_get_size(sounds.back().buffer.get()) / format->bpf);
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

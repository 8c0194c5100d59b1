// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/traced_element.hpp"

#include <gst/base/gstaggregator.h>
#include <gst/base/gstbasesink.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/element_class.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/text.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/pool.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit::trace {
namespace {

using TracedElementPtr = std::shared_ptr<TracedElement>;

constexpr std::size_t kLongestName = 200;

// Any other element with a thread is found out once it has sent a buffer.
constexpr std::array<std::string_view, 7> kThreadedTypes{
    "GstQueue",   "GstQueue2",     "GstMultiQueue", "GstJitStage",
    "GstJitFuse", "GstTypeBroker", "GstJitReplicas"};

std::string factory_of(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr ? GST_OBJECT_NAME(factory) : G_OBJECT_TYPE_NAME(element);
}

ObjectPtr<GstElement> parent_of(GstElement* element) {
  return ObjectPtr<GstElement>(GST_ELEMENT(gst_element_get_parent(element)));
}

std::string own_name(GstElement* element) {
  return shortened(StringPtr(gst_element_get_name(element)).get(), kLongestName);
}

// Users know the insides of a decodebin only by the decodebin's name.
std::string enclosing_name(GstElement* element) {
  std::string outer;
  for (auto bin = parent_of(element); bin; bin = parent_of(bin.get())) {
    const GType type = G_OBJECT_TYPE(bin.get());
    if (type != GST_TYPE_BIN && !GST_IS_PIPELINE(bin.get())) outer = own_name(bin.get());
  }
  return outer;
}

// What our elements put around a description that they wrap.
bool is_plumbing(GstElement* element) {
  const std::string name = own_name(element);
  return name == "jit-head" || name == "jit-tail";
}

Lineage::Habit habit_of(GstElement* element) {
  if (has_class(element, {"Muxer", "Demux", "Parser", "Payloader", "Depayloader"}) ||
      factory_of(element) == "output-selector") {
    return Lineage::Habit::kRepacks;
  }
  return has_class(element, {"Encoder", "Decoder"}) ? Lineage::Habit::kReorders
                                                    : Lineage::Habit::kInOrder;
}

Role role_of(GstElement* element) {
  if (count_pads(element, GST_PAD_SINK) == 0) return Role::kSource;
  if (has_any_flag(element, GST_ELEMENT_FLAG_SINK) && !GST_IS_BIN(element)) return Role::kSink;
  const bool threaded = GST_IS_AGGREGATOR(element) ||
                        std::ranges::count(kThreadedTypes, G_OBJECT_TYPE_NAME(element)) > 0;
  return threaded ? Role::kThread : Role::kFilter;
}

TracedElement::Timing timing_of(GstElement* element) {
  // A sound card takes samples at its own pace.
  const GType audio_sink = g_type_from_name("GstAudioBaseSink");
  if (audio_sink != 0 && g_type_is_a(G_OBJECT_TYPE(element), audio_sink))
    return TracedElement::Timing::kProcessor;
  if (GST_IS_BASE_SINK(element)) return TracedElement::Timing::kSink;
  // One input waits for another, or the element for the clock as clocksync does.
  const bool waits = count_pads(element, GST_PAD_SINK) > 1 ||
                     property_or<gboolean>(element, "sync", G_TYPE_BOOLEAN, FALSE);
  return waits ? TracedElement::Timing::kProcessor : TracedElement::Timing::kWork;
}

// Only our own elements' `pool` is the name of one. They are members while buffers flow, so the
// membership here changes nothing.
void note_pool(GstElement* element, Node& node) {
  if (!node.factory.starts_with("jit") && !node.factory.starts_with("broker") &&
      node.factory != "typebroker")
    return;
  const StringPtr name(property_or<gchar*>(element, "pool", G_TYPE_STRING, nullptr));
  if (!name) return;
  node.pool = name.get();
  node.workers = Pool::Membership(node.pool, 0).pool()->workers();
}

void release_element(gpointer data) {
  const std::unique_ptr<TracedElementPtr> traced(static_cast<TracedElementPtr*>(data));
  const std::scoped_lock lock(Session::get().mutex);
  (*traced)->recording->retire((*traced)->node);
}

TracedElementPtr* stored_element(GstElement* element) {
  return static_cast<TracedElementPtr*>(
      g_object_get_qdata(G_OBJECT(element), Session::get().element_key));
}

TracedElementPtr traced_element_of(GstElement* element) {
  if (const TracedElementPtr* known = stored_element(element)) return *known;
  const ObjectPtr<GstElement> top = top_level(element);
  if (!GST_IS_PIPELINE(top.get())) return nullptr;

  // The stage inside a jitsrc or a jitfilter is what users mean by that element.
  const ObjectPtr<GstElement> named =
      own_name(element) == "jit-stage" ? parent_of(element) : retain(element);
  const Role role = role_of(element);
  const bool live = role == Role::kSource &&
                    g_object_get_qdata(G_OBJECT(element), Session::get().live_key) != nullptr;
  Node node{own_name(named.get()), factory_of(named.get()), role, live};
  node.within = enclosing_name(named.get());
  if (!node.within.empty()) node.name.insert(0, node.within + "/");
  note_pool(named.get(), node);
  const TracedElement::Timing timing = timing_of(element);
  const Lineage::Habit habit = habit_of(element);

  Session& session = Session::get();
  const std::scoped_lock lock(session.mutex);
  if (const TracedElementPtr* known = stored_element(element))
    return *known;  // Another pad was first.
  const std::optional<NodeId> id = session.recording->add(node);
  if (!id) return nullptr;
  auto traced = std::make_shared<TracedElement>(TracedElement{
      session.recording, *id, timing, live, node.factory == "valve", role, Lineage(habit)});
  g_object_set_qdata_full(G_OBJECT(element), Session::get().element_key,
                          new TracedElementPtr(traced), release_element);
  return traced;
}

TracedElementPtr host_of(GstPad* loose) {
  const ObjectPtr<GstPad> peer(GST_PAD_IS_SRC(loose) ? gst_pad_get_peer(loose) : nullptr);
  const ObjectPtr<GstElement> fed(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
  for (auto bin = fed ? parent_of(fed.get()) : nullptr; bin; bin = parent_of(bin.get())) {
    if (const TracedElementPtr* host = stored_element(bin.get())) return *host;
  }
  return nullptr;
}

void release_pad(gpointer data) {
  const std::unique_ptr<TracedPad> traced(static_cast<TracedPad*>(data));
  const std::scoped_lock lock(Session::get().mutex);
  if (traced->element) traced->element->lineage.forget(traced.get());
}

void read_caps(TracedPad& output, GstPad* pad) {
  CapsPtr caps(gst_pad_get_current_caps(pad));
  if (caps == output.caps) return;
  output.caps = std::move(caps);
  const StringPtr text(output.caps ? gst_caps_to_string(output.caps.get()) : g_strdup(""));
  output.caps_text = shortened(text.get(), kLongestText);
  const std::string_view media = output.caps_text;
  output.pictures = media.starts_with("video/") || media.starts_with("image/");
  output.linked_to.reset();
}

// A live source stamps a frame with the running time of its capture, before the driver's queue.
Time capture_time(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now) {
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(pad));
  const std::optional<Duration> stamp = stamp_of(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  const std::optional<Duration> age = source ? time_since(source.get(), stamp) : std::nullopt;
  return stamp && age ? now - output.capture_age.correct(*stamp, *age, false) : now;
}

// A camera numbers its frames, so a gap is what its driver has lost.
std::uint64_t frames_lost(TracedPad& output, const GstBuffer* buffer) {
  const bool numbered = output.pictures && GST_BUFFER_OFFSET_IS_VALID(buffer) &&
                        buffer->offset_end == buffer->offset + 1;
  const std::optional<guint64> expected = std::exchange(
      output.next_offset, numbered ? std::optional(buffer->offset_end) : std::nullopt);
  return numbered && expected && buffer->offset > *expected ? buffer->offset - *expected : 0;
}

}  // namespace

Session& Session::get() {
  // Never destroyed, since streaming threads may outlast main().
  static auto* const session = new Session;
  return *session;
}

GQuark Session::unique_name(const char* stem) const {
  return g_quark_from_string((stem + std::to_string(reinterpret_cast<guintptr>(this))).c_str());
}

TracedPad* known_pad(GstPad* pad) {
  return static_cast<TracedPad*>(g_object_get_qdata(G_OBJECT(pad), Session::get().pad_key));
}

TracedPad& traced_pad_of(GstPad* pad) {
  if (TracedPad* known = known_pad(pad)) return *known;
  auto traced = std::make_unique<TracedPad>();
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
  traced->relay = GST_IS_PROXY_PAD(pad) || (element && is_plumbing(element.get()));
  if (!traced->relay) {
    traced->loose = !element;
    traced->element = element ? traced_element_of(element.get()) : host_of(pad);
  }
  if (g_object_replace_qdata(G_OBJECT(pad), Session::get().pad_key, nullptr, traced.get(),
                             release_pad, nullptr)) {
    return *traced.release();
  }
  return *known_pad(pad);
}

TracedElement* known_element(GstElement* element) {
  const TracedElementPtr* stored = stored_element(element);
  return stored != nullptr ? stored->get() : nullptr;
}

void mark_live(GstElement* element, bool live) {
  g_object_set_qdata(G_OBJECT(element), Session::get().live_key, live ? element : nullptr);
}

// Behind a muxer or a socket the segment is in bytes, and timestamps are running times already.
std::optional<Duration> stamp_of(GstPad* pad, GstClockTime timestamp) {
  const std::optional<Duration> stamp = running_time(pad, timestamp);
  return stamp ? stamp : to_duration(timestamp);
}

BufferFacts inspect(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now) {
  read_caps(output, pad);
  BufferFacts facts{{buffer, stamp_of(pad, GST_BUFFER_PTS(buffer)), output.pictures}, now};
  if (output.element->live) {
    facts.capture = capture_time(output, pad, buffer, now);
    facts.lost = frames_lost(output, buffer);
  }
  if (const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer)) {
    if (const auto time = to_duration(meta->capture_time)) facts.by_meta = Time(*time);
  }
  return facts;
}

std::optional<Time> due_time(GstPad* output, std::optional<Duration> stamp, Time now) {
  const ObjectPtr<GstPad> input(stamp ? gst_pad_get_peer(output) : nullptr);
  const ObjectPtr<GstElement> element(input ? gst_pad_get_parent_element(input.get()) : nullptr);
  if (!element || !GST_IS_BASE_SINK(element.get())) return std::nullopt;
  GstBaseSink* sink = GST_BASE_SINK_CAST(element.get());
  const std::optional<Duration> past =
      gst_base_sink_get_sync(sink) ? time_since(element.get(), stamp) : std::nullopt;
  if (!past) return std::nullopt;
  return now - *past + to_duration(gst_base_sink_get_latency(sink)).value_or(0ns) +
         Duration(gst_base_sink_get_ts_offset(sink)) -
         to_duration(gst_base_sink_get_render_delay(sink)).value_or(0ns);
}

}  // namespace jit::trace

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

bool is_ours(const std::string& factory) {
  return factory.starts_with("jit") || factory.starts_with("broker") || factory == "typebroker";
}

// Inside rtspsrc, packets over TCP have no timestamps yet, and sinks send RTCP and punch holes in
// firewalls. What leaves it has the time of capture, on whichever transport.
bool is_network_bin(GstElement* element) {
  return GST_IS_BIN(element) && has_class(element, {"Source"}) && has_class(element, {"Network"}) &&
         !is_ours(factory_of(element));
}

bool is_in_network_bin(GstElement* element) {
  for (auto bin = parent_of(element); bin; bin = parent_of(bin.get())) {
    if (is_network_bin(bin.get())) return true;
  }
  return false;
}

bool is_rtcp(const CapsPtr& caps) {
  if (!caps || gst_caps_get_size(caps.get()) == 0) return false;
  const GstStructure* first = gst_caps_get_structure(caps.get(), 0);
  return gst_structure_has_name(first, "application/x-rtcp") ||
         gst_structure_has_name(first, "application/x-srtcp");
}

// A udpsrc for RTCP often has no caps.
bool sends_rtcp(GstPad* pad) {
  if (!GST_PAD_IS_SRC(pad)) return false;
  if (const CapsPtr caps{gst_pad_get_current_caps(pad)}) return is_rtcp(caps);
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  return peer && is_rtcp(CapsPtr(gst_pad_get_pad_template_caps(peer.get())));
}

Lineage::Habit habit_of(GstElement* element) {
  if (has_class(element, {"Muxer", "Payloader"})) return Lineage::Habit::kPacks;
  if (has_class(element, {"Demux", "Parser", "Depayloader"}) ||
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
  if (!is_ours(node.factory)) return;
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
  if (!GST_IS_PIPELINE(top.get()) || is_in_network_bin(element)) return nullptr;

  // The stage inside a jitsrc or a jitfilter is what users mean by that element.
  const ObjectPtr<GstElement> named =
      own_name(element) == "jit-stage" ? parent_of(element) : retain(element);
  const Role role = role_of(element);
  // Any other bin is live because of what is in it.
  const bool live = (role == Role::kSource || !GST_IS_BIN(element)) &&
                    g_object_get_qdata(G_OBJECT(element), Session::get().live_key) != nullptr;
  Node node{own_name(named.get()), factory_of(named.get()), role, live && role == Role::kSource};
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
  if (!fed || is_in_network_bin(fed.get())) return nullptr;
  for (auto bin = parent_of(fed.get()); bin; bin = parent_of(bin.get())) {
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
  output.rtp_clock_rate = 0;
  if (media.starts_with("application/x-rtp,"))
    gst_structure_get_int(gst_caps_get_structure(output.caps.get(), 0), "clock-rate",
                          &output.rtp_clock_rate);
  output.linked_to.reset();
}

// The fixed header of RFC 3550.
std::optional<RtpTiming::Packet> rtp_packet(const TracedPad& output, GstBuffer* buffer) {
  struct {
    guint8 flags, type;
    guint16 number;
    guint32 timestamp, ssrc;
  } header{};
  if (output.rtp_clock_rate <= 0 ||
      gst_buffer_extract(buffer, 0, &header, sizeof header) != sizeof header)
    return std::nullopt;
  // RFC 5761: RTCP that shares the port.
  constexpr guint8 kFirstRtcp = 192;
  constexpr guint8 kLastRtcp = 223;
  if (header.type >= kFirstRtcp && header.type <= kLastRtcp) return std::nullopt;
  return RtpTiming::Packet{header.ssrc, GUINT32_FROM_BE(header.timestamp), output.rtp_clock_rate};
}

// A live source stamps a frame with the running time of its capture, before the driver's queue.
// Behind clocksync a file stands for a camera, which captures each frame when it is due.
void time_capture(TracedPad& output, GstPad* pad, GstBuffer* buffer, BufferFacts& facts) {
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(pad));
  std::optional<Duration> stamp = stamp_of(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  if (stamp && source && output.element->timing == TracedElement::Timing::kProcessor)
    *stamp += Duration(property_or<gint64>(source.get(), "ts-offset", G_TYPE_INT64, 0));
  const std::optional<Duration> age = source ? time_since(source.get(), stamp) : std::nullopt;
  if (!stamp || !age) return;
  const Duration stamped_age = output.capture_age.correct(*stamp, *age, false);
  if (const auto packet = rtp_packet(output, buffer)) {
    facts.piece = output.rtp_timing.repeats(*packet);
    const Duration arrival = *stamp + *age - stamped_age;
    facts.hidden_lag = arrival - output.rtp_timing.capture(*packet, arrival);
  }
  facts.capture -= stamped_age + facts.hidden_lag;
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
  traced->relay = GST_IS_PROXY_PAD(pad) ? !element || !is_network_bin(element.get())
                                        : element && is_plumbing(element.get());
  traced->rtcp = sends_rtcp(pad);
  if (!traced->relay && !traced->rtcp) {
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
    time_capture(output, pad, buffer, facts);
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

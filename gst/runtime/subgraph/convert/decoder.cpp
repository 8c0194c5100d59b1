// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/decoder.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit {
namespace {

// Far more than the 16 pictures and 16 threads for which a decoder may hold a frame.
constexpr std::size_t kRememberedCalls = 256;

using Factories = std::vector<ObjectPtr<GstElementFactory>>;

// From the highest rank down, as decodebin tries them.
Factories factories_for(GstElementFactoryListType kind, const GstCaps* caps) {
  GList* all = gst_element_factory_list_get_elements(kind, GST_RANK_MARGINAL);
  GList* fitting = g_list_sort(gst_element_factory_list_filter(all, caps, GST_PAD_SINK, FALSE),
                               gst_plugin_feature_rank_compare_func);
  gst_plugin_feature_list_free(all);
  Factories factories;
  for (; fitting != nullptr; fitting = g_list_delete_link(fitting, fitting))
    factories.emplace_back(GST_ELEMENT_FACTORY(fitting->data));
  return factories;
}

// A parser comes first unless the caps state all that the decoder asks about their packing.
std::string description_for(GstElementFactory* decoder, const GstCaps* caps) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  const bool fits = gst_element_factory_can_sink_any_caps(decoder, caps) &&
                    gst_structure_has_field(fields, "stream-format") &&
                    g_strcmp0(gst_structure_get_string(fields, "alignment"), "au") == 0;
  const Factories parsers =
      fits ? Factories() : factories_for(GST_ELEMENT_FACTORY_TYPE_PARSER, caps);
  const std::string name = GST_OBJECT_NAME(decoder);
  return parsers.empty() ? name : GST_OBJECT_NAME(parsers.front().get()) + (" ! " + name);
}

}  // namespace

void Decoder::start(GstCaps* caps) {
  const CapsPtr raw(gst_caps_new_empty_simple("video/x-raw"));
  Factories decoders = factories_for(GST_ELEMENT_FACTORY_TYPE_DECODER, without_packing(caps).get());
  std::erase_if(decoders, [&](const auto& each) {
    return failures_.contains(GST_OBJECT_NAME(each.get())) ||
           !gst_element_factory_can_src_any_caps(each.get(), raw.get());
  });
  for (const auto& decoder : decoders) {
    name_ = GST_OBJECT_NAME(decoder.get());
    is_last_ = decoder == decoders.back();
    has_worked_ = false;
    Description description("decoder", Description::Role::kFilter);
    description.set(description_for(decoder.get(), caps).c_str());
    std::string cause;
    if (const ObjectPtr<GstElement> bin = description.build()) {
      subgraph_ = std::make_unique<Subgraph>(
          owner_, bin.get(),
          Subgraph::Peers{
              .wanted_caps = [] { return CapsPtr(gst_caps_from_string("video/x-raw")); },
              .live = live_});
      if (subgraph_->play_alone() && announce(caps)) {
        GST_CAT_INFO_OBJECT(broker_log(), owner_, "decoding with %s", description.text().get());
        return;
      }
      cause = std::exchange(subgraph_, nullptr)->take_error();
    }
    cause += description.cause();
    failures_[name_] = cause.empty() ? "It does not take the stream." : cause;
  }
  const std::string media = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  if (failures_.empty()) throw CannotConvert("no decoder for this " + media + " is installed");
  std::string causes;
  for (const auto& [name, cause] : failures_)
    causes.append(" ").append(name).append(": ").append(cause);
  throw CannotConvert("no decoder can decode this " + media + "." + causes);
}

// False if the element refuses the caps.
bool Decoder::announce(GstCaps* caps) {
  GstPad* feeder = subgraph_->feeder();
  const auto has = [feeder](GstEventType type) {
    return EventPtr(gst_pad_get_sticky_event(feeder, type, 0)) != nullptr;
  };
  if (!has(GST_EVENT_STREAM_START)) gst_pad_push_event(feeder, gst_event_new_stream_start("jit"));
  if (!are_equal(caps, CapsPtr(gst_pad_get_current_caps(feeder)).get())) {
    if (!gst_pad_peer_query_accept_caps(feeder, caps)) return false;
    gst_pad_push_event(feeder, gst_event_new_caps(caps));
  }
  if (!has(GST_EVENT_SEGMENT)) gst_pad_push_event(feeder, gst_event_new_segment(&segment_));
  return true;
}

Decoder::Pictures Decoder::decode(Sample frame, std::uint64_t number) {
  Pictures pictures;
  if (subgraph_ && !announce(frame.caps.get())) {
    // New caps come with a keyframe, so another element can take over here.
    pictures = drain();
    subgraph_.reset();
    numbers_.clear();
  }
  if (!subgraph_) start(frame.caps.get());
  Subgraph::Result result = subgraph_->call(Sample{std::move(frame.buffer), nullptr});
  if (result.flow == GST_FLOW_OK) {
    numbers_[result.call] = number;
    if (numbers_.size() > kRememberedCalls) numbers_.erase(numbers_.begin());
    std::ranges::move(pictures_of(std::move(result)), std::back_inserter(pictures));
    return pictures;
  }
  std::string cause = std::exchange(subgraph_, nullptr)->take_error();
  if (cause.empty()) cause = gst_flow_get_name(result.flow);
  numbers_.clear();
  if (result.flow != GST_FLOW_NOT_NEGOTIATED && (has_worked_ || is_last_))
    throw BadFrame(name_ + ": " + cause);
  failures_[name_] = cause;
  throw TryNext(name_ + ": " + cause);
}

Decoder::Pictures Decoder::drain() {
  if (!subgraph_) return {};
  Pictures pictures = pictures_of(subgraph_->call(EventPtr(gst_event_new_eos())));
  subgraph_->flush();
  subgraph_->take_error();  // Decoders complain of a stream that has ended before any picture.
  return pictures;
}

Decoder::Pictures Decoder::pictures_of(Subgraph::Result result) {
  Pictures pictures;
  for (Subgraph::Output& output : result.outputs) {
    if (!output.sample.buffer || numbers_.empty()) continue;
    has_worked_ = true;
    output.sample.buffer = pool_.lend(std::move(output.sample.buffer), subgraph_->collector());
    const auto known = numbers_.find(output.call);
    pictures.push_back({std::move(output.sample),
                        known != numbers_.end() ? known->second : numbers_.rbegin()->second});
  }
  return pictures;
}

}  // namespace jit

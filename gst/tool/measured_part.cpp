// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/measured_part.hpp"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "gst/base/element_class.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/tool/launch.hpp"

namespace jit::tool {
namespace {

bool unpacks(GstElement* element) {
  return has_class(element, {"Demux", "Depayloader", "Parser", "Decoder"}) ||
         is_a(element, "imagefreeze");
}

bool only_holds(GstElement* element) {
  if (is_a(element, "jitfilter"))
    return !StringPtr(property_or<gchar*>(element, "element", G_TYPE_STRING, nullptr));
  return std::ranges::any_of(std::initializer_list{"jitsrc", "queue", "queue2", "capsfilter"},
                             [element](const char* name) { return is_a(element, name); });
}

// Null for a sink, a fork or a join.
ObjectPtr<GstPad> only_output(GstElement* element) {
  auto outputs = collect<GstPad>(gst_element_iterate_src_pads(element));
  if (outputs.size() != 1 || element->numsinkpads != 1) return nullptr;
  // Another input may be linked later.
  if (gst_element_get_pad_template(element, "sink_%u") != nullptr &&
      gst_element_get_pad_template(element, "src_%u") == nullptr) {
    return nullptr;
  }
  return is_a(element, "typebroker") ? nullptr : std::move(outputs.front());
}

}  // namespace

Supply trace_supply(GstPad* output, bool packed) {
  std::vector<ObjectPtr<GstElement>> passed;
  std::size_t supplying = 0;
  ObjectPtr<GstPad> input_point = input_behind(output);
  if (!input_point) {
    throw std::runtime_error(std::string(GST_OBJECT_NAME(GST_OBJECT_PARENT(output))) +
                             " is linked to nothing.");
  }
  for (ObjectPtr<GstPad> input = retain(input_point.get()); input;) {
    GstElement* element = GST_PAD_PARENT(input.get());
    if (is_a(element, "jitsrc")) return {std::move(passed), std::move(input)};
    // What is unpacked after this, the pipeline has packed itself.
    packed = packed && !has_class(element, {"Encoder", "Muxer", "Payloader"});
    const bool follows_supply = supplying == passed.size();
    passed.push_back(retain(element));
    if (packed && element->numsrcpads == 0 && has_late_pads(element))
      return {std::move(passed), nullptr};

    const ObjectPtr<GstPad> next = only_output(element);
    input = next ? input_behind(next.get()) : nullptr;
    if (input &&
        ((packed && unpacks(element)) || (follows_supply && is_a(element, "capsfilter")))) {
      supplying = passed.size();
      input_point = retain(input.get());
    }
  }
  passed.resize(supplying);
  return {std::move(passed), std::move(input_point)};
}

bool gives_packed_stream(GstElement* source) { return !has_class(source, {"Video", "Audio"}); }

ObjectPtr<GstPad> end_of_waiting(GstPad* output) {
  const ObjectPtr<GstPad> input = input_behind(output);
  GstElement* element = input ? GST_PAD_PARENT(input.get()) : nullptr;
  const ObjectPtr<GstPad> next =
      element != nullptr && only_holds(element) ? only_output(element) : nullptr;
  return next ? end_of_waiting(next.get()) : retain(output);
}

std::vector<ObjectPtr<GstPad>> end_points(GstElement* sink) {
  auto inputs = collect<GstPad>(gst_element_iterate_sink_pads(sink));
  const ObjectPtr<GstPad> peer(inputs.size() == 1 ? gst_pad_get_peer(inputs[0].get()) : nullptr);
  const ObjectPtr<GstElement> feeder(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
  if (!feeder || feeder->numsinkpads == 0 || !has_class(feeder.get(), {"Muxer"})) return inputs;
  return collect<GstPad>(gst_element_iterate_sink_pads(feeder.get()));
}

}  // namespace jit::tool

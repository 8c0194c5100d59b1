// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/source_facts.hpp"

#include <gst/base/gstbasesrc.h>

#include <algorithm>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/runtime/graph/stock_elements.hpp"

namespace jit {
namespace {

std::vector<ObjectPtr<GstElement>> elements_in(GstElement* bin) {
  return collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin)));
}

// A source with no address is mistyped, not away.
bool lacks_address(GstElement* element) {
  return GST_IS_URI_HANDLER(element) &&
         !StringPtr(gst_uri_handler_get_uri(GST_URI_HANDLER(element)));
}

// The source that a uridecodebin or the like is going to make.
ObjectPtr<GstElement> source_to_come(GstElement* element) {
  if (!GST_IS_BIN(element) || GST_IS_URI_HANDLER(element)) return nullptr;
  const StringPtr uri(property_or<gchar*>(element, "uri", G_TYPE_STRING, nullptr));
  if (!uri || !gst_uri_is_valid(uri.get())) return nullptr;
  return adopt(gst_element_make_from_uri(GST_URI_SRC, uri.get(), nullptr, nullptr));
}

bool has_duration(GstPad* pad, GstFormat format) {
  gint64 duration = 0;
  return gst_pad_query_duration(pad, format, &duration) && duration > 0;
}

gint flow_in(const GstStructure* details) {
  gint flow = GST_FLOW_OK;
  if (details != nullptr) gst_structure_get_int(details, "flow-return", &flow);
  return flow;
}

SourceFailure::Kind kind_of(const GError* error, const GstStructure* details, bool network) {
  using enum SourceFailure::Kind;
  const gint flow = flow_in(details);
  guint status = 0;
  if (details != nullptr) gst_structure_get_uint(details, "rtsp-status-code", &status);
  constexpr guint kForbidden = 403;
  const auto is = [error](GQuark domain, int code) { return g_error_matches(error, domain, code); };
  if (network &&
      (status == kForbidden || is(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED)))
    return kLoginRefused;
  if (is(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND) && details != nullptr &&
      gst_structure_has_field(details, "http-status-code"))
    return kNotFound;
  const bool misfit = flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED ||
                      is(GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
                      is(GST_CORE_ERROR, GST_CORE_ERROR_NEGOTIATION) ||
                      is(GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND);
  return misfit ? kMisfit : kOther;
}

}  // namespace

SourceFacts facts_of(GstElement* bin) {
  std::vector<ObjectPtr<GstElement>> elements = elements_in(bin);
  for (std::size_t i = 0, written = elements.size(); i < written; ++i) {
    if (auto source = source_to_come(elements[i].get())) elements.push_back(std::move(source));
  }
  SourceFacts facts;
  bool multipart = false;
  for (const ObjectPtr<GstElement>& each : elements) {
    GstElement* element = each.get();
    multipart |= is(Trait::kMultipartDemuxer, element);
    facts.fed |= is(Trait::kFedByApplication, element);
    facts.counted |= has_buffer_limit(element);
    facts.buffering = std::max(facts.buffering, jitter_buffer_of(element));
    if (lacks_address(element)) continue;
    facts.live |= is(Trait::kLiveSource, element);
    facts.network |= is(Trait::kNetworkSource, element);
  }
  facts.live = (facts.live || (facts.network && multipart)) && !facts.fed;
  return facts;
}

bool has_length(GstElement* bin, GstPad* output) {
  return has_duration(output, GST_FORMAT_TIME) ||
         std::ranges::any_of(elements_in(bin), [](const auto& each) {
           return GST_IS_BASE_SRC(each.get()) &&
                  has_duration(GST_BASE_SRC_PAD(each.get()), GST_FORMAT_BYTES);
         });
}

SourceFailure failure_in(GstMessage* message, const SourceFacts& facts) {
  GError* error = nullptr;
  gchar* detail = nullptr;
  const GstStructure* details = nullptr;
  if (message->type == GST_MESSAGE_ERROR) {
    gst_message_parse_error(message, &error, &detail);
    gst_message_parse_error_details(message, &details);
  } else {
    gst_message_parse_warning(message, &error, &detail);
  }
  const ErrorPtr owned_error(error);
  const StringPtr owned_detail(detail);
  SourceFailure failure{error->message, kind_of(error, details, facts.network),
                        detail != nullptr ? detail : ""};
  // With libsoup 3, this is all that souphttpsrc says of a connection that fails.
  if (flow_in(details) == GST_FLOW_ERROR && GST_IS_BASE_SRC(message->src) &&
      is(Trait::kNetworkSource, GST_ELEMENT(message->src))) {
    failure.cause = "Its server cannot be reached, or has broken the connection.";
    return failure;
  }
  if (!failure.cause.ends_with('.')) failure.cause += '.';
  // The first line of the detail is a place in the code. rtspsrc says what has happened only after.
  if (const std::size_t line = failure.detail.find('\n'); line != std::string::npos)
    failure.cause += " " + failure.detail.substr(line + 1);
  if (failure.kind == SourceFailure::Kind::kLoginRefused)
    failure.cause = "The login was refused. Check the user name and the password. " + failure.cause;
  return failure;
}

bool is_warning_of_reading(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_WARNING) return false;
  GError* error = nullptr;
  gst_message_parse_warning(message, &error, nullptr);
  return g_error_matches(ErrorPtr(error).get(), GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_READ) !=
         FALSE;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link_settings.hpp"

#include <array>

#include "gst/base/log.hpp"
#include "gst/names/address.hpp"
#include "gst/runtime/graph/description.hpp"

namespace jit::net {
namespace {

constexpr int kMaxPeerWarnings = 10;
constexpr std::chrono::seconds kPeerWarningInterval{60};

gboolean set_uri(GstURIHandler* handler, const gchar* uri, GError** error) try {
  Address::parse(uri);
  if (!can_rebuild(GST_ELEMENT(handler), "uri")) {
    g_set_error_literal(error, GST_URI_ERROR, GST_URI_ERROR_BAD_STATE,
                        "The URI cannot change while the element runs.");
    return FALSE;
  }
  g_object_set(handler, "uri", uri, nullptr);
  return TRUE;
} catch (const std::exception& fault) {
  g_set_error_literal(error, GST_URI_ERROR, GST_URI_ERROR_BAD_URI, fault.what());
  return FALSE;
}

template <GstURIType kDirection>
void init_uri_handler(gpointer table, gpointer /*data*/) {
  auto* handler = static_cast<GstURIHandlerInterface*>(table);
  handler->get_type = [](GType) { return kDirection; };
  handler->get_protocols = [](GType) -> const gchar* const* {
    static constexpr std::array<const gchar*, 2> kProtocols{"jit", nullptr};
    return kProtocols.data();
  };
  handler->get_uri = [](GstURIHandler* element) {
    return property_or<gchar*>(element, "uri", G_TYPE_STRING, nullptr);
  };
  handler->set_uri = set_uri;
}

void post(GstElement* owner, GstStructure* fields) {
  gst_element_post_message(owner, gst_message_new_element(GST_OBJECT(owner), fields));
}

}  // namespace

std::vector<Property<LinkSettings>> LinkSettings::properties() {
  const auto text = [](const char* name, const char* nick, const char* blurb,
                       std::string LinkPlace::* field) -> Property<LinkSettings> {
    return {g_param_spec_string(name, nick, blurb, nullptr, kMutableReady),
            [field](LinkSettings& settings, GValue* value) {
              const std::scoped_lock lock(settings.mutex_);
              const std::string& known = settings.place_.*field;
              g_value_set_string(value, known.empty() ? nullptr : known.c_str());
            },
            [field, name](LinkSettings& settings, const GValue* value) {
              if (!can_rebuild(settings.owner_, name)) return;
              const std::scoped_lock lock(settings.mutex_);
              const gchar* given = g_value_get_string(value);
              settings.place_.*field = given != nullptr ? given : "";
            }};
  };
  return {text("uri", "URI", "jit:///NAME in the directory, or jit://HOST:PORT/NAME directly",
               &LinkPlace::uri),
          text("directory", "Directory",
               "Where names are kept: a folder, or nats://HOST:PORT for a fleet (default: "
               "$GST_JIT_DIRECTORY, or the user's own folder)",
               &LinkPlace::directory),
          text("group", "Group", "Share local streams and loopback ports within this Unix group",
               &LinkPlace::group),
          text("key-file", "Key file", "This end's secret key, from gst-jit-1.0 keygen",
               &LinkPlace::key_file),
          text("trusted-keys", "Trusted keys",
               "A file of the public keys that the other end may have", &LinkPlace::trusted_keys)};
}

void LinkSettings::add_uri_handler(GType type, GstURIType direction) {
  const GInterfaceInfo info{
      direction == GST_URI_SRC ? init_uri_handler<GST_URI_SRC> : init_uri_handler<GST_URI_SINK>,
      nullptr, nullptr};
  g_type_add_interface_static(type, GST_TYPE_URI_HANDLER, &info);
}

LinkPlace LinkSettings::place() const {
  const std::scoped_lock lock(mutex_);
  if (place_.uri.empty()) throw NetError("Set uri to jit:///NAME or jit://HOST:PORT/NAME.");
  if (place_.key_file.empty() != place_.trusted_keys.empty())
    throw NetError("Set both key-file and trusted-keys, or neither.");
  return place_;
}

bool WarningLimit::allows() {
  const std::scoped_lock lock(mutex_);
  if (const auto time = std::chrono::steady_clock::now(); time - since_ > kPeerWarningInterval) {
    since_ = time;
    count_ = 0;
  }
  if (count_ == kMaxPeerWarnings) return false;
  ++count_;
  return true;
}

void post_connected(GstElement* owner, const std::string& peer) {
  GST_CAT_INFO_OBJECT(link_log(), owner, "connected to %s", peer.c_str());
  post(owner,
       gst_structure_new("jit-peer-connected", "peer", G_TYPE_STRING, peer.c_str(), nullptr));
}

void post_lost(GstElement* owner, const std::string& peer, const std::string& reason) {
  GST_CAT_INFO_OBJECT(link_log(), owner, "lost %s. %s", peer.c_str(), reason.c_str());
  post(owner, gst_structure_new("jit-peer-lost", "peer", G_TYPE_STRING, peer.c_str(), "reason",
                                G_TYPE_STRING, reason.c_str(), nullptr));
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

// jitsrc: a gate after a source, and the first stage of its domain.

#include "gst/runtime/graph/secrets.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/source/gate_properties.hpp"
#include "gst/runtime/source/owned_source.hpp"
#include "gst/runtime/subgraph/stage_bin.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

GST_DEBUG_CATEGORY_STATIC(jitsrc_debug);

// A bin that merely exposes the unused pad, as gst_parse_bin_from_description() does, is no input.
bool has_upstream(GstElement* element) {
  const ObjectPtr<GstPad> sink(gst_element_get_static_pad(element, "sink"));
  ObjectPtr<GstPad> peer(gst_pad_get_peer(sink.get()));
  while (peer && GST_IS_PROXY_PAD(peer.get()) && !GST_IS_GHOST_PAD(peer.get())) {
    const ObjectPtr<GstPad> ghost(GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer.get()))));
    peer.reset(ghost ? gst_pad_get_peer(ghost.get()) : nullptr);
  }
  return peer != nullptr;
}

class JitSrc : public StageBin {
 public:
  static constexpr const char* kTypeName = "GstJitSrc";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Just-in-time gate", "Generic",
        "Admits a source's frames just in time for the slowest stage behind it",
        "The gst-jit contributors");
    add_any_pad_templates(klass);
  }

  static std::vector<Property<JitSrc>> properties() {
    std::vector<Property<JitSrc>> table{
        {g_param_spec_string(
             "source", "Source",
             "A launch description of the source, in place of the sink pad. A live "
             "one is tried again for as long as it is lost. A second open end, with "
             "audio, comes out of a src pad named audio",
             nullptr, kMutableReady),
         [](JitSrc& src, GValue* value) {
           g_value_take_string(value, src.source_.description().release());
         },
         [](JitSrc& src, const GValue* value) { src.set_source(g_value_get_string(value)); }},
        {g_param_spec_uint64("timeout", "Timeout",
                             "The silence, in ns, after which a live `source` is lost (0 = by its "
                             "own rhythm, -1 = never)",
                             0, G_MAXUINT64, 0, kMutablePlaying),
         [](JitSrc& src, GValue* value) { g_value_set_uint64(value, src.source_.timeout()); },
         [](JitSrc& src, const GValue* value) {
           src.source_.set_timeout(g_value_get_uint64(value));
         }}};
    append(table, source_gate_properties(), [](JitSrc& src) -> Gate& { return src.gate_; });
    append(table, PoolChoice::properties(), [](JitSrc& src) -> PoolChoice& { return src.pool(); });
    append(table, Stats::properties(), [](JitSrc& src) -> Stats& { return src.parts().stats(); });
    return table;
  }

  explicit JitSrc(GstElement* self)
      : StageBin(self),
        gate_(parts().set_head<Gate>(GST_OBJECT(self),
                                     std::make_shared<SourceControl>(self, parts().input()),
                                     [this](const std::string& what) { warn(what); })),
        source_(self, parts().input(),
                {[this](GstElement* source) { set_feeder(source); },
                 [this] {
                   return OwnedSource::Downstream{gate_.settings().live, gate_.live(),
                                                  parts().stage().flow()};
                 }}) {
    parts().stats().add_fields([this](GstStructure* fields) { source_.describe(fields); });
    // Being a source follows the property, not the comings and goings of a restart.
    gst_bin_set_suppressed_flags(GST_BIN(self), GST_ELEMENT_FLAG_SOURCE);
  }

  bool before_state_change(GstStateChange transition) {
    return (!is_starting(transition) || (source_.check() && has_one_input())) &&
           pool().follow(transition);
  }
  std::optional<bool> send_event(EventPtr& event) { return source_.send_event(event); }

 private:
  // A bus handler must not hold up the camera.
  void warn(const std::string& what) const {
    call_later(self(), [element = self(), what] {
      GST_ELEMENT_WARNING(
          element, STREAM, FAILED,
          ("The pipeline behind %s %s.", stage_name_of(element).c_str(), what.c_str()), (nullptr));
    });
  }

  void set_source(const char* description) {
    if (!can_rebuild(self(), "source")) return;
    GST_CAT_DEBUG_OBJECT(jitsrc_debug, self(), "source is %s",
                         without_secrets(GST_STR_NULL(description)).c_str());
    source_.set(description);
    const bool is_source = source_.description() != nullptr;
    GST_OBJECT_LOCK(self());
    is_source ? GST_OBJECT_FLAG_SET(self(), GST_ELEMENT_FLAG_SOURCE)
              : GST_OBJECT_FLAG_UNSET(self(), GST_ELEMENT_FLAG_SOURCE);
    GST_OBJECT_UNLOCK(self());
  }

  [[nodiscard]] bool has_one_input() const {
    if (!source_.description() || !has_upstream(self())) return true;
    GST_ELEMENT_ERROR(self(), RESOURCE, SETTINGS,
                      ("The source property is set and the sink pad is linked. Use only one."),
                      (nullptr));
    return false;
  }

  Gate& gate_;
  OwnedSource source_;
};

}  // namespace

bool register_jitsrc(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(jitsrc_debug, "jitsrc", 0, "jitsrc element");
  return gst_element_register(plugin, "jitsrc", GST_RANK_NONE, ElementType<JitSrc>::get());
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

// jitattach: puts a slow detector's results on full-rate video.

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "gst/base/properties.hpp"
#include "gst/runtime/attach/attach.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/subgraph/stage_bin.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

constexpr std::array kAttachModes{
    row(AttachMode::kLatest, "latest", "Every frame leaves at once, with the newest results"),
    row(AttachMode::kDelayed, "delayed",
        "Frames wait until their boxes can be interpolated between two results"),
    row(AttachMode::kMatched, "matched",
        "Only the frames that the detector has seen leave, each with its own results"),
    GEnumValue{}};

Property<Attach> flag(const char* name, const char* nick, const char* blurb,
                      bool AttachSettings::* setting) {
  return {g_param_spec_boolean(name, nick, blurb, AttachSettings{}.*setting, kMutablePlaying),
          [setting](Attach& attach, GValue* value) {
            g_value_set_boolean(value, attach.settings().*setting);
          },
          [setting](Attach& attach, const GValue* value) {
            change(attach, setting, g_value_get_boolean(value) != FALSE);
          }};
}

std::vector<Property<Attach>> attach_properties() {
  const Property<Attach> mode =
      choice<Attach>("mode", "Mode", "Which frames leave, and when",
                     enum_type("GstJitAttachMode", kAttachModes), &AttachSettings::mode);
  mode.spec->flags = kMutableReady;
  return {mode,
          flag("predict", "Predict", "Move each box to where its object is at the frame's time",
               &AttachSettings::predict),
          flag("draw", "Draw", "Draw the boxes and their labels", &AttachSettings::draw),
          duration<Attach>("max-age", "Max age",
                           "A frame gets no results that are older than this (in ns, 0 = by the "
                           "detector's pace)",
                           kLongestDuration, &AttachSettings::max_age)};
}

class JitAttach : public StageBin {
 public:
  static constexpr const char* kTypeName = "GstJitAttach";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Results on video", "Filter/Analyzer/Video",
        "Puts the boxes of a slow detector on every frame of the video",
        "The gst-jit contributors");
    const CapsPtr video = Attach::template_caps();
    const CapsPtr any(gst_caps_new_any());
    for (GstPadTemplate* each :
         {gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, video.get()),
          gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, video.get()),
          gst_pad_template_new("results_%u", GST_PAD_SINK, GST_PAD_REQUEST, any.get())}) {
      gst_element_class_add_pad_template(klass, each);
    }
  }

  static std::vector<Property<JitAttach>> properties() {
    std::vector<Property<JitAttach>> table{
        {g_param_spec_string("element", "Element",
                             "A launch description of the detector, which gets frames in its own "
                             "format and thread and at its own pace",
                             nullptr, kMutableReady),
         [](JitAttach& self, GValue* value) {
           g_value_take_string(value, self.wrapped_.text().release());
         },
         [](JitAttach& self, const GValue* value) { self.wrap(g_value_get_string(value)); }}};
    append(table, attach_properties(), [](JitAttach& self) -> Attach& { return self.attach_; });
    append(table, Stats::properties(),
           [](JitAttach& self) -> Stats& { return self.parts().stats(); });
    return table;
  }

  explicit JitAttach(GstElement* self) : StageBin(self), attach_(parts().set_head<Attach>(self)) {}

  bool before_state_change(GstStateChange transition) {
    return (!is_starting(transition) || wrapped_.check(self())) && pool().follow(transition);
  }
  void after_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY && wrapped_.single_use()) rebuild();
  }

  GstPad* request_pad(GstPadTemplate* from, const gchar* name) {
    std::unique_lock lock(mutex_);
    const std::optional<unsigned> number = requested_number(from, name, next_number_);
    if (!number) return nullptr;
    const std::string chosen = "results_" + std::to_string(*number);
    if (ObjectPtr<GstPad>(gst_element_get_static_pad(self(), chosen.c_str()))) return nullptr;
    next_number_ = std::max(next_number_, *number + 1);
    lock.unlock();

    GstPad* pad = gst_ghost_pad_new_no_target_from_template(chosen.c_str(), from);
    gst_object_ref_sink(pad);
    const ObjectPtr<GstPad> owned(pad);
    gst_ghost_pad_set_target(GST_GHOST_PAD(pad), attach_.open_input(pad).get());
    return gst_element_add_pad(self(), pad) ? pad : nullptr;
  }

  void release_pad(GstPad* pad) {
    const ObjectPtr<GstPad> inner(gst_ghost_pad_get_target(GST_GHOST_PAD(pad)));
    attach_.close_input(inner.get());
    gst_element_remove_pad(self(), pad);
    // A bin that is being disposed of has let go of its children already.
    if (inner) discard(ObjectPtr<GstElement>(gst_pad_get_parent_element(inner.get())).get());
  }

  // A camera's picture is worth having without its boxes, so a detector that has worked and then
  // fails only warns.
  MessagePtr filter_message(MessagePtr message) {
    GstObject* source = GST_MESSAGE_SRC(message.get());
    const bool from_broker = source != nullptr && source == broker_;
    if (from_broker && gst_message_has_name(message.get(), "jit-stats")) return nullptr;
    if (GST_MESSAGE_TYPE(message.get()) != GST_MESSAGE_ERROR || source == GST_OBJECT(self()) ||
        !attach_.outlast_detector())
      return message;
    if (from_broker) return nullptr;
    GError* cause = nullptr;
    gchar* details = nullptr;
    gst_message_parse_error(message.get(), &cause, &details);
    return MessagePtr(
        gst_message_new_warning(source, ErrorPtr(cause).get(), StringPtr(details).get()));
  }

 private:
  void discard(GstElement* element) const {
    gst_element_set_state(element, GST_STATE_NULL);
    gst_bin_remove(GST_BIN(self()), element);
  }

  void wrap(const char* description) {
    if (!can_rebuild(self(), "element")) return;
    wrapped_.set(description);
    rebuild();
  }

  // tap ! typebroker ! detector ! results
  void rebuild() {
    attach_.close_tap();
    attach_.close_input(results_.get());
    results_.reset();
    broker_ = nullptr;
    for (const auto& each : std::exchange(detector_parts_, {})) discard(each.get());
    const ObjectPtr<GstElement> detector = wrapped_.build();
    if (!detector) return;

    const ObjectPtr<GstElement> broker =
        adopt(gst_element_factory_make("typebroker", "jit-broker"));
    broker_ = GST_OBJECT(broker.get());
    gst_bin_add_many(GST_BIN(self()), broker.get(), detector.get(), nullptr);
    const ObjectPtr<GstPad> tap = attach_.open_tap();
    results_ = attach_.open_input(nullptr);
    detector_parts_.emplace_back(gst_pad_get_parent_element(tap.get()));
    detector_parts_.push_back(retain(broker.get()));
    detector_parts_.push_back(retain(detector.get()));
    detector_parts_.emplace_back(gst_pad_get_parent_element(results_.get()));
    for (std::size_t i = 1; i < detector_parts_.size(); ++i) {
      gst_element_link_pads_full(detector_parts_[i - 1].get(), i == 2 ? "src_%u" : "src",
                                 detector_parts_[i].get(), "sink", GST_PAD_LINK_CHECK_NOTHING);
      gst_element_sync_state_with_parent(detector_parts_[i].get());
    }
  }

  Attach& attach_;
  Description wrapped_{"element", Description::Role::kFilter};
  std::vector<ObjectPtr<GstElement>> detector_parts_;
  ObjectPtr<GstPad> results_;
  std::atomic<GstObject*> broker_ = nullptr;  ///< Any thread that posts a message compares it.

  std::mutex mutex_;
  unsigned next_number_ = 0;
};

}  // namespace

bool register_jitattach(GstPlugin* plugin) {
  return gst_element_register(plugin, "jitattach", GST_RANK_NONE, ElementType<JitAttach>::get());
}

}  // namespace jit

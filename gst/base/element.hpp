// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Makes a plain C++ class a GStreamer element.

#include <gst/gst.h>

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "gst/base/guard.hpp"
#include "gst/base/handles.hpp"

namespace jit {

/// One row of an element's property table. The spec holds name, blurb, range and default.
template <class Owner>
struct Property {
  GParamSpec* spec;
  std::function<void(Owner&, GValue*)> get;
  std::function<void(Owner&, const GValue*)> set;  ///< Empty if read-only.
};

/// Adds the properties of a part of an element to the element's table.
template <class Owner, class Part, class Access>
void append(std::vector<Property<Owner>>& table, const std::vector<Property<Part>>& rows,
            Access part_of) {
  for (const Property<Part>& row : rows) {
    table.push_back({row.spec, [=](Owner& owner, GValue* value) { row.get(part_of(owner), value); },
                     [=](Owner& owner, const GValue* value) { row.set(part_of(owner), value); }});
  }
}

/// Gives a class the properties that `kMakeTable()` lists. `kWith(object, action)` calls the action
/// with the object's owner of those.
template <auto kMakeTable, auto kWith>
void install_properties(GObjectClass* klass) {
  static const auto table = kMakeTable();
  klass->get_property = [](GObject* object, guint id, GValue* value, GParamSpec* /*spec*/) {
    kWith(object, [&](auto& owner) { table[id - 1].get(owner, value); });
  };
  klass->set_property = [](GObject* object, guint id, const GValue* value, GParamSpec* /*spec*/) {
    kWith(object, [&](auto& owner) { table[id - 1].set(owner, value); });
  };
  guint id = 0;
  for (const auto& row : table) g_object_class_install_property(klass, ++id, row.spec);
}

constexpr bool is_starting(GstStateChange transition) {
  return transition == GST_STATE_CHANGE_NULL_TO_READY ||
         transition == GST_STATE_CHANGE_READY_TO_PAUSED;
}

constexpr bool pauses_or_resumes(GstStateChange transition) {
  return GST_STATE_TRANSITION_NEXT(transition) == GST_STATE_PLAYING ||
         transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED;
}

constexpr GParamFlags param_flags(unsigned flags) {
  return static_cast<GParamFlags>(flags | G_PARAM_STATIC_STRINGS);
}
constexpr GParamFlags kReadOnly = param_flags(G_PARAM_READABLE);
constexpr GParamFlags kMutableReady = param_flags(G_PARAM_READWRITE | GST_PARAM_MUTABLE_READY);
constexpr GParamFlags kMutablePlaying = param_flags(G_PARAM_READWRITE | GST_PARAM_MUTABLE_PLAYING);

// Runs `action` on another thread, and keeps the element alive until it has.
inline void call_later(GstElement* element, std::function<void()> action) {
  using Action = std::function<void()>;
  gst_element_call_async(
      element,
      [](GstElement* owner, gpointer owned) {
        guarded(owner, std::exchange(*static_cast<Action*>(owned), nullptr));
      },
      new Action(std::move(action)), [](gpointer owned) { delete static_cast<Action*>(owned); });
}

/// A method as a pad function, of the object that is the pad's private data. It may take the pad
/// first.
template <auto kMethod, class... Arguments>
auto pad_function(GstPad* pad, GstObject* parent, Arguments... arguments) {
  const auto call = [&]<class Owner, class Signature>(Signature Owner::* method) {
    Owner& owner = *static_cast<Owner*>(gst_pad_get_element_private(pad));
    if constexpr (std::is_invocable_v<decltype(method), Owner&, GstPad*, Arguments...>) {
      return (owner.*method)(pad, arguments...);
    } else {
      return (owner.*method)(arguments...);
    }
  };
  using Result = decltype(call(kMethod));
  const Result failure = std::is_same_v<Result, GstFlowReturn> ? Result(GST_FLOW_ERROR) : Result();
  if (parent == nullptr) return failure;
  return guarded(parent, failure, [&] { return call(kMethod); });
}

/// The number in the name of a requested pad, or `next` if the name is left open. Nothing if it is
/// bad.
inline std::optional<unsigned> requested_number(GstPadTemplate* from, const gchar* name,
                                                unsigned next) {
  const std::string_view pattern = GST_PAD_TEMPLATE_NAME_TEMPLATE(from);
  if (name == nullptr || name == pattern) return next;
  const std::string_view prefix = pattern.substr(0, pattern.find('%'));
  guint64 number = 0;
  const bool valid =
      std::string_view(name).starts_with(prefix) &&
      g_ascii_string_to_unsigned(name + prefix.size(), 10, 0, G_MAXINT, &number, nullptr);
  return valid ? std::optional<unsigned>(number) : std::nullopt;
}

/// Gives an element class an always-present "sink" or "src" pad for any caps.
inline void add_any_pad_template(GstElementClass* klass, GstPadDirection direction) {
  const CapsPtr any(gst_caps_new_any());
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new(direction == GST_PAD_SRC ? "src" : "sink", direction,
                                  GST_PAD_ALWAYS, any.get()));
}

inline void add_any_pad_templates(GstElementClass* klass) {
  for (const GstPadDirection each : {GST_PAD_SINK, GST_PAD_SRC}) add_any_pad_template(klass, each);
}

/// Adds the pad of the template of that name. Its functions can be methods of `handler`.
inline GstPad* add_pad(GstElement* element, const char* name, void* handler) {
  GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
  gst_pad_set_element_private(pad, handler);
  gst_element_add_pad(element, pad);
  return pad;
}

/// The GType of `Impl`, each of whose instances owns one `Impl`. `Impl` has
/// - `Parent`: GstElement or GstBin,
/// - `kTypeName`, `static describe(GstElementClass*)`, and a constructor from its GstElement,
/// - `before_state_change(transition)`, which may refuse,
/// - optionally `kLive`, `after_state_change(transition)`, `static properties()`,
///   `static add_interfaces(GType)`, `request_pad(template, name)` with `release_pad(pad)`,
///   `send_event(EventPtr&)`, which has no result if it declines, and for a bin
///   `filter_message(MessagePtr)`.
template <class Impl>
class ElementType {
 public:
  static GType get() {
    static const GType type = [] {
      const GType made =
          g_type_register_static_simple(kIsBin ? GST_TYPE_BIN : GST_TYPE_ELEMENT, Impl::kTypeName,
                                        kIsBin ? sizeof(GstBinClass) : sizeof(GstElementClass),
                                        init_class, sizeof(Instance), init_instance, GTypeFlags{});
      if constexpr (requires { Impl::add_interfaces(made); }) Impl::add_interfaces(made);
      return made;
    }();
    return type;
  }

  /// Throws what the constructor has thrown, if it has.
  static Impl& impl(gpointer element) {
    const auto* instance = static_cast<Instance*>(element);
    if (instance->failure) std::rethrow_exception(instance->failure);
    return *instance->impl;
  }

 private:
  static constexpr bool kIsBin = std::is_same_v<typename Impl::Parent, GstBin>;

  struct Instance {
    typename Impl::Parent parent;
    Impl* impl;
    std::exception_ptr failure;
  };

  static gpointer parent_class() { return g_type_class_peek(g_type_parent(get())); }

  // GObject has no way to refuse an instance, so a failed one reports that at each use.
  static void init_instance(GTypeInstance* object, gpointer /*klass*/) {
    auto* instance = reinterpret_cast<Instance*>(object);
    GstElement* element = GST_ELEMENT(object);
    std::construct_at(&instance->failure);
    try {
      instance->impl = new Impl(element);
    } catch (...) {
      instance->failure = std::current_exception();
      report_exception(nullptr);
      // Their functions would call the object that is gone.
      while (element->pads != nullptr)
        gst_element_remove_pad(element, GST_PAD(element->pads->data));
    }
  }

  static void init_class(gpointer klass, gpointer /*data*/) {
    guarded(nullptr, [klass] { fill_class(klass); });
  }

  static void fill_class(gpointer klass) {
    Impl::describe(GST_ELEMENT_CLASS(klass));
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    // Scripts often drop a pipeline that still plays. Its threads must not outlive their element.
    G_OBJECT_CLASS(klass)->dispose = [](GObject* object) {
      if (GST_STATE(object) > GST_STATE_READY)
        gst_element_set_state(GST_ELEMENT(object), GST_STATE_NULL);
      G_OBJECT_CLASS(parent_class())->dispose(object);
    };
    G_OBJECT_CLASS(klass)->finalize = [](GObject* object) {
      auto* instance = reinterpret_cast<Instance*>(object);
      delete instance->impl;
      std::destroy_at(&instance->failure);
      G_OBJECT_CLASS(parent_class())->finalize(object);
    };
    if constexpr (requires { Impl::properties(); })
      install_properties<Impl::properties, with_impl>(G_OBJECT_CLASS(klass));
    if constexpr (requires { &Impl::send_event; }) {
      GST_ELEMENT_CLASS(klass)->send_event = [](GstElement* element, GstEvent* sent) -> gboolean {
        EventPtr event(sent);
        const std::optional<bool> result =
            guarded(element, std::optional(false), [&] { return impl(element).send_event(event); });
        if (result) return *result;
        return GST_ELEMENT_CLASS(parent_class())->send_event(element, event.release());
      };
    }
    if constexpr (requires { &Impl::request_pad; }) {
      GST_ELEMENT_CLASS(klass)->request_new_pad = [](GstElement* element, GstPadTemplate* from,
                                                     const gchar* name, const GstCaps*) {
        return guarded<GstPad*>(element, nullptr,
                                [&] { return impl(element).request_pad(from, name); });
      };
      GST_ELEMENT_CLASS(klass)->release_pad = [](GstElement* element, GstPad* pad) {
        guarded(element, [&] { impl(element).release_pad(pad); });
      };
    }
    if constexpr (requires { &Impl::filter_message; }) {
      GST_BIN_CLASS(klass)->handle_message = [](GstBin* bin, GstMessage* message) {
        // Linking children posts messages before the constructor has returned.
        Impl* const constructed = reinterpret_cast<Instance*>(bin)->impl;
        MessagePtr kept(message);
        if (constructed != nullptr)
          guarded(bin, [&] { kept = constructed->filter_message(std::move(kept)); });
        if (kept) GST_BIN_CLASS(parent_class())->handle_message(bin, kept.release());
      };
    }
  }

  static void with_impl(GObject* object, const std::function<void(Impl&)>& action) {
    guarded(object, [&] { action(impl(object)); });
  }

  static GstStateChangeReturn change_state(GstElement* element, GstStateChange transition) {
    return guarded(element, GST_STATE_CHANGE_FAILURE, [&] {
      if (!impl(element).before_state_change(transition)) return GST_STATE_CHANGE_FAILURE;
      const auto result = GST_ELEMENT_CLASS(parent_class())->change_state(element, transition);
      if constexpr (requires { &Impl::after_state_change; }) {
        if (result != GST_STATE_CHANGE_FAILURE) impl(element).after_state_change(transition);
      }
      if constexpr (requires { Impl::kLive; }) {
        if (result == GST_STATE_CHANGE_SUCCESS &&
            GST_STATE_TRANSITION_NEXT(transition) == GST_STATE_PAUSED)
          return GST_STATE_CHANGE_NO_PREROLL;
      }
      return result;
    });
  }
};

}  // namespace jit

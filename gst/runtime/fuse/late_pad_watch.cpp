// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/late_pad_watch.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

constexpr const char* kLatePadWatchKey = "jit-late-pad-watch";

}  // namespace

LatePadWatch::LatePadWatch(GstElement* owner, std::function<void()> changed)
    : owner_(owner), changed_(std::move(changed)) {
  g_object_set_data(G_OBJECT(owner), kLatePadWatchKey, this);
}

bool LatePadWatch::any_pending() const {
  const ObjectPtr<GstElement> top = top_level(owner_);
  if (!GST_IS_BIN(top.get())) return false;
  const auto is_linked = [this](const ObjectPtr<GstPad>& pad) {
    listen(pad.get(), "linked");
    return gst_pad_is_linked(pad.get());
  };
  return std::ranges::any_of(
      collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(top.get()))), [&](const auto& each) {
        if (!has_late_pads(each.get())) return false;
        listen(each.get(), "pad-added");
        return std::ranges::none_of(collect<GstPad>(gst_element_iterate_src_pads(each.get())),
                                    is_linked);
      });
}

void LatePadWatch::notify(GstElement* owner) {
  const auto* watch =
      static_cast<LatePadWatch*>(g_object_get_data(G_OBJECT(owner), kLatePadWatchKey));
  guarded(owner, [&] { call_later(owner, watch->changed_); });
}

// The handler goes with either object.
void LatePadWatch::listen(gpointer object, const char* signal) const {
  const auto same = static_cast<GSignalMatchType>(G_SIGNAL_MATCH_FUNC | G_SIGNAL_MATCH_DATA);
  if (g_signal_handler_find(object, same, 0, 0, nullptr, reinterpret_cast<gpointer>(notify),
                            owner_) == 0)
    g_signal_connect_object(object, signal, G_CALLBACK(notify), owner_, G_CONNECT_SWAPPED);
}

}  // namespace jit

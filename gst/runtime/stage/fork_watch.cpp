// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/fork_watch.hpp"

#include <algorithm>
#include <set>

#include "gst/base/object_lock.hpp"
#include "gst/runtime/broker/branch_pad.hpp"
#include "gst/runtime/stage/stage_element.hpp"

namespace jit {
namespace {

// A new branch of a tee announces itself only upstream.
constexpr Duration kLookInterval = 500ms;

bool begins_domain(GstPad* output, GstElement* element) {
  using Type = ElementType<StageElement>;
  return G_OBJECT_TYPE(output) == branch_pad_type() ||
         (G_OBJECT_TYPE(element) == Type::get() && Type::impl(element).has_gate());
}

bool has_fork(GstPad* input, std::set<const GstPad*>& seen) {
  const ObjectPtr<GstPad> output(gst_pad_get_peer(input));
  if (!output || !seen.insert(output.get()).second) return false;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(output.get()));
  if (element && !GST_IS_BIN(element.get())) {
    if (begins_domain(output.get(), element.get())) return false;
    if (count_pads(element.get(), GST_PAD_SRC) > 1) return true;
  }
  return std::ranges::any_of(collect<GstPad>(gst_pad_iterate_internal_links(output.get())),
                             [&](const auto& before) { return has_fork(before.get(), seen); });
}

}  // namespace

bool ForkWatch::behind_fork(GstPad* input, Time now) {
  if (!looked_ || now - *looked_ >= kLookInterval) {
    std::set<const GstPad*> seen;
    behind_fork_ = has_fork(input, seen);
    looked_ = now;
  }
  return behind_fork_;
}

}  // namespace jit

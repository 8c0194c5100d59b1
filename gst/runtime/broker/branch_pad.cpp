// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch_pad.hpp"

#include "gst/runtime/source/gate_properties.hpp"

namespace jit {
namespace {

using Link = std::weak_ptr<Branch>;

GQuark link_key() { return g_quark_from_static_string("jit-branch"); }

std::vector<Property<Branch>> properties() {
  std::vector<Property<Branch>> table{
      {g_param_spec_boxed("caps", "Caps",
                          "What this consumer wishes, within what its elements take", GST_TYPE_CAPS,
                          kMutablePlaying),
       [](Branch& branch, GValue* value) { g_value_take_boxed(value, branch.caps().release()); },
       [](Branch& branch, const GValue* value) {
         branch.set_caps(CapsPtr(static_cast<GstCaps*>(g_value_dup_boxed(value))));
       }},
      {g_param_spec_boxed("stats", "Statistics", "As jitsrc's, for this branch", GST_TYPE_STRUCTURE,
                          kReadOnly),
       [](Branch& branch, GValue* value) { g_value_take_boxed(value, branch.stats().release()); },
       nullptr}};
  append(table, gate_properties(), [](Branch& branch) -> Gate& { return branch.gate(); });
  return table;
}

// A pad that has been released has none.
void with_branch(GObject* pad, const std::function<void(Branch&)>& action) {
  if (const auto branch = branch_of(GST_PAD(pad))) action(*branch);
}

void init_class(gpointer klass, gpointer /*data*/) {
  install_properties<properties, with_branch>(G_OBJECT_CLASS(klass));
}

}  // namespace

GType branch_pad_type() {
  static const GType type =
      g_type_register_static_simple(GST_TYPE_PAD, "GstJitBranchPad", sizeof(GstPadClass),
                                    init_class, sizeof(GstPad), nullptr, GTypeFlags{});
  return type;
}

void attach_branch(GstPad* pad, const std::shared_ptr<Branch>& branch) {
  g_object_set_qdata_full(G_OBJECT(pad), link_key(), new Link(branch),
                          [](gpointer link) { delete static_cast<Link*>(link); });
}

std::shared_ptr<Branch> branch_of(GstPad* pad) {
  const auto* link = static_cast<Link*>(g_object_get_qdata(G_OBJECT(pad), link_key()));
  return link != nullptr ? link->lock() : nullptr;
}

}  // namespace jit

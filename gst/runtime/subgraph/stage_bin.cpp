// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/subgraph/stage_bin.hpp"

#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/subgraph/replicas.hpp"

namespace jit {
namespace {

ObjectPtr<GstPad> pad_of(GstElement* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
}

template <class Impl>
ObjectPtr<GstElement> make(const char* name) {
  return adopt(GST_ELEMENT(g_object_new(ElementType<Impl>::get(), "name", name, nullptr)));
}

// Frames wait before the copies, in them and after them, so they are counted from the very start.
Probe guard_pool(GstPad* sink_pad) {
  return {sink_pad, GST_PAD_PROBE_TYPE_BUFFER,
          [guard = PoolGuard()](GstPad* pad, GstPadProbeInfo* info) mutable {
            // After an exception the buffer is gone.
            return guarded(pad, GST_PAD_PROBE_HANDLED, [&] {
              info->data = guard.lend(BufferPtr(GST_PAD_PROBE_INFO_BUFFER(info)), pad).release();
              return GST_PAD_PROBE_OK;
            });
          }};
}

// The replicas, and the stage that follows them.
class ReplicaLanes : public Lanes {
 public:
  ReplicaLanes(const Stage& first, GstPad* sink_pad, GstElement* replicas, GstElement* last,
               std::size_t count)
      : first_(first),
        pool_guard_(guard_pool(sink_pad)),
        replicas_(retain(replicas)),
        last_(retain(last)),
        count_(count) {}

  [[nodiscard]] std::size_t count() const override { return count_; }
  void drain() override { ElementType<Replicas>::impl(replicas_.get()).await_all(); }

  // Frames leak before the work on them, and not after.
  void configure(const QueueSettings& settings) override {
    last().configure([&](QueueSettings& own) {
      own = settings;
      own.leaky = Leaky::kNo;
    });
  }

  void describe(GstStructure* fields) const override {
    describe_results(first_.control(), last().control(), fields);
    set_field(fields, "dropped", first_.dropped() + last().dropped());
  }

 private:
  [[nodiscard]] Stage& last() const { return ElementType<StageElement>::impl(last_.get()).stage(); }

  const Stage& first_;
  Probe pool_guard_;
  ObjectPtr<GstElement> replicas_;
  ObjectPtr<GstElement> last_;
  std::size_t count_;
};

}  // namespace

StageBin::StageBin(GstElement* self)
    : self_(self),
      pool_(std::make_shared<PoolChoice>(self)),
      stage_(make<StageElement>("jit-stage")) {
  parts().assemble(self, pool_);
  gst_bin_add(GST_BIN(self), stage_.get());
  for (const char* name : {"sink", "src"}) {
    if (GstPadTemplate* from = gst_element_get_pad_template(self, name))
      gst_element_add_pad(
          self, gst_ghost_pad_new_from_template(name, pad_of(stage_.get(), name).get(), from));
  }
  mark_unnamed(self);
}

StageElement& StageBin::parts() const { return ElementType<StageElement>::impl(stage_.get()); }

void StageBin::set_feeder(GstElement* element) { attach("sink", feeder_, element); }

void StageBin::set_follower(GstElement* element) {
  parts().stage().set_lanes(nullptr);
  attach("src", follower_, element);
  if (element != nullptr) gst_element_sync_state_with_parent(element);
}

// What follows the replicas is a stage of its own, since it takes one item at a time.
void StageBin::set_replicas(const std::vector<ObjectPtr<GstElement>>& copies) {
  const ObjectPtr<GstElement> replicas = make<Replicas>("jit-replicas");
  const ObjectPtr<GstElement> rest = make<StageElement>("jit-rest");
  Replicas& lanes = ElementType<Replicas>::impl(replicas.get());
  StageElement& last = ElementType<StageElement>::impl(rest.get());
  lanes.assemble(self_, pool_, parts().stage().control().shared_from_this(), copies);
  last.assemble(self_, pool_);
  last.stats().silence();

  const ObjectPtr<GstElement> bin = adopt(gst_bin_new("element"));
  gst_bin_add_many(GST_BIN(bin.get()), replicas.get(), rest.get(), nullptr);
  gst_element_link_pads_full(replicas.get(), "src", rest.get(), "sink", GST_PAD_LINK_CHECK_NOTHING);
  gst_element_add_pad(bin.get(), gst_ghost_pad_new("sink", pad_of(replicas.get(), "sink").get()));
  gst_element_add_pad(bin.get(), gst_ghost_pad_new("src", pad_of(rest.get(), "src").get()));
  set_follower(bin.get());
  parts().stage().set_lanes(
      std::make_shared<ReplicaLanes>(parts().stage(), pad_of(stage_.get(), "sink").get(),
                                     replicas.get(), rest.get(), copies.size()));
}

void StageBin::attach(const char* side, ObjectPtr<GstElement>& held, GstElement* element) {
  const auto outer = pad_of(self_, side);
  const auto inner = pad_of(stage_.get(), side);
  GstGhostPad* ghost = GST_GHOST_PAD(outer.get());
  if (outer) gst_ghost_pad_set_target(ghost, nullptr);
  if (held) {
    gst_element_set_state(held.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(self_), held.get());
  }
  held = retain(element);
  if (element == nullptr) {
    gst_ghost_pad_set_target(ghost, inner.get());
    return;
  }

  gst_bin_add(GST_BIN(self_), element);
  // Caps are left to negotiation, which says what is wrong if they do not fit.
  if (GST_PAD_IS_SINK(inner.get())) {
    gst_pad_link_full(pad_of(element, "src").get(), inner.get(), GST_PAD_LINK_CHECK_NOTHING);
  } else {
    gst_pad_link_full(inner.get(), pad_of(element, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
    gst_ghost_pad_set_target(ghost, pad_of(element, "src").get());
  }
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>

#include "gst/runtime/fuse/fuse.hpp"
#include "gst/runtime/fuse/fuse_flush.hpp"
#include "gst/runtime/fuse/merger.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/seen_events.hpp"

namespace jit {

/// Gives a join and its stage their pads, and routes events and queries among them.
///
/// The bin's only child is a mixer, if it has one. The pads are the bin's own.
class FuseElement : private Head {
 public:
  using Parent = GstBin;

  static void add_pad_templates(GstElementClass* klass);
  explicit FuseElement(GstElement* self);

  GstPad* request_pad(GstPadTemplate* from, const gchar* name);
  void release_pad(GstPad* pad);

 protected:
  /// False if the element cannot make that change.
  bool prepare_for(GstStateChange transition);
  /// Takes a bin that was built for Role::kMixer, or null.
  void set_mixer(GstElement* bin);

  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] Fuse& fuse() { return fuse_; }
  [[nodiscard]] PoolChoice& pool() { return pool_; }
  [[nodiscard]] Stats& stats() { return stage_.stats(); }

 private:
  void reconsider(const Outbox& messages) override { fuse_.reconsider(messages); }
  GstFlowReturn push(GstPad* src_pad, BufferPtr carrier) override;
  void push_event(GstPad* src_pad, EventPtr event) override;
  void describe(GstStructure* fields) const override { fuse_.describe(fields); }

  GstFlowReturn chain(GstPad* pad, GstBuffer* buffer);
  gboolean sink_event(GstPad* pad, GstEvent* sent);
  gboolean sink_query(GstPad* pad, GstQuery* query);
  gboolean src_event(GstEvent* sent);
  gboolean src_query(GstQuery* query);
  gboolean activate_sink(GstPad* pad, GstPadMode mode, gboolean active);
  gboolean activate_src(GstPadMode mode, gboolean active);

  GstElement* self_;
  GstPad* output_;
  PoolChoice pool_;
  Stage stage_;
  Fuse fuse_;
  FuseFlush flush_;
  Merger merger_;
  SeenEvents seen_downstream_;
  SeenEvents seen_upstream_;
  std::atomic<bool> cycle_posted_ = false;
};

}  // namespace jit

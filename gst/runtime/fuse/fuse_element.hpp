// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>

#include "gst/runtime/fuse/fuse.hpp"
#include "gst/runtime/fuse/fuse_flush.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/seen_events.hpp"

namespace jit {

/// Gives a join and its stage their pads, and routes events and queries among them.
///
/// The bin's only child is a mixer, if it has one. The pads are the bin's own.
class FuseElement {
 public:
  using Parent = GstBin;

  static void add_pad_templates(GstElementClass* klass);
  explicit FuseElement(GstElement* self);

  GstPad* request_pad(GstPadTemplate* from, const gchar* name);
  void release_pad(GstPad* pad);

 protected:
  /// False if the element cannot make that change.
  bool prepare_for(GstStateChange transition);

  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] Fuse& fuse() { return fuse_; }
  [[nodiscard]] Merger& merger() { return merger_; }
  [[nodiscard]] PoolChoice& pool() { return pool_; }
  [[nodiscard]] Stats& stats() { return stage_.stats(); }

 private:
  GstFlowReturn chain(GstPad* pad, GstBuffer* buffer);
  gboolean sink_event(GstPad* pad, GstEvent* sent);
  gboolean sink_query(GstPad* pad, GstQuery* query);
  gboolean src_event(GstEvent* sent);
  gboolean src_query(GstQuery* query);
  gboolean activate_sink(GstPad* pad, GstPadMode mode, gboolean active);
  gboolean activate_src(GstPadMode mode, gboolean active);

  GstElement* self_;
  GstPad* src_pad_;
  PoolChoice pool_;
  Stage stage_;
  Merger merger_;
  Fuse fuse_;
  FuseFlush flush_;
  SeenEvents seen_downstream_;
  SeenEvents seen_upstream_;
  std::atomic<bool> cycle_posted_ = false;
};

}  // namespace jit

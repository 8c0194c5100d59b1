// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>

#include "gst/runtime/broker/broker.hpp"
#include "gst/runtime/seen_events.hpp"
#include "gst/runtime/stats.hpp"

namespace jit {

/// Gives a broker its pads, and routes events and queries among them.
class BrokerElement {
 public:
  using Parent = GstElement;

  static void add_pad_templates(GstElementClass* klass);
  /// Makes the source pads the element's children, so that launch lines can set their properties.
  static void add_interfaces(GType type);
  explicit BrokerElement(GstElement* self);

  GstPad* request_pad(GstPadTemplate* from, const gchar* name);
  void release_pad(GstPad* pad);

 protected:
  /// False if the element cannot make that change.
  bool prepare_for(GstStateChange transition);

  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] Broker& broker() { return broker_; }
  [[nodiscard]] PoolChoice& pool() { return pool_; }
  [[nodiscard]] Stats& stats() { return stats_; }

 private:
  void remove(const Broker::BranchPtr& branch);

  GstFlowReturn chain(GstBuffer* buffer);
  gboolean sink_event(GstEvent* event);
  gboolean sink_query(GstQuery* query);
  gboolean activate_sink(GstPadMode mode, gboolean active);
  gboolean src_event(GstPad* pad, GstEvent* sent);
  gboolean src_query(GstPad* pad, GstQuery* query);

  GstElement* self_;
  GstPad* input_;
  PoolChoice pool_;
  Broker broker_;
  Stats stats_;
  SeenEvents seen_upstream_;
  std::atomic<bool> seek_followed_ = false;

  std::mutex mutex_;
  unsigned next_number_ = 0;
};

}  // namespace jit

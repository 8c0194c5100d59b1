// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <string>
#include <vector>

#include "gst/runtime/broker/sink_queries.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/seen_events.hpp"

namespace jit {

/// Gives a broker its pads, and routes events and queries among them.
class BrokerElement {
 public:
  using Parent = GstElement;

  static void add_pad_templates(GstElementClass* klass);
  /// Makes the source pads the element's children, so that launch lines can set their properties.
  static void add_interfaces(GType type);
  static std::vector<Property<BrokerElement>> properties();
  explicit BrokerElement(GstElement* self);
  virtual ~BrokerElement() = default;

  GstPad* request_pad(GstPadTemplate* from, const gchar* name);
  void release_pad(GstPad* pad);

 protected:
  /// False if the element cannot make that change.
  bool prepare_for(GstStateChange transition);

  [[nodiscard]] GstElement* self() const { return self_; }
  [[nodiscard]] GstPad* input() const { return input_; }
  [[nodiscard]] Broker& broker() { return broker_; }
  /// A branch with a pad that has no parent yet. It gets frames once it is added to the broker.
  BranchPtr make_branch(GstPad* pad);
  /// After the branches have had it.
  virtual void see_event(GstEvent* /*event*/) {}

 private:
  static Property<BrokerElement> map_property(const char* name, const char* nick, const char* blurb,
                                              std::string BrokerElement::* text);
  /// Throws LoadError.
  void read_maps();
  /// These two return false for a bad map, and the first posts the error.
  bool load_maps();
  bool preload_maps();
  CapsPtr output_caps();
  void release(const BranchPtr& branch);
  void remove(const BranchPtr& branch);

  GstFlowReturn chain(GstBuffer* buffer);
  gboolean sink_event(GstEvent* event);
  gboolean sink_query(GstQuery* query) { return queries_.answer(query); }
  gboolean activate_sink(GstPadMode mode, gboolean active);
  gboolean src_event(GstPad* pad, GstEvent* sent);
  gboolean src_query(GstPad* pad, GstQuery* query);

  GstElement* self_;
  GstPad* input_;
  PoolChoice pool_;
  Broker broker_;
  SinkQueries queries_;
  Stats stats_;
  SeenEvents seen_upstream_;
  std::atomic<bool> seek_followed_ = false;

  std::mutex mutex_;
  unsigned next_number_ = 0;
  std::string typemap_;
  std::string source_typemap_;
  std::atomic<bool> maps_read_ = false;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "gst/core/control/cadence.hpp"
#include "gst/runtime/broker/routing.hpp"
#include "gst/runtime/subgraph/convert/consumer_pool.hpp"

namespace jit {

/// A source's frame, on its way to one consumer.
struct Delivery {
  std::shared_ptr<SharedFrame> frame;
  std::shared_ptr<Routing> routing;
  RoutePtr route;
  Duration elapsed{};  ///< Since the source's first frame of these caps.
  bool live = false;
  bool late = false;     ///< It is not the stream's first frame.
  bool refills = false;  ///< Frames that the source has left out are made up by repeating the last.
};

/// Pushes converted frames to one consumer, under their own caps and at its rate. For the branch's
/// thread.
class BranchOutlet {
 public:
  /// `steady` gives the caps to announce in place of a frame's own.
  BranchOutlet(GstPad* pad, std::function<CapsPtr(const CapsPtr&)> steady)
      : pad_(pad), steady_(std::move(steady)), consumer_(pad, true) {}

  void reset();
  /// Events wait for the first caps, which only a frame can tell.
  void push(EventPtr event);
  /// The frame in the consumer's type. Throws CannotConvert or BadFrame.
  Samples convert(const Delivery& delivery);
  /// The results get the frame meta and DISCONT of the carrier, which may be null. One with the
  /// carrier's timestamp gets its duration too, unless a stateful step is on the route. Throws
  /// BadFrame.
  GstFlowReturn push(Samples results, const Delivery& delivery, GstBuffer* carrier);
  /// A stream that begins with a gap gets the caps nearest to those at `sink_pad`. `wish` may be
  /// null.
  void push_gap(EventPtr gap, GstPad* sink_pad, const WishPtr& wish);
  /// Announces the caps, and returns the consumer's answer for them. Null if there is none.
  QueryPtr query_allocation(const CapsPtr& caps);
  /// Sends EOS, so that a consumer that gets nothing keeps no other from starting. Its first frame
  /// takes that back.
  void close();
  /// For the source's thread: before it starts or stops a flush of the pad.
  void set_flushing(bool flushing);

  /// Null before the first frame. Any thread may ask.
  [[nodiscard]] CapsPtr caps() const { return CapsPtr(gst_pad_get_current_caps(pad_)); }

 private:
  struct State {
    std::vector<EventPtr> sticky;  ///< The latest of each kind that follows the caps.
    bool open = false;             ///< The consumer has had caps and all of those.
    bool closed = false;
    bool served = false;
    CapsPtr labelled;
    RoutePtr labelled_for;
    Refill refill;
    BufferPtr last;  ///< Kept only to refill with.
    GstClockTime last_pts = GST_CLOCK_TIME_NONE;
  };

  void announce(const CapsPtr& caps);
  void take_back_eos();
  void push_missed_headers(const Sample& first) const;
  void label(const CapsPtr& caps, const RoutePtr& route);
  GstFlowReturn refill(const BufferPtr& next, const Delivery& delivery, int copies);
  GstFlowReturn repeat(BufferPtr buffer, const Delivery& delivery);

  GstPad* pad_;
  std::function<CapsPtr(const CapsPtr&)> steady_;
  State state_;
  LayoutSupport consumer_;
  ConsumerPool pool_{consumer_};
  Packer packer_;

  /// Keeps its own flush from ending one of the source's.
  std::mutex flush_mutex_;
  bool flushing_ = false;
};

}  // namespace jit

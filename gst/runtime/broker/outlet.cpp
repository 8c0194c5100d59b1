// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/outlet.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/stage/release.hpp"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

bool are_of_one_kind(GstEvent* a, GstEvent* b) {
  const GstStructure* fields = gst_event_get_structure(b);
  return GST_EVENT_TYPE(a) == GST_EVENT_TYPE(b) &&
         (fields == nullptr || gst_event_has_name(a, gst_structure_get_name(fields)));
}

void inherit(GstBuffer* result, GstBuffer* carrier, const Delivery& delivery) {
  inherit_frame_meta(result, carrier);
  if (GST_BUFFER_IS_DISCONT(carrier)) GST_BUFFER_FLAG_SET(result, GST_BUFFER_FLAG_DISCONT);
  if (delivery.route->eager) return;
  if (GST_BUFFER_DURATION_IS_VALID(carrier) && result->pts == carrier->pts)
    result->duration = carrier->duration;
}

GstBuffer* repetition(const GstBuffer* frame, GstClockTime pts, GstClockTime duration) {
  GstBuffer* copy = gst_buffer_copy(frame);
  copy->pts = pts;
  copy->dts = GST_CLOCK_TIME_NONE;
  copy->duration = duration;
  GST_BUFFER_FLAG_UNSET(copy, GST_BUFFER_FLAG_DISCONT);
  return copy;
}

}  // namespace

void BranchOutlet::reset() {
  state_ = {};
  pool_.reset();
  consumer_.forget();
  set_flushing(false);
}

void BranchOutlet::set_flushing(bool flushing) {
  const std::scoped_lock lock(flush_mutex_);
  flushing_ = flushing;
}

void BranchOutlet::take_back_eos() {
  const std::scoped_lock lock(flush_mutex_);
  if (flushing_) return;
  gst_pad_push_event(pad_, gst_event_new_flush_start());
  gst_pad_push_event(pad_, gst_event_new_flush_stop(FALSE));
}

void BranchOutlet::push(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_SEGMENT || type == GST_EVENT_EOS || is_release_event(event.get()))
    state_.last.reset();
  if (GST_EVENT_IS_STICKY(event.get()) && type != GST_EVENT_STREAM_START && type != GST_EVENT_EOS) {
    std::erase_if(state_.sticky,
                  [&](const EventPtr& each) { return are_of_one_kind(each.get(), event.get()); });
    state_.sticky.push_back(share(event));
    if (!state_.open) return;
  }
  gst_pad_push_event(pad_, event.release());
}

void BranchOutlet::push_gap(EventPtr gap, GstPad* sink_pad, const WishPtr& wish) {
  // A flush may have kept the caps from the pad. The segment must not go out before they come
  // again.
  if (const CapsPtr source{gst_pad_get_current_caps(sink_pad)}; source && !caps()) {
    const bool states_any = wish && !wish->patterns.empty();
    announce(states_any ? nearest_caps(source.get(), wish->caps.get()) : share(source));
  }
  if (state_.open) push(std::move(gap));
}

QueryPtr BranchOutlet::query_allocation(const CapsPtr& caps) {
  state_.labelled_for.reset();
  announce(caps);
  QueryPtr query(gst_query_new_allocation(caps.get(), FALSE));
  const Blocked blocked;
  return gst_pad_peer_query(pad_, query.get()) ? std::move(query) : nullptr;
}

void BranchOutlet::announce(const CapsPtr& caps) {
  if (std::exchange(state_.closed, false) && has_any_flag(pad_, GST_PAD_FLAG_EOS)) {
    if (state_.served) return;  // A flush would make a filesink truncate what it has written.
    take_back_eos();
  }
  if (caps && !look_the_same(caps.get(), this->caps().get())) {
    state_.last.reset();
    gst_pad_push_event(pad_, gst_event_new_caps(caps.get()));
    // A pad that has ended takes none until its flush is over.
    if (!look_the_same(caps.get(), this->caps().get())) {
      state_.labelled_for.reset();
      return;
    }
  }
  if (std::exchange(state_.open, true)) return;
  for (const EventPtr& event : state_.sticky) gst_pad_push_event(pad_, share(event).release());
}

void BranchOutlet::close() {
  state_.closed = true;
  state_.open = false;
  state_.labelled_for.reset();
  gst_pad_push_event(pad_, gst_event_new_eos());
}

Samples BranchOutlet::convert(const Delivery& delivery) {
  pool_.prepare();
  return delivery.frame->at(delivery.route->end, &pool_);
}

GstFlowReturn BranchOutlet::push(Samples results, const Delivery& delivery, GstBuffer* carrier) {
  GstFlowReturn flow = GST_FLOW_OK;
  for (auto each = results.begin(); each != results.end() && flow == GST_FLOW_OK; ++each) {
    label(each->caps, delivery.route);
    // A flush has refused the caps. Even if it is over by now, no frame may go without them.
    if (!state_.labelled_for)
      return has_any_flag(pad_, GST_PAD_FLAG_EOS) ? GST_FLOW_EOS : GST_FLOW_FLUSHING;
    if (!std::exchange(state_.served, true) && delivery.late) push_missed_headers(*each);
    pool_.follow(each->caps);
    each->buffer = packer_.pack(std::move(each->buffer), each->caps, &consumer_);
    if (carrier != nullptr && make_editable(each->buffer))
      inherit(each->buffer.get(), carrier, delivery);
    flow = repeat(std::move(each->buffer), delivery);
  }
  return flow;
}

// A demuxer, unlike a decoder, does not look for them in the caps.
void BranchOutlet::push_missed_headers(const Sample& first) const {
  const GValue* headers = stream_headers(first.caps.get());
  if (headers == nullptr || classify(pad_) != Media::kContinuous ||
      GST_BUFFER_FLAG_IS_SET(first.buffer.get(), GST_BUFFER_FLAG_HEADER))
    return;
  for (guint i = 0; i < gst_value_array_get_size(headers); ++i) {
    const GValue* each = gst_value_array_get_value(headers, i);
    if (!GST_VALUE_HOLDS_BUFFER(each)) continue;
    GstBuffer* header = gst_buffer_copy(gst_value_get_buffer(each));
    GST_BUFFER_FLAG_SET(header, GST_BUFFER_FLAG_HEADER);
    gst_pad_push(pad_, header);
  }
}

void BranchOutlet::label(const CapsPtr& caps, const RoutePtr& route) {
  if (caps == state_.labelled && route == state_.labelled_for) return;
  state_.labelled = share(caps);
  state_.labelled_for = route;
  const auto& own_rate = route->rate;
  if (!own_rate) {
    announce(steady_(caps));
    return;
  }
  const CapsPtr rate = to_caps(types::Type{"rate", {*own_rate}});
  const char* field = own_rate->first.c_str();
  const CapsPtr paced(gst_caps_copy(caps.get()));
  gst_caps_set_value(paced.get(), field,
                     gst_structure_get_value(gst_caps_get_structure(rate.get(), 0), field));
  announce(steady_(paced));
}

GstFlowReturn BranchOutlet::refill(const BufferPtr& next, const Delivery& delivery, int copies) {
  const double rate = delivery.refills ? delivery.route->wished_rate : 0;
  const BufferPtr last = std::exchange(state_.last, rate > 0 ? share(next) : nullptr);
  if (!last) state_.refill = {};
  const int missing = rate > 0 ? state_.refill.missing(delivery.elapsed, rate, copies) : 0;
  if (missing == 0 || !last || !GST_BUFFER_PTS_IS_VALID(next.get())) return GST_FLOW_OK;
  const GstClockTime since = state_.last_pts;
  if (since >= next->pts) return GST_FLOW_OK;
  const GstClockTime each = (next->pts - since) / (missing + 1);
  GstFlowReturn flow = GST_FLOW_OK;
  for (int i = 1; i <= missing && flow == GST_FLOW_OK; ++i)
    flow = gst_pad_push(pad_, repetition(last.get(), since + i * each, each));
  return flow;
}

GstFlowReturn BranchOutlet::repeat(BufferPtr buffer, const Delivery& delivery) {
  const Duration period = delivery.routing->period();
  const int copies = Cadence::copies(delivery.elapsed, period, delivery.route->rate_a_second());
  GstFlowReturn flow = refill(buffer, delivery, copies);
  state_.last_pts = buffer->pts;
  if (copies == 1 && flow == GST_FLOW_OK) return gst_pad_push(pad_, buffer.release());
  const GstClockTime each = to_clock_time(period) / copies;
  for (int i = 0; i < copies && flow == GST_FLOW_OK; ++i) {
    if (GST_BUFFER_PTS_IS_VALID(buffer.get())) state_.last_pts = buffer->pts + i * each;
    // The last stands in for the frames that are skipped after it.
    const bool lasts = i == copies - 1 && GST_BUFFER_DURATION_IS_VALID(buffer.get()) &&
                       buffer->duration > copies * each;
    GstBuffer* copy =
        repetition(buffer.get(), state_.last_pts, lasts ? buffer->duration - i * each : each);
    if (i == 0 && GST_BUFFER_IS_DISCONT(buffer.get()))
      GST_BUFFER_FLAG_SET(copy, GST_BUFFER_FLAG_DISCONT);
    flow = gst_pad_push(pad_, copy);
  }
  return flow;
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_output.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/jit/gstjitregion.h"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {
namespace {

// The buffers are empty, so no limit in bytes would ever be reached.
constexpr guint64 kMaxResultsQueued = 64;
// An application may keep a frame that it gives no results. No more than these wait for it.
constexpr std::size_t kMaxResultsAhead = 16;

ObjectPtr<GstPad> static_pad(GstElement* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
}

// The results are live if their frames are.
Probe answer_latency(GstElement* source, GstElement* sink) {
  return {
      static_pad(source, "src").get(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PULL,
      [input = std::shared_ptr<GstPad>(static_pad(sink, "sink"))](GstPad*, GstPadProbeInfo* info) {
        GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
        if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) gst_pad_peer_query(input.get(), query);
        return GST_PAD_PROBE_OK;
      }};
}

// Takes the flag of a sink or a source off an element, and off the bins that have it for its sake.
void hide(GstElement* element, GstElementFlags flag) {
  const auto has_flag = [flag](const auto& each) { return has_any_flag(each.get(), flag); };
  for (ObjectPtr<GstElement> each = retain(element); each;
       each.reset(GST_ELEMENT(gst_element_get_parent(each.get())))) {
    if (GST_IS_BIN(each.get()) &&
        std::ranges::any_of(collect<GstElement>(gst_bin_iterate_elements(GST_BIN(each.get()))),
                            has_flag))
      return;
    const ObjectLock lock(each.get());
    GST_OBJECT_FLAG_UNSET(each.get(), flag);
  }
}

}  // namespace

struct AppOutput::Loan {
  Loan(std::weak_ptr<AppOutput> lender, std::uint64_t own)
      : output(std::move(lender)), number(own) {}
  ~Loan() {
    if (const auto lender = output.lock()) guarded(nullptr, [&] { lender->settle(number, {}); });
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  std::weak_ptr<AppOutput> output;
  std::uint64_t number;
};

AppOutput::AppOutput(GstElement* source, GstElement* sink)
    : claim_(source, GST_TYPE_APP_SRC, "appsrc", "feeder or a worker"),
      sink_(retain(sink)),
      latency_(answer_latency(source, sink)),
      is_inside_(top_level(source) == top_level(sink)) {
  // Only a seek takes back an appsrc's EOS.
  g_object_set(source, "format", GST_FORMAT_TIME, "handle-segment-change", TRUE, "do-timestamp",
               FALSE, "block", TRUE, "max-buffers", kMaxResultsQueued, "stream-type",
               GST_APP_STREAM_TYPE_SEEKABLE, nullptr);
  GstAppSrcCallbacks callbacks{};
  callbacks.seek_data = [](GstAppSrc*, guint64, gpointer) -> gboolean { return TRUE; };
  gst_app_src_set_callbacks(this->source(), &callbacks, nullptr, nullptr);
  mark_relay(static_pad(sink, "sink").get(), static_pad(source, "src").get());
  if (!is_inside_) return;
  g_object_set(sink, "async", FALSE, "wait-on-eos", FALSE, nullptr);
  hide(sink, GST_ELEMENT_FLAG_SINK);
  hide(source, GST_ELEMENT_FLAG_SOURCE);
}

// A paused sink hands out no frames, and the pipeline's real sinks may need results to preroll.
void AppOutput::expect_frame() const {
  const auto is_paused = [](GstElement* sink) {
    const ObjectLock lock(sink);
    return GST_STATE_TARGET(sink) == GST_STATE_PAUSED;
  };
  if (!is_inside_ || !is_paused(sink_.get())) return;
  call_later(sink_.get(), [is_paused, sink = sink_.get()] {
    const StateLock lock(sink);
    if (is_paused(sink)) gst_element_set_state(sink, GST_STATE_PLAYING);
  });
}

SamplePtr AppOutput::lend(GstSample* frame) {
  SamplePtr lent(gst_sample_copy(frame));
  const std::scoped_lock lock(mutex_);
  open_[++lent_];
  load(lent.get(), std::make_unique<Loan>(weak_from_this(), lent_));
  return lent;
}

GstFlowReturn AppOutput::push(GstSample* frame, const GList* regions) {
  if (!is_loaded(frame)) throw Unsuitable(sink_.get(), "has not given out that sample");
  const BufferPtr results(gst_buffer_new());
  copy_plain_metadata(results.get(), gst_sample_get_buffer(frame));
  remove_results(results.get());
  for (const GList* each = regions; each != nullptr; each = each->next)
    gst_jit_buffer_add_region(results.get(), static_cast<GstJitRegion*>(each->data));
  const CapsPtr caps = results_caps(gst_sample_get_caps(frame));
  return settle(
      cargo_of<std::unique_ptr<Loan>>(frame)->number,
      SamplePtr(gst_sample_new(results.get(), caps.get(), gst_sample_get_segment(frame), nullptr)));
}

GstFlowReturn AppOutput::settle(std::uint64_t number, SamplePtr results) {
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(number);
  if (found == open_.end() || found->second) return GST_FLOW_FLUSHING;
  found->second = std::move(results);
  return push_settled();
}

GstFlowReturn AppOutput::push_settled() {
  const auto is_settled = [](const auto& each) { return each.second.has_value(); };
  GstFlowReturn flow = GST_FLOW_OK;
  while (!open_.empty() &&
         (is_settled(*open_.begin()) ||
          std::cmp_greater(std::ranges::count_if(open_, is_settled), kMaxResultsAhead))) {
    const SamplePtr results = std::move(open_.extract(open_.begin()).mapped()).value_or(nullptr);
    if (results) flow = gst_app_src_push_sample(source(), results.get());
  }
  if (open_.empty() && std::exchange(ends_, false)) gst_app_src_end_of_stream(source());
  return flow;
}

void AppOutput::end() {
  const std::scoped_lock lock(mutex_);
  ends_ = true;
  push_settled();
}

// The first seek frees a push that waits for room, and the second takes back whatever has followed.
void AppOutput::flush(bool goes_on) {
  const auto seek = [&] {
    if (goes_on) gst_element_seek_simple(claim_.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0);
  };
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    seek();
    lock.lock();
  }
  open_.clear();
  ends_ = false;
  lock.unlock();
  seek();
}

}  // namespace jit

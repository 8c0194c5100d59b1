// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/service/replica.hpp"

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/base/text.hpp"
#include "gst/runtime/attach/detection.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit::service {
namespace {

// The description may scale, crop or flip the picture before its detector sees it.
Results results_in_input(GstBuffer* output, GstPad* collector, const GstCaps* input) {
  const std::optional<GstVideoInfo> given = picture_info(input);
  const std::optional<GstVideoInfo> made = picture_at(collector);
  if (!given || !made || !has_results(output)) return read_results(output);
  const Detection detection = read_detection(output, collector, PicturePath(), given);
  picture::Tracks::View view{detection.details, {}};
  for (const picture::Sighting& each : detection.sightings)
    view.boxes.push_back({each.box, each.id});
  return place_results(view, PicturePath(), *given, picture::Rect::of(size_of(*given)));
}

}  // namespace

Replica::Replica(GstElement* owner, GstElement* bin)
    : owner_(owner),
      bin_(retain(bin)),
      subgraph_(owner, bin, {[] { return CapsPtr(gst_caps_new_any()); }}) {}

CapsPtr Replica::wish() const {
  return CapsPtr(gst_pad_peer_query_caps(subgraph_.feeder(), nullptr));
}

void Replica::start(std::shared_ptr<Desk> desk, Rota::Lane lane) {
  subgraph_.set_active(true);
  thread_ = start_thread("jitserve", [this, desk = std::move(desk), lane] {
    guarded(owner_, [&] { serve(*desk, lane); });
  });
}

void Replica::serve(Desk& desk, Rota::Lane lane) {
  for (Desk::Jobs jobs; !(jobs = desk.take(lane, 1)).empty();) {
    Answer answer = work_on(jobs.front().call);
    const std::string failure = valid_utf8(answer.failure);
    const std::string caller = jobs.front().call.caller;
    desk.answer(jobs.front(), std::move(answer));
    if (failure.empty()) continue;
    GST_CAT_WARNING_OBJECT(service_log(), owner_, "a frame of %s: %s", caller.c_str(),
                           failure.c_str());
    if (!std::exchange(has_warned_, true)) {
      GST_ELEMENT_WARNING(owner_, STREAM, FAILED,
                          ("The element has failed on a frame of %s, and starts anew. %s",
                           caller.c_str(), failure.c_str()),
                          (nullptr));
    }
    desk.spoil(lane);
    restart();
  }
}

Answer Replica::work_on(Call& call) {
  std::unique_lock lock(mutex_);
  posted_.emplace();
  lock.unlock();
  const CapsPtr caps = share(call.frame.caps);
  // A frame with no caps brings no events of its own.
  if (!caps && !EventPtr(gst_pad_get_sticky_event(subgraph_.feeder(), GST_EVENT_SEGMENT, 0))) {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(subgraph_.feeder(), gst_event_new_stream_start("jit"));
    gst_pad_push_event(subgraph_.feeder(), gst_event_new_segment(&segment));
  }
  Subgraph::Result result = subgraph_.call_stateless(std::move(call.frame));
  lock.lock();
  Posted posted = std::exchange(posted_, std::nullopt).value_or(Posted{});
  lock.unlock();

  Answer answer{.failure = std::move(posted.error), .messages = std::move(posted.messages)};
  if (answer.failure.empty() && result.flow != GST_FLOW_OK)
    answer.failure = std::string("Its result is \"") + gst_flow_get_name(result.flow) + "\".";
  if (!answer.failure.empty()) return answer;
  Samples outputs = result.take_samples();
  answer.dropped = outputs.empty();
  if (!call.wants_frames && !outputs.empty())
    answer.results =
        results_in_input(outputs.front().buffer.get(), subgraph_.collector(), caps.get());
  if (!call.wants_frames) return answer;
  if (outputs.size() > kMaxReplyFrames) outputs.resize(kMaxReplyFrames);
  try {
    for (Sample& each : outputs) each.buffer = packer_.pack(std::move(each.buffer), each.caps);
    answer.frames = std::move(outputs);
  } catch (const BadFrame& error) {
    answer.failure = error.what();
  }
  return answer;
}

// An element that has failed may stay so. READY keeps what it has loaded at its start.
void Replica::restart() {
  gst_element_set_state(bin_.get(), GST_STATE_READY);
  subgraph_.set_active(false);
  subgraph_.set_active(true);
  gst_element_set_state(bin_.get(), GST_STATE_PLAYING);
}

MessagePtr Replica::take_message(MessagePtr message) {
  if (!gst_object_has_as_ancestor(GST_MESSAGE_SRC(message.get()), GST_OBJECT(bin_.get())))
    return message;
  const std::scoped_lock lock(mutex_);
  if (!posted_) return message;
  if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR) {
    GError* error = nullptr;
    gst_message_parse_error(message.get(), &error, nullptr);
    const ErrorPtr owned(error);
    if (posted_->error.empty()) posted_->error = error->message;
    return nullptr;
  }
  const GstStructure* fields = gst_message_get_structure(message.get());
  if (GST_MESSAGE_TYPE(message.get()) != GST_MESSAGE_ELEMENT || fields == nullptr) return message;
  if (posted_->messages.size() < kMaxMessages)
    posted_->messages.emplace_back(gst_structure_copy(fields));
  return nullptr;
}

}  // namespace jit::service

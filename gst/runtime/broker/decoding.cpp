// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/decoding.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// A decoder that is further behind a live stream skips what it can. A recording waits as long as it
// would for a disk.
constexpr Duration kDecoderPatience = 200ms;
constexpr Duration kRecordersDecoderPatience = 10s;
// A picture's timestamp that is further before the last one's has been restarted.
constexpr Duration kMostBlur = 500ms;

// The plan clips frames itself. A decoder needs the stream's own segment only to play backwards, or
// to make up timestamps.
GstSegment decoders_segment(GstPad* sink_pad, const SourceFrame& frame) {
  GstSegment segment = segment_at(sink_pad);
  if (frame.coded.at || segment.format != GST_FORMAT_TIME)
    gst_segment_init(&segment, GST_FORMAT_TIME);
  return segment;
}

// A decoder never lets its timestamps go back, so one that is far ahead would replace all the rest.
void undo_step_ahead(BufferPtr& picture, GstClockTime own) {
  if (picture->pts > own + to_clock_time(kMostBlur) && make_editable(picture)) picture->pts = own;
}

}  // namespace

void Decoding::serve(const Consumers& consumers, const Offer& offer) {
  std::map<unsigned, Member> members;
  for (const auto& [branch, wish] : consumers) {
    const auto known = members_.find(branch->id());
    members[branch->id()] = {branch, wish,
                             known != members_.end() ? known->second.first : plan_.end()};
  }
  members_ = std::move(members);
  model_.wishes = offer.wishes;
  model_.delivery.live = offer.delivery.live;
  model_.prerolling = offer.prerolling;
  model_.supply = {.live = offer.supply.live, .weight = offer.supply.weight};
}

void Decoding::add(const SourceFramePtr& frame) {
  CodedFrame coded = frame->coded;
  if (!origin_ && coded.entry != EntryPoint::kNone && coded.at)
    origin_ = coded.clipped ? non_negative(*coded.at) : *coded.at;
  if (coded.at) *coded.at -= origin_.value_or(0ns);
  // Parts of frames cannot be told apart, so all of them are decoded.
  if (frame->arrival.media != Media::kCoded)
    coded = {
        .at = {}, .arrived = coded.arrived, .bytes = coded.bytes, .entry = EntryPoint::kLastResort};
  plan_.add(coded);
  frames_.push_back(frame);
  if (!is_in_use()) plan_.next({}, false);
  forget_frames();
}

void Decoding::forget_frames() {
  while (frames_.size() > plan_.end() - plan_.first()) frames_.pop_front();
}

bool Decoding::has_pictures_waiting() const {
  return std::ranges::any_of(members_ | std::views::values, [](const Member& member) {
    const BranchPtr branch = member.branch.lock();
    return branch && branch->gate().backs_up();
  });
}

std::vector<PictureNeed> Decoding::needs() const {
  std::vector<PictureNeed> all;
  for (const Member& member : members_ | std::views::values) {
    const BranchPtr branch = member.branch.lock();
    std::optional<PictureNeed> need = branch ? branch->picture_need() : std::nullopt;
    if (!need) continue;
    need->first = member.first;
    if (model_.delivery.live) {
      const bool records = branch->gate().recording() != Gate::Recording::kNone;
      need->patience = history_ + (records ? kRecordersDecoderPatience : kDecoderPatience);
    } else {
      need->wanted = {};
    }
    all.push_back(*need);
  }
  return all;
}

std::optional<Decoding::Job> Decoding::next(bool pauses) {
  std::unique_lock lock(mutex_);
  name_ = decoder_ ? decoder_->name() : "";
  follow(std::exchange(outcome_, {}));
  const std::vector<PictureNeed> wanted = needs();
  if (wanted.empty() && std::exchange(has_decoder_, false)) {
    plan_.lose_decoder(true);
    return Job{std::move(lock), [this] { decoder_.reset(); }};
  }

  using Action = DecodePlan::Step::Action;
  const DecodePlan::Step step = plan_.next(wanted, pauses);
  forget_frames();
  if (step.action == Action::kWait) return std::nullopt;
  if (step.action == Action::kDrain) {
    GST_CAT_LOG_OBJECT(broker_log(), host_.owner, "draining the decoder");
    return Job{std::move(lock), [this] {
                 if (decoder_) outcome_.pictures = decoder_->drain();
               }};
  }
  const SourceFramePtr& frame = frames_.at(step.frame - plan_.first());
  if (!std::exchange(has_decoder_, true))
    decoder_.emplace(host_.owner, model_.delivery.live, decoders_segment(host_.sink_pad, *frame));
  return Job{std::move(lock), [this, step, frame] {
               decode(frame->to_sample(step.action == Action::kStart), step.frame);
             }};
}

void Decoding::decode(Sample frame, DecodePlan::Number number) try {
  GST_CAT_LOG_OBJECT(broker_log(), host_.owner, "decoding %" GST_PTR_FORMAT, frame.buffer.get());
  ++host_.conversions->decoded;
  if (decoder_) outcome_.pictures = decoder_->decode(std::move(frame), number);
} catch (const Decoder::TryNext& error) {
  outcome_ = {{}, Outcome::Fault::kTryNext, error.what()};
} catch (const BadFrame& error) {
  outcome_ = {{}, Outcome::Fault::kDamage, error.what()};
} catch (const CannotConvert& error) {
  outcome_ = {{}, Outcome::Fault::kFatal, error.what()};
}

void Decoding::follow(Outcome outcome) {
  using Fault = Outcome::Fault;
  for (Decoder::Picture& picture : outcome.pictures) {
    const std::vector<PictureNeed> wanted = needs();
    if (plan_.take(picture.frame, wanted)) offer(std::move(picture), plan_.keyframe_period(wanted));
  }
  if (outcome.fault == Fault::kNone) return;
  GST_CAT_INFO_OBJECT(broker_log(), host_.owner, "decoding has failed: %s", outcome.cause.c_str());
  plan_.lose_decoder(outcome.fault != Fault::kDamage);
  for (const Member& member : members_ | std::views::values) {
    const BranchPtr branch = member.branch.lock();
    if (branch && outcome.fault == Fault::kDamage) branch->note_damage(outcome.cause);
    if (branch && outcome.fault == Fault::kFatal) branch->fail(outcome.cause);
  }
}

GateArrival Decoding::arrival_of(const Sample& picture, const SourceFrame& source) {
  const GstBuffer* coded = source.sample.buffer.get();
  // A recorder that begins in the past must be seen to catch up, as it does after a stall.
  last_arrived_ = history_ > 0ns ? std::max(last_arrived_, source.coded.arrived) : now();
  // A coded frame's capture goes by its DTS.
  const std::optional<Duration> pts = to_duration(coded->pts);
  const Duration reordered = pts ? *pts - to_duration(coded->dts).value_or(*pts) : 0ns;
  return {.traits = {.arrived = last_arrived_,
                     .presentation = to_duration(picture.buffer->pts),
                     .bytes = gst_buffer_get_size(picture.buffer.get()),
                     .discont = count_ == 0 || source.arrival.traits.discont},
          .captured = std::min(source.arrival.captured + reordered, last_arrived_),
          .mode = mode_};
}

void Decoding::offer(Decoder::Picture picture, std::optional<Duration> keyframe_period) {
  Consumers consumers;
  for (const Member& member : members_ | std::views::values) {
    if (BranchPtr branch = member.branch.lock(); branch && picture.frame >= member.first)
      consumers.emplace_back(std::move(branch), member.wish);
  }
  if (!routing_ || !are_equal(routing_->caps().get(), picture.sample.caps.get())) {
    const auto rest = std::make_shared<SharedFrame>(Sample{});
    for (const BranchPtr& branch : consumers | std::views::keys) branch->drain(rest);
    routing_ = host_.make_routing(share(picture.sample.caps));
    ++mode_;
  }
  const SourceFrame& source = *frames_.at(std::max(picture.frame, plan_.first()) - plan_.first());
  const Duration period = routing_->period();
  const bool is_timed = source.coded.at && source.arrival.media == Media::kCoded;
  const std::optional<Duration> at =
      is_timed ? source.coded.at : running_time(host_.sink_pad, picture.sample.buffer->pts);

  if (is_timed) undo_step_ahead(picture.sample.buffer, source.sample.buffer->pts);

  Offer offer = model_;
  offer.decoded = true;
  offer.keyframe_period = keyframe_period;
  offer.arrival = arrival_of(picture.sample, source);
  // A decoder that has been flushed marks its next picture, though the stream has gone on.
  if (!offer.arrival.traits.discont && make_editable(picture.sample.buffer))
    GST_BUFFER_FLAG_UNSET(picture.sample.buffer.get(), GST_BUFFER_FLAG_DISCONT);
  offer.delivery.elapsed = at ? *at - origin_.value_or(0ns) : period * count_;
  // Blurred timestamps must not make a rate's tick come twice.
  if (last_at_ && *last_at_ - offer.delivery.elapsed < kMostBlur)
    offer.delivery.elapsed = std::max(offer.delivery.elapsed, *last_at_);
  // The gap that pictures have left out is not the camera's period.
  if (last_at_ && offer.delivery.elapsed - *last_at_ > period * 3 / 2) offer.supply.period = period;
  last_at_ = offer.delivery.elapsed;
  ++count_;
  offer.content = picture.sample.buffer.get();
  offer.delivery.routing = routing_;
  offer.delivery.frame = std::make_shared<SharedFrame>(
      Sample{std::move(picture.sample.buffer), share(routing_->caps())});
  for (const auto& [branch, wish] : consumers) {
    offer.wish = wish;
    branch->offer(offer);
  }
  offer.delivery.frame.reset();
  if (offer.prerolling) return;
  for (const BranchPtr& branch : consumers | std::views::keys) branch->gate().hold();
}

void Decoding::stop() {
  const std::scoped_lock lock(mutex_);
  decoder_.reset();
  outcome_ = {};
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

// A jitcall's dealings with its farm.

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/text.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/service/caller.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit::service {
namespace {

// Programs that are started together should not warn of one another.
constexpr Duration kServerPatience = 2s;
// A service is stuck once a frame has waited this long, and this many times as long as any before.
constexpr Duration kAnswerPatience = 5s;
constexpr int kLateAnswerFactor = 3;

void post_element(GstElement* owner, StructurePtr fields) {
  gst_element_post_message(owner, gst_message_new_element(GST_OBJECT(owner), fields.release()));
}

void post_peer(GstElement* owner, const Farm::PeerNews& news) {
  StructurePtr fields(gst_structure_new(news.cause ? "jit-peer-lost" : "jit-peer-connected", "peer",
                                        G_TYPE_STRING, news.server.c_str(), nullptr));
  if (news.cause)
    gst_structure_set(fields.get(), "reason", G_TYPE_STRING, news.cause->c_str(), nullptr);
  post_element(owner, std::move(fields));
}

}  // namespace

void Caller::warn(const std::string& text) {
  GST_CAT_WARNING_OBJECT(service_log(), owner_, "%s", text.c_str());
  state_.posts.emplace_back([owner = owner_, text = valid_utf8(text)] {
    GST_ELEMENT_WARNING(owner, STREAM, FAILED, ("%s", text.c_str()), (nullptr));
  });
}

Caller::Job* Caller::find(FrameId id) {
  const auto found = std::ranges::find(state_.jobs, id, &Job::id);
  return found != state_.jobs.end() ? &*found : nullptr;
}

void Caller::drop(FrameId id) {
  if (Job* job = find(id); job != nullptr && !job->answer) {
    job->answer = Answer{.dropped = true};
    ++state_.dropped;
  }
}

Dispatcher::Stream Caller::stream(Time now, const Prospect& prospect) const {
  const Pacing pacing = state_.pacing.value_or(Pacing{});
  // No frame comes sooner than the slowest of the other stages lets it.
  const Bottleneck* claim = state_.consensus.current(now);
  const Duration others = claim != nullptr && claim->owner != state_.id ? claim->time : 0ns;
  return {.weight = pacing.weight,
          .paced = pacing.skips && pacing.selects && pacing.policy == Policy::kPredictive,
          .period = std::max(state_.period, others),
          .taken = prospect.wanted + bounded(prospect.period, static_cast<double>(state_.frames)),
          .camera_period = state_.period};
}

void Caller::follow(Farm::News& news) {
  for (const Dispatcher::Assignment& each : news.progress.assignments)
    state_.conversions.push_back({each, share(news.wishes.at(each.server))});
  for (auto& [id, answer] : news.answers) {
    state_.longest_wait = std::max(state_.longest_wait, bounded(answer.held, 1));
    state_.served_since = now();
    state_.told_stuck = false;
    if (Job* job = find(id)) job->answer = std::move(answer);
  }
  for (const FrameId id : news.progress.dropped) drop(id);
  for (const FrameId id : news.progress.refused) {
    if (Job* job = find(id))
      job->answer = Answer{.failure = "Two servers were lost while they had it."};
  }
  for (const Farm::PeerNews& each : news.peers) {
    state_.posts.emplace_back([owner = owner_, each] { post_peer(owner, each); });
    if (!each.cause.value_or("").empty())
      warn("Lost the server " + each.server + ". " + each.cause.value_or(""));
  }
  if (news.progress.pauses) {
    warn("One server of " + service_ + " after another has failed while it had a frame of this " +
         "stream, so the stream pauses to spare the others.");
  }
  if (news.progress.review) alarm_.set(*news.progress.review);
  state_.window = news.window;
  state_.servers = news.servers;
}

void Caller::watch_for_answers(Time now) {
  const auto awaits = [](const Job& job) { return !job.event && !job.answer; };
  const auto oldest = std::ranges::find_if(state_.jobs, awaits);
  if (oldest == state_.jobs.end()) return;
  const Duration patience = std::max(kAnswerPatience, kLateAnswerFactor * state_.longest_wait);
  const Time limit = std::max(oldest->arrived, state_.served_since) + patience;
  if (state_.servers > 0 && now < limit) {
    alarm_.set(limit);
    return;
  }
  if (state_.servers > 0 && !std::exchange(state_.told_stuck, true))
    warn("The service " + service_ + " is stuck: no server has answered for " +
         std::to_string(patience / 1s) + " s.");
  // A live stream must come to its end whatever the service does.
  for (const Job& job : state_.jobs) {
    if (state_.ends_live && awaits(job)) drop(job.id);
  }
}

void Caller::watch_for_servers(Time now) {
  if (state_.servers > 0) {
    if (std::exchange(state_.alone_since, std::nullopt)) state_.served_since = now;
    state_.told_alone = false;
    return;
  }
  if (!state_.alone_since) state_.alone_since = now;
  if (now < *state_.alone_since + kServerPatience) {
    alarm_.set(*state_.alone_since + kServerPatience);
  } else if (!std::exchange(state_.told_alone, true)) {
    warn("Waiting for a server of " + service_ + ". " + farm_->trouble());
  }
}

Outbox Caller::advance(std::optional<FrameId> arrived) {
  const Time time = now();
  const Prospect behind = stage_.control().prospect(time).in_turn();
  Farm::News news = farm_->step(member_, stream(time, behind), arrived);
  follow(news);
  watch_for_servers(time);
  watch_for_answers(time);

  Outbox outbox;
  if (arrived) state_.forecaster.count_arrival();
  if (!news.answers.empty()) {
    state_.forecaster.count_progress();
    if (state_.consensus.offer(time, news.wish.period, "service " + service_)) {
      if (const Bottleneck* claim = state_.consensus.current(time)) state_.claim = *claim;
    }
  }
  if (!state_.pacing || state_.pacing->policy != Policy::kPredictive) return outbox;
  const Wish wish{news.wish.wanted, std::max(news.wish.period, behind.period),
                  news.wish.delay + behind.delay, news.wish.frames + behind.frames, behind.aligned};
  using Occasion = Forecaster::Occasion;
  outbox.sync =
      state_.forecaster.forecast(time, wish, arrived ? Occasion::kArrival : Occasion::kOwnProgress);
  return outbox;
}

void Caller::work() {
  const std::scoped_lock working(working_);
  Lock lock(mutex_);
  while (farm_ && !state_.flushing) {
    const Outbox outbox = advance(std::nullopt);
    const std::optional<Bottleneck> claim = std::exchange(state_.claim, std::nullopt);
    const auto posts = std::exchange(state_.posts, {});
    lock.unlock();
    MessageSender(stage_.sink_pad()).send(outbox);
    if (claim) stage_.control().receive(*claim);  // It spreads that both ways.
    for (const auto& post : posts) post();
    lock.lock();
    const bool has_converted = convert_next(lock);
    if (!release_next(lock) && !has_converted) break;
  }
  changed_.notify_all();
}

bool Caller::convert_next(Lock& lock) {
  if (state_.conversions.empty() || !adapter_) return false;
  Adapter& adapter = *adapter_;
  const auto [assignment, wish] = std::move(state_.conversions.front());
  state_.conversions.pop_front();
  const Job* job = find(assignment.frame);
  Sample frame;
  if (job != nullptr && !job->answer) frame = {share(job->frame.buffer), share(job->frame.caps)};
  lock.unlock();

  std::string damage;
  std::string refusal;
  try {
    if (frame.buffer) frame = adapter.convert(frame, wish);
  } catch (const BadFrame& error) {
    damage = error.what();
  } catch (const CannotConvert& error) {
    refusal = valid_utf8(error.what());
  }
  const std::string name = stage_name_of(owner_);

  lock.lock();
  Job* own = find(assignment.frame);
  if (own != nullptr && frame.buffer && damage.empty() && refusal.empty()) {
    GST_CAT_LOG_OBJECT(service_log(), owner_, "sending %" GST_PTR_FORMAT, frame.buffer.get());
    own->sent = {share(frame.caps), read_results(frame.buffer.get())};
    farm_->submit(assignment.server,
                  {assignment.call, name, std::move(frame), reply_ == Reply::kFrame});
    return true;
  }
  farm_->withdraw(assignment.call);
  drop(assignment.frame);
  if (!damage.empty() && !std::exchange(state_.told_damage, true))
    warn("Frames that cannot be converted for " + service_ + " are lost: " + damage + ".");
  if (!refusal.empty() && std::exchange(state_.flow, GST_FLOW_ERROR) == GST_FLOW_OK) {
    state_.posts.emplace_back([owner = owner_, refusal, service = valid_utf8(service_)] {
      GST_ELEMENT_ERROR(owner, STREAM, FORMAT,
                        ("Cannot call %s: %s.", service.c_str(), refusal.c_str()), (nullptr));
    });
  }
  return true;
}

bool Caller::release_next(Lock& lock) {
  if (state_.jobs.empty()) return false;
  Job& oldest = state_.jobs.front();
  if (oldest.event) {
    admit_event(std::move(oldest.event));
    state_.jobs.pop_front();
    return true;
  }
  if (!oldest.answer) return false;
  // The job keeps its place meanwhile, so that no query passes it.
  const FrameId id = oldest.id;
  const Reply reply = reply_;
  Answer answer = std::move(*oldest.answer);
  Sample own = std::move(oldest.frame);
  const Sent sent = std::move(oldest.sent);
  const bool failed = !answer.failure.empty();
  if (failed && !std::exchange(state_.told_failure, true)) {
    warn(service_ + " has failed on a frame, which " +
         (reply == Reply::kFrame ? "is lost. " : "goes on without results. ") + answer.failure);
  }
  if (failed && reply == Reply::kFrame) ++state_.dropped;
  lock.unlock();

  for (StructurePtr& fields : answer.messages) post_element(owner_, std::move(fields));
  Samples frames;
  if (reply == Reply::kFrame) {
    frames = std::move(answer.frames);
    for (Sample& each : frames) date_as(each.buffer, own.buffer.get());
  } else if (failed) {
    frames.push_back(std::move(own));
  } else if (!answer.dropped) {
    frames.push_back({with_results(std::move(own), sent, std::move(answer.results)), nullptr});
  }

  lock.lock();
  if (state_.jobs.empty() || state_.jobs.front().id != id) return true;  // It has been flushed.
  for (Sample& each : frames) admit_frame(std::move(each));
  state_.jobs.pop_front();
  --state_.frames;
  changed_.notify_all();
  return true;
}

}  // namespace jit::service

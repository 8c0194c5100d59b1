// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/decoders.hpp"

#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/object_lock.hpp"

namespace jit {

Decoders::Decoders(Decoding::Host host)
    : host_(std::move(host)),
      pad_(retain(host_.sink_pad)),
      background_([this] { work_in_background(); }) {}

void Decoders::add(const SourceFramePtr& frame, const Decoding::Consumers& consumers,
                   const Offer& offer) {
  paused_ = false;
  if (!shared_) shared_ = std::make_shared<Decoding>(host_);
  Decoding::Consumers sharing;
  std::map<unsigned, Decoding::Consumers> apart;
  for (const auto& each : consumers)
    (own_.contains(each.first->id()) ? apart[each.first->id()] : sharing).push_back(each);
  shared_->serve(sharing, offer);
  shared_->add(frame);
  for (const auto& [id, decoding] : own_) {
    decoding->serve(apart[id], offer);
    if (!is_ending(id)) decoding->add(frame);
  }
  std::erase_if(own_, [&](const auto& each) {
    if (each.second->is_in_use()) return false;
    forget(each.first);
    return true;
  });
  if (!shared_->is_in_use() && own_.empty()) return;
  offer.delivery.live ? background_.request() : work();
}

void Decoders::look_back(const BranchPtr& branch, const Offer& offer,
                         std::span<const SourceFramePtr> past) {
  const auto decoding =
      std::make_shared<Decoding>(host_, offer.arrival.traits.arrived - past.front()->coded.arrived);
  decoding->serve({{branch, offer.wish}}, offer);
  for (const SourceFramePtr& frame : past) decoding->add(frame);
  own_[branch->id()] = decoding;
  const std::scoped_lock lock(mutex_);
  endings_.try_emplace(branch->id());
}

bool Decoders::end(unsigned branch, std::function<void()> ended) {
  const std::scoped_lock lock(mutex_);
  const auto found = endings_.find(branch);
  if (found == endings_.end()) return false;
  if (!found->second.begun) found->second = {true, std::move(ended)};
  background_.request();
  return true;
}

bool Decoders::is_ending(unsigned branch) const {
  const std::scoped_lock lock(mutex_);
  return endings_.at(branch).begun;
}

void Decoders::note_ended(unsigned branch) {
  std::unique_lock lock(mutex_);
  std::function<void()> ended = std::exchange(endings_.at(branch).ended, nullptr);
  lock.unlock();
  if (ended) call_later(host_.owner, std::move(ended));
}

void Decoders::forget(unsigned branch) {
  std::unique_lock lock(mutex_);
  std::function<void()> ended = std::move(endings_.extract(branch).mapped().ended);
  lock.unlock();
  if (ended) call_later(host_.owner, std::move(ended));
}

void Decoders::note_progress() {
  const std::scoped_lock lock(mutex_);
  if (!endings_.empty()) background_.request();
}

// The shared decoder comes first, so that a recording that catches up delays nobody.
std::optional<Decoding::Job> Decoders::next_job(DecodingPtr& of) {
  if (!shared_ || has_any_flag(pad_.get(), GST_PAD_FLAG_FLUSHING)) return std::nullopt;
  of = shared_;
  std::optional<Decoding::Job> job = of->next(paused_);
  std::shared_ptr<Routing> routing = of->routing();
  {
    const std::scoped_lock lock(mutex_);
    routing_.swap(routing);
    name_ = of->decoder_name();
  }
  for (auto each = own_.begin(); !job && each != own_.end(); ++each) {
    of = each->second;
    // Its backlog waits as coded frames, which take a hundredth of the memory.
    if (!paused_ && of->has_pictures_waiting()) continue;
    const bool ends = is_ending(each->first);
    job = of->next(paused_ || ends);
    if (ends && !job) note_ended(each->first);
  }
  return job;
}

void Decoders::work() {
  DecodingPtr decoding;
  while (const std::optional<Decoding::Job> job = next_job(decoding)) job->run();
}

void Decoders::work_in_background() {
  for (;;) {
    DecodingPtr decoding;
    std::optional<Decoding::Job> job;
    {
      const StreamLock lock(pad_.get());
      job = next_job(decoding);
    }
    if (!job) return;
    job->run();
  }
}

void Decoders::finish() {
  paused_ = true;
  work();
}

void Decoders::reset() {
  if (shared_) std::exchange(shared_, nullptr)->stop();
  for (const auto& [id, decoding] : std::exchange(own_, {})) {
    decoding->stop();
    forget(id);
  }
  std::shared_ptr<Routing> routing;
  const std::scoped_lock lock(mutex_);
  routing_.swap(routing);
}

std::string Decoders::describe(const Wishes& wishes) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Routing> routing = routing_;
  const std::string name = name_;
  lock.unlock();
  return routing && !name.empty() ? routing->twin()->describe(wishes, name) : "";
}

}  // namespace jit

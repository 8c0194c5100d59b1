// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/decoders.hpp"

#include <ranges>
#include <utility>

#include "gst/base/object_lock.hpp"

namespace jit {

Decoders::Decoders(Decoding::Host host)
    : host_(std::move(host)),
      pad_(retain(host_.sink_pad)),
      background_([this] { work_in_background(); }) {}

void Decoders::add(const SourceFramePtr& frame, const Decoding::Consumers& consumers,
                   const Offer& offer) {
  if (!shared_) shared_ = std::make_shared<Decoding>(host_);
  Decoding::Consumers sharing;
  std::map<unsigned, Decoding::Consumers> apart;
  for (const auto& each : consumers)
    (own_.contains(each.first->id()) ? apart[each.first->id()] : sharing).push_back(each);
  shared_->serve(sharing, offer);
  shared_->add(frame);
  for (const auto& [id, decoding] : own_) {
    decoding->serve(apart[id], offer);
    decoding->add(frame);
  }
  std::erase_if(own_, [](const auto& each) { return !each.second->is_in_use(); });
  if (!shared_->is_in_use() && own_.empty()) return;
  offer.delivery.live ? background_.request() : work(false);
}

void Decoders::look_back(const BranchPtr& branch, const Offer& offer,
                         std::span<const SourceFramePtr> past) {
  const auto decoding =
      std::make_shared<Decoding>(host_, offer.arrival.traits.arrived - past.front()->coded.arrived);
  decoding->serve({{branch, offer.wish}}, offer);
  for (const SourceFramePtr& frame : past) decoding->add(frame);
  own_[branch->id()] = decoding;
}

// The shared decoder comes first, so that a recording that catches up delays nobody.
std::optional<Decoding::Job> Decoders::next_job(bool pauses, DecodingPtr& of) {
  if (!shared_ || has_any_flag(pad_.get(), GST_PAD_FLAG_FLUSHING)) return std::nullopt;
  of = shared_;
  std::optional<Decoding::Job> job = of->next(pauses);
  std::shared_ptr<Routing> routing = of->routing();
  {
    const std::scoped_lock lock(mutex_);
    routing_.swap(routing);
    name_ = of->decoder_name();
  }
  for (auto each = own_.begin(); !job && each != own_.end(); ++each) {
    of = each->second;
    job = of->next(pauses);
  }
  return job;
}

void Decoders::work(bool pauses) {
  DecodingPtr decoding;
  while (const std::optional<Decoding::Job> job = next_job(pauses, decoding)) job->run();
}

void Decoders::work_in_background() {
  for (;;) {
    DecodingPtr decoding;
    std::optional<Decoding::Job> job;
    {
      const StreamLock lock(pad_.get());
      job = next_job(false, decoding);
    }
    if (!job) return;
    job->run();
  }
}

void Decoders::finish() { work(true); }

void Decoders::reset() {
  if (shared_) std::exchange(shared_, nullptr)->stop();
  for (const auto& [id, decoding] : std::exchange(own_, {})) decoding->stop();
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

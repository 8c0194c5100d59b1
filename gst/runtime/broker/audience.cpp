// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/audience.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"

namespace jit {

Audience::Audience(GstElement* owner, std::function<void()> wishes_changed)
    : owner_(owner), wishes_changed_(std::move(wishes_changed)), alarm_([this] { wake(); }) {}

void Audience::add(const BranchPtr& branch) {
  GST_CAT_INFO_OBJECT(broker_log(), branch->pad(), "added");
  const std::scoped_lock lock(mutex_);
  branches_.emplace(branch->id(), branch);
}

void Audience::remove(const Branch& branch) {
  GST_CAT_INFO_OBJECT(broker_log(), branch.pad(), "removed");
  const std::scoped_lock lock(mutex_);
  branches_.erase(branch.id());
  changed_.notify_all();
}

bool Audience::contains(const Branch& branch) const {
  const std::scoped_lock lock(mutex_);
  return branches_.contains(branch.id());
}

std::vector<BranchPtr> Audience::branches() const {
  const std::scoped_lock lock(mutex_);
  const auto all = branches_ | std::views::values;
  return {all.begin(), all.end()};
}

Audience::Snapshot Audience::snapshot() {
  Snapshot all;
  std::vector<WishPtr> wishes;
  std::unique_lock lock(mutex_);
  for (const BranchPtr& branch : branches_ | std::views::values) {
    if (const WishPtr& wish = all.members.emplace_back(branch, branch->standing().wish).second)
      wishes.push_back(wish);
  }
  const bool differs = wishes != *wishes_;
  if (differs) wishes_ = std::make_shared<std::vector<WishPtr>>(std::move(wishes));
  all.wishes = wishes_;
  lock.unlock();
  if (differs) wishes_changed_();
  return all;
}

void Audience::set_unlinked(Unlinked rule) {
  const std::scoped_lock lock(mutex_);
  unlinked_ = rule;
  changed_.notify_all();
}

Audience::Unlinked Audience::unlinked() const {
  const std::scoped_lock lock(mutex_);
  return unlinked_;
}

bool Audience::has_link() const {
  const std::scoped_lock lock(mutex_);
  return has_link_locked();
}

bool Audience::has_link_locked() const {
  return std::ranges::any_of(branches_ | std::views::values, [](const BranchPtr& branch) {
    return gst_pad_is_linked(branch->pad()) != FALSE;
  });
}

void Audience::set_flushing(bool flushing) {
  const std::scoped_lock lock(mutex_);
  flushing_ = flushing;
  new_failure_ = false;
  changed_.notify_all();
}

void Audience::note_change(const Branch& branch) {
  const std::scoped_lock lock(mutex_);
  new_failure_ |= branch.standing().hopeless;
  woken_ = true;  // A query may be due now, which the source's thread is to queue.
  changed_.notify_all();
}

bool Audience::take_new_failure() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(new_failure_, false);
}

void Audience::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

void Audience::await_answers() {
  await_each([](const Branch::Standing& each) { return *each.asked_at + kPatience; });
}

void Audience::await_wishes() {
  await_each([](const Branch::Standing& each) {
    if (each.status != Branch::Status::kServed) return *each.asked_at + kPatience;
    return each.wish ? Time() : Time::max();
  });
}

void Audience::await_each(const std::function<Time(const Branch::Standing&)>& deadline) {
  for (const BranchPtr& branch : branches()) branch->queue_caps_query();
  await("the consumers' answers", [&] {
    Time latest;
    for (const BranchPtr& branch : branches_ | std::views::values) {
      if (const Branch::Standing each = branch->standing(); each.asked_at)
        latest = std::max(latest, deadline(each));
    }
    return latest;
  });
}

Audience::Outlook Audience::outlook() const {
  const std::scoped_lock lock(mutex_);
  return outlook_locked();
}

Audience::Outlook Audience::outlook_locked() const {
  if (flushing_) return Outlook::kFlushing;
  const auto is_ready = [](const BranchPtr& branch) { return branch->standing().ready; };
  const bool goes = new_failure_ || (unlinked_ != Unlinked::kHold && !has_link_locked()) ||
                    std::ranges::any_of(branches_ | std::views::values, is_ready);
  return goes ? Outlook::kGo : Outlook::kWait;
}

void Audience::await_consumer() {
  await("a consumer", [this] {
    return std::exchange(woken_, false) || outlook_locked() != Outlook::kWait ? Time()
                                                                              : Time::max();
  });
}

void Audience::await(const char* what, const std::function<Time()>& deadline) {
  std::unique_lock lock(mutex_);
  if (flushing_ || deadline() <= now()) return;
  lock.unlock();
  GST_CAT_DEBUG_OBJECT(broker_log(), owner_, "waiting for %s", what);
  const Blocked blocked;
  lock.lock();
  for (Time until = deadline(); !flushing_ && now() < until; until = deadline()) {
    if (until != Time::max()) alarm_.set(until);
    changed_.wait(lock);
  }
  alarm_.cancel();
  changed_.notify_all();  // Another waiter may have counted on the alarm.
  lock.unlock();
  GST_CAT_DEBUG_OBJECT(broker_log(), owner_, "no longer waiting for %s", what);
}

}  // namespace jit

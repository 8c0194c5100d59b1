// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/service/desk.hpp"

#include <stdexcept>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/stage/stats.hpp"

namespace jit::service {

class Desk::Line final : public ServerEnd {
 public:
  Line(std::shared_ptr<Desk> desk, ClientId id) : desk_(std::move(desk)), id_(id) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  ~Line() override {
    std::map<Rota::Key, Job> left;  // Their buffers go after the lock.
    const std::scoped_lock lock(desk_->mutex_);
    auto& waiting = desk_->waiting_;
    for (auto each = waiting.lower_bound({id_, 0}); each != waiting.lower_bound({id_ + 1, 0});)
      left.insert(waiting.extract(each++));
    desk_->clients_.erase(id_);
    desk_->rota_.remove_client(id_);
    guarded(nullptr, [this] { desk_->publish(); });
  }

  void book(const Booking& booking) override {
    const std::scoped_lock lock(desk_->mutex_);
    if (desk_->closed_) return;
    if (desk_->rota_.calls_of(id_) >= kMaxCallsOfClient)
      throw std::length_error("It has over " + std::to_string(kMaxCallsOfClient) + " calls open.");
    desk_->rota_.book(now(), id_, booking);
    desk_->publish();
  }

  void cancel(CallId call) override {
    const std::scoped_lock lock(desk_->mutex_);
    if (!desk_->waiting_.contains({id_, call}) && desk_->rota_.cancel({id_, call}))
      desk_->publish();
  }

  void submit(Call call) override {
    const GstCaps* caps = call.frame.caps.get();
    if (caps != nullptr ? !gst_caps_can_intersect(caps, desk_->wish_.get())
                        : !gst_caps_is_any(desk_->wish_.get()))
      throw std::invalid_argument("It has sent a frame that the service does not take.");
    const std::scoped_lock lock(desk_->mutex_);
    if (desk_->closed_) return;
    const Rota::Key key{id_, call.id};
    const Time time = now();
    if (!desk_->rota_.arrive(time, key))
      throw std::invalid_argument("It has sent a frame that it has not booked.");
    desk_->waiting_.emplace(key, Job{id_, std::move(call), time});
    desk_->changed_.notify_all();
  }

 private:
  std::shared_ptr<Desk> desk_;
  ClientId id_;
};

Desk::Desk(CapsPtr wish, std::size_t lanes, std::function<void()> answered)
    : wish_(std::move(wish)), answered_(std::move(answered)), rota_(lanes), alarm_([this] {
        const std::scoped_lock lock(mutex_);
        publish();
        changed_.notify_all();
      }) {}

std::unique_ptr<ServerEnd> Desk::connect(std::shared_ptr<ClientEnd> client) {
  std::unique_lock lock(mutex_);
  const ClientId id = next_client_++;
  if (closed_) {
    client->close("");
  } else {
    client->open(share(wish_));
    clients_[id] = std::move(client);
    rota_.add_client(id);
    publish();
  }
  lock.unlock();
  return std::make_unique<Line>(shared_from_this(), id);
}

void Desk::close() {
  std::map<Rota::Key, Job> left;
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  for (const auto& [id, client] : std::exchange(clients_, {})) client->close("");
  left.swap(waiting_);
  alarm_.cancel();
  changed_.notify_all();
}

void Desk::publish() {
  if (closed_) return;
  const Rota::News news = rota_.plan(now());
  for (const auto& [id, table] : news.timetables) clients_.at(id)->hear(table);
  if (news.review) alarm_.set(*news.review);
}

Desk::Jobs Desk::take(Rota::Lane lane, std::size_t max, Time deadline) {
  std::unique_lock lock(mutex_);
  for (bool is_first = true; !closed_; is_first = false) {
    const Time time = now();
    const Rota::Batch batch = rota_.take(time, lane, max);
    if (is_first || !batch.calls.empty()) publish();
    Jobs jobs;
    for (const Rota::Key& key : batch.calls)
      jobs.push_back(std::move(waiting_.extract(key).mapped()));
    if (!jobs.empty()) {
      GST_CAT_LOG(service_log(), "lane %zu takes %zu frames", lane, jobs.size());
      ++batches_;
      return jobs;
    }
    if (time >= deadline) break;
    if (batch.retry) GST_CAT_LOG(service_log(), "lane %zu waits for more frames", lane);
    // An earlier ring has this thread set the alarm again.
    if (const Time until = std::min(batch.retry.value_or(deadline), deadline); until != Time::max())
      alarm_.set(until);
    changed_.wait(lock);
  }
  return {};
}

void Desk::answer(const Job& job, Answer answer) {
  std::unique_lock lock(mutex_);
  ++(answer.failure.empty() ? served_ : failed_);
  answer.call = job.call.id;
  answer.held = now() - job.arrived;
  if (const auto client = clients_.find(job.client); client != clients_.end())
    client->second->answer(std::move(answer));
  lock.unlock();
  if (answered_) answered_();
}

void Desk::spoil(Rota::Lane lane) {
  const std::scoped_lock lock(mutex_);
  rota_.spoil(lane);
}

void Desk::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  set_field(fields, "served", served_);
  set_field(fields, "batches", batches_);
  set_field(fields, "failed", failed_);
  set_field(fields, "clients", std::uint64_t{clients_.size()});
  set_field(fields, "cost", rota_.costs().of(1));
}

}  // namespace jit::service

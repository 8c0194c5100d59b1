// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/service/farm.hpp"

#include <ranges>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"

namespace jit::service {

class Farm::End final : public ClientEnd {
 public:
  End(Farm& farm, ServerId id) : farm_(farm), id_(id) {}

  void open(CapsPtr wish) override {
    const std::scoped_lock lock(farm_.mutex_);
    if (Server* server = find()) server->wish = std::move(wish);
  }

  void hear(const Timetable& table) override {
    const std::scoped_lock lock(farm_.mutex_);
    Server* server = find();
    if (server == nullptr || !server->wish) return;
    farm_.wake(farm_.dispatcher_.hear(now(), id_, table));
    if (!std::exchange(server->heard, true)) farm_.tell_all({server->name, std::nullopt});
  }

  void answer(Answer answer) override {
    const std::scoped_lock lock(farm_.mutex_);
    const auto whose = farm_.dispatcher_.answer(now(), id_, answer.call, answer.held);
    farm_.wake(farm_.dispatcher_.stalled());
    if (!whose) return;
    farm_.members_.at(whose->first).answers.emplace_back(whose->second, std::move(answer));
    farm_.wake({whose->first});
  }

  void close(const std::string& cause) override {
    const std::scoped_lock lock(farm_.mutex_);
    auto gone = farm_.servers_.extract(id_);
    if (!gone) return;
    farm_.closed_.push_back(std::move(gone.mapped().end));
    farm_.dispatcher_.remove_server(now(), id_, !cause.empty());
    if (gone.mapped().heard) farm_.tell_all({gone.mapped().name, cause});
  }

 private:
  Server* find() {
    const auto found = farm_.servers_.find(id_);
    return found != farm_.servers_.end() ? &found->second : nullptr;
  }

  Farm& farm_;
  ServerId id_;
};

std::shared_ptr<Farm> Farm::obtain(const std::string& key, const MakeFinder& make_finder) {
  struct Farms {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<Farm>> by_key;
  };
  static auto* const all = new Farms;  // Pipelines may outlive static objects.
  const std::scoped_lock lock(all->mutex);
  std::erase_if(all->by_key, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Farm> farm = all->by_key[key].lock();
  if (farm) return farm;
  farm = std::make_shared<Farm>();
  farm->finder_ = make_finder(*farm);
  all->by_key[key] = farm;
  return farm;
}

// The servers' ends go while the rest is still there for what they say meanwhile.
Farm::~Farm() {
  finder_.reset();
  std::unique_lock lock(mutex_);
  const std::map<ServerId, Server> servers = std::exchange(servers_, {});
  const std::vector<std::shared_ptr<ServerEnd>> closed = std::exchange(closed_, {});
  lock.unlock();
}

void Farm::add_server(const std::string& name, const Connect& connect) {
  std::unique_lock lock(mutex_);
  const ServerId id = next_id_++;
  servers_[id].name = name;
  lock.unlock();
  std::shared_ptr<ServerEnd> end = connect(std::make_shared<End>(*this, id));
  lock.lock();
  if (const auto server = servers_.find(id); server != servers_.end()) {
    server->second.end = std::move(end);
  } else {
    closed_.push_back(std::move(end));
  }
  send_orders(lock);
}

void Farm::set_trouble(std::string trouble) {
  const std::scoped_lock lock(mutex_);
  trouble_ = std::move(trouble);
}

std::string Farm::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

std::size_t Farm::callers() const {
  const std::scoped_lock lock(mutex_);
  return members_.size();
}

void Farm::wake(const Dispatcher::Callers& callers) {
  for (const CallerId id : callers) members_.at(id).wake();
}

void Farm::tell_all(const PeerNews& news) {
  GST_CAT_INFO(service_log(), "the server %s has %s. %s", news.server.c_str(),
               news.cause ? "gone" : "come", news.cause.value_or("").c_str());
  for (Member& member : members_ | std::views::values) {
    member.peers.push_back(news);
    member.wake();
  }
}

CallerId Farm::add_caller(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  Member& member = members_[next_id_] = {std::move(wake)};
  for (const Server& server : servers_ | std::views::values) {
    if (server.heard) member.peers.push_back({server.name, std::nullopt});
  }
  return next_id_++;
}

void Farm::remove_caller(CallerId id) {
  std::unique_lock lock(mutex_);
  dispatcher_.remove_caller(id);
  members_.erase(id);
  send_orders(lock);
}

void Farm::flush(CallerId id) {
  std::unique_lock lock(mutex_);
  dispatcher_.remove_caller(id);
  send_orders(lock);
}

Farm::News Farm::step(CallerId id, const Dispatcher::Stream& stream,
                      std::optional<FrameId> arrived) {
  std::unique_lock lock(mutex_);
  const Time time = now();
  if (arrived) dispatcher_.arrive(time, id, *arrived);
  Member& member = members_.at(id);
  News news{.progress = dispatcher_.step(time, id, stream),
            .wishes = {},
            .answers = std::exchange(member.answers, {}),
            .peers = std::exchange(member.peers, {}),
            .wish = dispatcher_.wish(time, id),
            .window = dispatcher_.window(),
            .servers = dispatcher_.servers()};
  for (const Dispatcher::Assignment& each : news.progress.assignments)
    news.wishes[each.server] = share(servers_.at(each.server).wish);
  send_orders(lock);
  return news;
}

void Farm::submit(ServerId server, Call call) {
  std::unique_lock lock(mutex_);
  orders_.emplace_back(server, std::move(call));
  send_orders(lock);
}

void Farm::withdraw(CallId call) {
  std::unique_lock lock(mutex_);
  dispatcher_.withdraw(call);
  send_orders(lock);
}

// One thread at a time does so for all, which keeps the order.
void Farm::send_orders(std::unique_lock<std::mutex>& lock) {
  for (const auto& [server, order] : dispatcher_.take_orders())
    std::visit([&, id = server](const auto& each) { orders_.emplace_back(id, each); }, order);
  if (std::exchange(sending_, true)) return;
  while (!orders_.empty()) {
    const auto server = servers_.find(orders_.front().first);
    std::shared_ptr<ServerEnd> end = server != servers_.end() ? server->second.end : nullptr;
    if (server != servers_.end() && !end) break;  // add_server() is about to go on from here.
    std::optional<Order> order = std::move(orders_.front().second);
    orders_.pop_front();
    lock.unlock();
    guarded(nullptr, [&] {
      if (!end) return;
      if (const auto* booking = std::get_if<Booking>(&*order)) end->book(*booking);
      if (const auto* cancel = std::get_if<Dispatcher::Cancel>(&*order)) end->cancel(cancel->call);
      if (auto* call = std::get_if<Call>(&*order)) end->submit(std::move(*call));
    });
    order.reset();
    end.reset();
    lock.lock();
  }
  sending_ = false;
  const std::vector<std::shared_ptr<ServerEnd>> closed = std::exchange(closed_, {});
  lock.unlock();
}

}  // namespace jit::service

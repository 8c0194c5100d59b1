// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/service/remote_farm.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "gst/base/text.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/link/dialer.hpp"
#include "plugins/jitnet/service/client_link.hpp"

namespace jit::net {
namespace {

// A process links to this many servers, or to one for each caller if that is more. A link costs two
// threads and six descriptors here, and one of a server's 256 places.
constexpr std::size_t kUsualServers = 32;
// Nothing tells of a new caller, or that a server which is no longer listed has gone.
constexpr Duration kChoiceInterval = 500ms;

// The farm owns its end, and the session's threads need the link too.
class SharedEnd final : public service::ServerEnd {
 public:
  explicit SharedEnd(std::shared_ptr<ClientLink> link) : link_(std::move(link)) {}
  void book(const service::Booking& booking) override { link_->book(booking); }
  void cancel(service::CallId call) override { link_->cancel(call); }
  void submit(service::Call call) override { link_->submit(std::move(call)); }

 private:
  std::shared_ptr<ClientLink> link_;
};

/// Keeps a farm connected to one server. With no `entry`, that is at the route's own address.
class ServerDialer final : private Session::Listener, public Dialer {
 public:
  ServerDialer(service::Farm& farm, const Route& route, std::optional<Entry> entry)
      : Dialer(nullptr, *this),
        farm_(farm),
        route_(route),
        entry_(std::move(entry)),
        name_(percent_escaped((entry_ ? entry_->public_address() : route.address()).uri())) {
    play();
  }
  // The server has done nothing wrong, so its frames are not to blame.
  ~ServerDialer() override {
    stop();
    if (is_linked_) guarded(nullptr, [this] { link_->lose(""); });
  }
  ServerDialer(const ServerDialer&) = delete;
  ServerDialer& operator=(const ServerDialer&) = delete;

  /// The farm has this server, and has yet to be told of its end. Any thread may ask.
  [[nodiscard]] bool is_linked() const { return is_linked_; }

 private:
  std::variant<Target, Bye> find(const std::stop_token& /*stop*/, std::size_t misses) override {
    link_.reset();
    session_.reset();
    return route_.target_of(entry_ ? *entry_ : route_.direct_entry(misses));
  }

  // Callers wait for a server for ever, whatever one has said.
  void report(Bye& bye, bool /*was_connected*/) override {
    bye.final = false;
    farm_.set_trouble("Cannot use the server " + name_ + ". " + bye.reason);
    if (is_linked_.exchange(false)) link_->lose(session_->was_dismissed() ? "" : bye.reason);
  }

  Request request() override { return {CapsPtr(gst_caps_new_any()), {}, true}; }
  bool relents() override { return false; }
  [[nodiscard]] bool is_live() const override { return true; }

  void connected() override {
    session_ = session();
    farm_.add_server(name_, [this](std::shared_ptr<service::ClientEnd> end) {
      link_ = std::make_shared<ClientLink>(session_, std::move(end));
      is_linked_ = true;
      return std::make_unique<SharedEnd>(link_);
    });
  }

  void hear(const Message& message) override {
    if (link_) link_->hear(message);
  }

  void deliver(Message message, BufferPtr /*data*/, Duration ahead) override {
    link_->deliver(message, ahead);
  }

  service::Farm& farm_;
  const Route& route_;
  const std::optional<Entry> entry_;
  const std::string name_;

  // For the dialer's thread. They change only while there is no data connection.
  std::shared_ptr<Session> session_;
  std::shared_ptr<ClientLink> link_;

  std::atomic<bool> is_linked_ = false;
};

/// Follows the directory, and keeps a dialer for each server that this process has chosen.
class RemoteFinder final : public service::Farm::Finder {
 public:
  RemoteFinder(const LinkPlace& place, service::Farm& farm) : farm_(farm), route_(place) {
    if (route_.directory() == nullptr) {
      farm.set_trouble("Nothing answers there.");
      dialers_[""] = std::make_unique<ServerDialer>(farm, route_, std::nullopt);
      return;
    }
    farm.set_trouble(kNobody);
    watch_ = route_.directory()->watch(
        [this](Directory::Change change, const Entry& entry) { note(change, entry); },
        [this](const std::string& trouble) {
          const std::scoped_lock lock(mutex_);
          outage_ = trouble;
          has_news_ = true;
          changed_.notify_all();
        });
    thread_.start("link:farm", [this](const std::stop_token& stop) { run(stop); });
  }

  ~RemoteFinder() override {
    watch_.reset();
    thread_.request_stop();
    thread_.join();
    for (const auto& dialer : dialers_ | std::views::values) dialer->give_up();
  }
  RemoteFinder(const RemoteFinder&) = delete;
  RemoteFinder& operator=(const RemoteFinder&) = delete;

 private:
  static constexpr const char* kNobody = "No jitserve offers it.";
  using Entries = std::map<std::string, Entry>;

  void note(Directory::Change change, const Entry& entry) {
    const std::string& name = route_.address().name;
    const std::scoped_lock lock(mutex_);
    const bool has_recovered = change != Directory::Change::kRemoved && !outage_.empty();
    if (has_recovered) outage_.clear();
    const bool was_listed = listed_.erase(entry.address.name) > 0;
    const bool is_listed = change != Directory::Change::kRemoved &&
                           (entry.service.empty() ? entry.address.name : entry.service) == name;
    if (is_listed) listed_[entry.address.name] = entry;
    if (!was_listed && !is_listed && !has_recovered) return;
    has_news_ = true;
    changed_.notify_all();
  }

  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, kChoiceInterval, [this] { return has_news_; });
      has_news_ = false;
      const Entries listed = listed_;
      const std::string outage = outage_;
      lock.unlock();
      try {
        if (!stop.stop_requested()) choose(listed, outage.empty() ? kNobody : outage);
      } catch (const std::exception& error) {
        farm_.set_trouble(error.what());
      }
    }
  }

  // Rendezvous hashing: each process has an order of its own, so all servers get about as many
  // clients, and one that comes or goes changes one link at most. A server that has restarted on
  // its port has the same rank as the entry that it has left behind.
  [[nodiscard]] std::string rank_of(const Target& target) const {
    return entry_id(id_ + ' ' + target.endpoint + ' ' + target.publisher_key);
  }

  void choose(const Entries& listed, std::string trouble) {
    std::map<std::string, const Entry*> ranked;
    for (const Entry& entry : listed | std::views::values) {
      const std::variant<Target, Bye> found =
          entry.service.empty() ? Bye{false, kIsStream} : route_.target_of(entry);
      if (const auto* target = std::get_if<Target>(&found)) {
        ranked[rank_of(*target)] = &entry;
      } else {
        trouble = "Cannot use " + percent_escaped(entry.public_address().uri()) + ". " +
                  std::get<Bye>(found).reason;
      }
    }
    // A link outlasts an outage of the directory, and only the link can tell how a server has
    // ended.
    for (const auto& [rank, dialer] : dialers_) {
      if (dialer->is_linked()) ranked.emplace(rank, nullptr);
    }
    const std::size_t max = std::max(kUsualServers, farm_.callers());
    while (ranked.size() > max) ranked.erase(std::prev(ranked.end()));

    std::erase_if(dialers_, [&](const auto& each) { return !ranked.contains(each.first); });
    if (ranked.empty()) farm_.set_trouble(std::move(trouble));
    for (const auto& [rank, entry] : ranked) {
      if (!dialers_.contains(rank))
        dialers_.emplace(rank, std::make_unique<ServerDialer>(farm_, route_, *entry));
    }
  }

  service::Farm& farm_;
  const Route route_;
  const std::string id_ = std::to_string(new_unit_id());
  /// Its end waits for the last goodbye, which should not hold up the choice of servers.
  const std::shared_ptr<Network> network_ = Network::get();
  std::map<std::string, std::unique_ptr<ServerDialer>> dialers_;  ///< By rank, for its thread.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Entries listed_;  ///< The service's servers, and a stream of its name.
  std::string outage_;
  bool has_news_ = false;

  std::unique_ptr<Directory::Watch> watch_;
  StoppableThread thread_;
};

}  // namespace

std::shared_ptr<service::Farm> remote_farm(const LinkPlace& place) {
  std::string key = Address::parse(place.uri).uri();
  for (const std::string& each : {place.directory, place.group, place.key_file, place.trusted_keys})
    key += '\0' + each;
  return service::Farm::obtain(
      key, [&](service::Farm& farm) { return std::make_unique<RemoteFinder>(place, farm); });
}

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/service/remote_listing.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "gst/base/log.hpp"
#include "plugins/jitnet/wire/calls.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

constexpr const char* kDoesNotRead = "It does not read what it is sent.";

}  // namespace

/// One process's callers. The Server calls it as a subscriber, and the Desk as a client. Its lock
/// comes after both of theirs.
class RemoteListing::Client final : public Server::Subscriber, public service::ClientEnd {
 public:
  Client(RemoteListing& listing, SubscriberChannel channel)
      : listing_(listing), channel_(std::move(channel)), calls_(channel_.memory.get()) {}

  /// The desk holds this client until end().
  void attach(std::unique_ptr<service::ServerEnd> desk) { desk_ = std::move(desk); }

  void receive(Message message) override {
    std::visit(Overloaded{[this](service::Booking& booking) { desk_->book(booking); },
                          [this](Cancel& cancel) { desk_->cancel(cancel.call); },
                          [this](Piece& piece) { read(piece.bytes); },
                          [this](Ack&) {
                            const std::scoped_lock lock(mutex_);
                            answers_.acknowledge();
                            send_answers();
                          },
                          [](Ping&) {}, [](Unknown&) {},
                          [](auto&) { throw Nonsense("a message that is out of place"); }},
               message);
  }

  [[nodiscard]] std::optional<Bye> trouble() const override {
    const std::scoped_lock lock(mutex_);
    return trouble_;
  }

  void end(const std::string& cause) override {
    desk_.reset();
    if (!listing_.posts_.is_full()) {
      listing_.posts_.post([owner = listing_.owner_, peer = channel_.peer, cause] {
        post_lost(owner, peer, cause);
      });
    }
    if (!cause.empty()) listing_.warn("Dropped the callers of " + channel_.peer + ". " + cause);
  }

  void open(CapsPtr wish) override {
    speak([&] { tell(Terms{system_memory_types(wish.get())}); });
  }

  void hear(const service::Timetable& table) override {
    speak([&] { tell(table); });
  }

  void answer(service::Answer answer) override {
    speak([&] {
      if (const auto call = open_.extract(answer.call)) open_weight_ -= call.mapped();
      if (answers_.weight() > kMaxCallWeight) throw NetError(kDoesNotRead);
      answers_.add(to_records(std::move(answer), channel_.memory.get()));
      send_answers();
    });
  }

  // The Server would say it only at its next review, and frames would come meanwhile.
  void close(const std::string& cause) override {
    speak([&] { channel_.tell(trouble_.emplace(Bye{false, cause})); });
  }

 private:
  // What goes wrong with one client must not reach the desk's workers.
  void speak(const auto& action) {
    const std::scoped_lock lock(mutex_);
    try {
      if (!trouble_) action();
    } catch (const NetError& error) {
      trouble_ = Bye{false, error.what()};
    }
  }

  void tell(const Message& message) const {
    if (!channel_.send(channel_.control_id, message)) throw NetError(kDoesNotRead);
  }

  // It needs the lock.
  void send_answers() {
    while (std::optional<Piece> piece = answers_.next()) {
      if (!channel_.send(channel_.data_id, std::move(*piece))) throw NetError(kDoesNotRead);
    }
  }

  void read(std::string_view bytes) {
    speak([this] { tell(Ack{}); });
    while (auto whole = calls_.take_call(bytes, room())) {
      std::unique_lock lock(mutex_);
      Reader::require(open_.emplace(whole->call.id, whole->weight).second, "the same call twice");
      open_weight_ += whole->weight;
      lock.unlock();
      desk_->submit(std::move(whole->call));
    }
  }

  [[nodiscard]] std::size_t room() const {
    const std::scoped_lock lock(mutex_);
    return kMaxCallWeight - open_weight_;
  }

  RemoteListing& listing_;
  const SubscriberChannel channel_;

  // These need the Server's lock.
  std::unique_ptr<service::ServerEnd> desk_;
  CallReader calls_;

  mutable std::mutex mutex_;
  std::map<service::CallId, std::size_t> open_;  ///< The weights of the calls that the desk has.
  std::size_t open_weight_ = 0;
  PieceWriter answers_;
  std::optional<Bye> trouble_;
};

RemoteListing::RemoteListing(GstElement* owner, const LinkPlace& place, bool insecure,
                             std::shared_ptr<service::Desk> desk)
    : owner_(owner), desk_(std::move(desk)), posts_(owner), publication_(place, insecure, *this) {}

std::shared_ptr<Server::Subscriber> RemoteListing::serve(SubscriberChannel channel,
                                                         Request /*request*/) {
  if (!posts_.is_full())
    posts_.post([owner = owner_, peer = channel.peer] { post_connected(owner, peer); });
  const auto client = std::make_shared<Client>(*this, std::move(channel));
  client->attach(desk_->connect(client));
  return client;
}

void RemoteListing::warn(const std::string& text) {
  GST_CAT_WARNING_OBJECT(link_log(), owner_, "%s", text.c_str());
  if (posts_.is_full() || !warnings_.allows()) return;
  posts_.post([owner = owner_, text] {
    GST_ELEMENT_WARNING(owner, RESOURCE, WRITE, ("%s", text.c_str()), (nullptr));
  });
}

}  // namespace jit::net

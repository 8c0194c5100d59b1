// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/service/client_link.hpp"

#include <utility>

#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {

void ClientLink::book(const service::Booking& booking) {
  const std::scoped_lock lock(mutex_);
  if (!farm_) return;
  paced_.erase(booking.call);
  if (booking.paced) paced_.insert(booking.call);
  session_->tell(booking);
}

void ClientLink::cancel(service::CallId call) {
  const std::scoped_lock lock(mutex_);
  paced_.erase(call);
  if (farm_) session_->tell(Cancel{call});
}

void ClientLink::submit(service::Call call) {
  Records records;
  try {
    records = to_records(call, session_->ahead(), session_->memory().get());
  } catch (const NetError& error) {
    cancel(call.id);
    const std::scoped_lock lock(mutex_);
    if (farm_) farm_->answer({.call = call.id, .failure = error.what()});
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!farm_) return;
  (paced_.erase(call.id) > 0 ? urgent_ : others_)
      .push_back({call.id, std::move(records), call.wants_frames});
  send_calls();
}

bool ClientLink::start_next_call() {
  std::deque<Waiting>& queue = urgent_.empty() ? others_ : urgent_;
  if (queue.empty()) return false;
  Waiting& next = queue.front();
  const std::size_t weight = weight_of(next.records);
  if (sent_weight_ + weight > kMaxCallWeight) return false;
  sent_weight_ += weight;
  sent_[next.id] = {weight, next.wants_frames};
  pieces_.add(std::move(next.records));
  queue.pop_front();
  return true;
}

void ClientLink::send_calls() try {
  while (pieces_.has_room()) {
    if (std::optional<Piece> piece = pieces_.next()) {
      session_->tell(std::move(*piece));
    } else if (!start_next_call()) {
      return;
    }
  }
} catch (const NetError& error) {
  session_->lose(error.what());
}

void ClientLink::hear(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (!farm_) return;
  if (const auto* terms = std::get_if<Terms>(&message); terms != nullptr && !is_open_) {
    CapsPtr wish = share(terms->wish);
    if (const auto refusal = untrusted::limit_wish(wish)) throw NetError(*refusal);
    if (gst_caps_is_empty(wish.get())) throw NetError("It takes no frames in system memory.");
    is_open_ = true;
    farm_->open(std::move(wish));
  } else if (const auto* table = std::get_if<service::Timetable>(&message);
             table != nullptr && is_open_) {
    farm_->hear(*table);
  } else if (std::holds_alternative<Ack>(message)) {
    pieces_.acknowledge();
    send_calls();
  } else {
    Reader::require(std::holds_alternative<Unknown>(message), "a message that is out of place");
  }
}

void ClientLink::deliver(const Message& message, Duration ahead) {
  if (std::holds_alternative<Unknown>(message)) return;
  const auto* piece = std::get_if<Piece>(&message);
  if (piece == nullptr) throw Nonsense("a message that is out of place");
  std::string_view bytes = piece->bytes;
  while (std::optional<service::Answer> answer = answers_.take_answer(bytes, ahead)) {
    // A frame that is back can be drawn on with no copy.
    if (const auto& memory = session_->memory()) memory->collect();
    const std::scoped_lock lock(mutex_);
    if (!farm_) return;
    const auto call = sent_.extract(answer->call);
    Reader::require(!call.empty(), "an answer to a call that it has not had");
    Reader::require(call.mapped().wants_frames || answer->frames.empty(),
                    "frames that were not asked for");
    sent_weight_ -= call.mapped().weight;
    farm_->answer(std::move(*answer));
    send_calls();
  }
}

// The farm may keep this link for a while, and a camera needs its buffers back.
void ClientLink::lose(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  urgent_.clear();
  others_.clear();
  pieces_ = {};
  std::exchange(farm_, nullptr)->close(cause);
}

}  // namespace jit::net

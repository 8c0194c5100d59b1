// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <nats/nats.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gst/base/handles.hpp"
#include "gst/names/address.hpp"

namespace jit::net::nats {

/// A request on a connection has failed in a way that may pass. Any other NetError needs a setting
/// to be changed.
class Outage : public NetError {
  using NetError::NetError;
};

/// How long a server has for one answer.
constexpr std::chrono::milliseconds kAnswerTime{2000};

using ConnectionPtr = std::unique_ptr<natsConnection, Releaser<natsConnection_Destroy>>;

/// Why this thread's last call of libnats failed, as valid UTF-8.
std::string cause_of(natsStatus status);

/// How long an entry lasts unless it is renewed, in a bucket that we make on one server.
constexpr std::chrono::seconds kDefaultLifetime{10};

/// The latest value of a key. Revisions count up through the whole bucket.
struct Record {
  std::string id;
  std::uint64_t revision = 0;
  std::string text;         ///< Empty if the key has been deleted.
  std::string publisher{};  ///< Only get() gives it.
};

struct BucketState {
  std::int64_t made_at = 0;
  /// Whatever is older than the first has expired or been replaced.
  std::uint64_t first_revision = 0;
  std::uint64_t last_revision = 0;
  std::chrono::nanoseconds lifetime{};

  [[nodiscard]] bool is_empty() const {
    return first_revision > last_revision || last_revision == 0;
  }
};

using SubscriptionPtr = std::unique_ptr<natsSubscription, Releaser<natsSubscription_Destroy>>;
using FeedPtr = std::unique_ptr<kvWatcher, Releaser<kvWatcher_Destroy>>;

/// The key-value bucket, over one connection. Any thread may call. Each request waits for at most
/// kAnswerTime, and throws Outage or another NetError if it fails.
///
/// Single keys go through the stream under the bucket. libnats' own calls have no conditional
/// delete and no headers, and read from replicas that may lag.
class Bucket {
 public:
  Bucket(ConnectionPtr connection, std::string shown);

  [[nodiscard]] bool is_connected() const;
  /// Nothing if no publisher has made the bucket yet.
  std::optional<BucketState> state();
  /// Makes the bucket if it is missing, and returns the lifetime of its entries.
  std::chrono::nanoseconds prepare();

  std::optional<Record> get(const std::string& id);
  /// Stores the record if the key still has its revision, which is 0 for no value, and returns
  /// the new one. An empty text deletes the key.
  std::optional<std::uint64_t> put(const Record& record);

  /// The latest record of each key in the order of their revisions, then each change. Expiry is
  /// not among them, and a feed falls silent if the server that runs it dies.
  FeedPtr feed();
  /// Nothing if none came in that time.
  std::optional<Record> next(kvWatcher* feed, std::chrono::milliseconds patience);

  /// The server knows that the publisher is there for as long as the result and its process last.
  SubscriptionPtr show_presence(const std::string& publisher);
  bool is_absent(const std::string& publisher);

 private:
  std::chrono::nanoseconds make();
  [[noreturn]] void fail(natsStatus status, jsErrCode code = {});

  ConnectionPtr connection_;
  std::unique_ptr<jsCtx, Releaser<jsCtx_Destroy>> jetstream_;
  std::string shown_;
  /// Zero until prepare() has seen the bucket, and again after any surprise.
  std::atomic<std::chrono::nanoseconds> lifetime_{};
  std::atomic<bool> is_written_ = false;
};

}  // namespace jit::net::nats

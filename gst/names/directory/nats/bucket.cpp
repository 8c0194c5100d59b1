// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/bucket.hpp"

#include <algorithm>

#include "gst/base/text.hpp"
#include "gst/core/time.hpp"
#include "gst/names/directory/entry_format.hpp"

namespace jit::net::nats {
namespace {

using NatsMessagePtr = std::unique_ptr<natsMsg, Releaser<natsMsg_Destroy>>;

constexpr const char* kBucket = "gst-jit";
constexpr const char* kStream = "KV_gst-jit";
constexpr const char* kKeyPrefix = "$KV.gst-jit.";
constexpr const char* kPresencePrefix = "gst-jit.publisher.";
constexpr const char* kPublisherHeader = "Jit-Publisher";
constexpr std::size_t kRoomForHeaders = 1024;
constexpr int kClusterReplicas = 3;
// A cluster can take 15 s to replace a frozen leader, and nobody can renew an entry meanwhile.
constexpr auto kClusterLifetime = 30s;
constexpr auto kShortestLifetime = 1s;
// The server answers at once for a publisher that is absent. One that is there says nothing.
constexpr auto kPresenceTime = 500ms;

std::string text_of(const void* data, int size) {
  return size > 0 ? std::string(static_cast<const char*>(data), size) : "";
}

}  // namespace

std::string cause_of(natsStatus status) {
  natsStatus last = NATS_OK;
  const char* detail = nats_GetLastError(&last);
  std::string text = detail != nullptr && last == status ? detail : natsStatus_GetText(status);
  // It starts with the place in libnats' source.
  if (const std::size_t end = text.find("): "); text.starts_with('(') && end != std::string::npos)
    text.erase(0, end + 3);
  if (text.empty()) text = natsStatus_GetText(status);
  return valid_utf8(text);
}

Bucket::Bucket(ConnectionPtr connection, std::string shown)
    : connection_(std::move(connection)), shown_(std::move(shown)) {
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = kAnswerTime.count();
  jsCtx* made = nullptr;
  const natsStatus status = natsConnection_JetStream(&made, connection_.get(), &options);
  if (status != NATS_OK) fail(status);
  jetstream_.reset(made);
}

bool Bucket::is_connected() const {
  return natsConnection_Status(connection_.get()) == NATS_CONN_STATUS_CONNECTED;
}

std::optional<BucketState> Bucket::state() {
  jsStreamInfo* info = nullptr;
  jsErrCode code{};
  const natsStatus status = js_GetStreamInfo(&info, jetstream_.get(), kStream, nullptr, &code);
  const std::unique_ptr<jsStreamInfo, Releaser<jsStreamInfo_Destroy>> owned(info);
  if (code == JSStreamNotFoundErr) return std::nullopt;
  if (status != NATS_OK || info->Config == nullptr) fail(status, code);
  const std::chrono::nanoseconds lifetime(info->Config->MaxAge);
  if (lifetime < kShortestLifetime || info->Config->MaxMsgsPerSubject < 1) {
    throw NetError("The bucket " + std::string(kBucket) + " in " + shown_ +
                   " needs a TTL of at least a second, so that dead publishers' entries expire.");
  }
  return BucketState{info->Created, info->State.FirstSeq, info->State.LastSeq, lifetime};
}

std::chrono::nanoseconds Bucket::prepare() {
  if (const std::chrono::nanoseconds known = lifetime_; known != 0ns) return known;
  const std::optional<BucketState> found = state();
  return lifetime_ = found ? found->lifetime : make();
}

// What js_CreateKeyValue() makes, but that does not tell why it failed.
std::chrono::nanoseconds Bucket::make() {
  const std::string keys = std::string(kKeyPrefix) + ">";
  const char* subject = keys.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = kStream;
  config.Subjects = &subject;
  config.SubjectsLen = 1;
  config.MaxMsgsPerSubject = 1;
  config.MaxAge = std::chrono::nanoseconds(kClusterLifetime).count();
  config.MaxMsgSize = kLongestEntry + kRoomForHeaders;
  config.Discard = js_DiscardNew;
  config.AllowRollup = true;
  config.DenyDelete = true;
  // In nats-server 2.9, replicas in memory may not recover from a restart.
  config.Storage = js_FileStorage;
  // A cluster that is still starting must not end up with fewer for good.
  config.Replicas = kClusterReplicas;
  jsErrCode code{};
  natsStatus status = js_AddStream(nullptr, jetstream_.get(), &config, nullptr, &code);
  if (code == JSStreamReplicasNotSupportedErr) {
    config.Replicas = 1;
    config.MaxAge = std::chrono::nanoseconds(kDefaultLifetime).count();
    status = js_AddStream(nullptr, jetstream_.get(), &config, nullptr, &code);
  }
  if (status == NATS_ERR && config.Replicas > 1) {
    throw Outage("The cluster " + shown_ + " cannot make the bucket " + kBucket +
                 " on three servers: " + cause_of(status) + ".");
  }
  if (status != NATS_OK) fail(status, code);
  return std::chrono::nanoseconds(config.MaxAge);
}

std::optional<Record> Bucket::get(const std::string& id) {
  // nats-server 2.9 crashes if it is asked for a message of a stream that it is still making. Such
  // a stream has had no write.
  if (!is_written_) {
    const std::optional<BucketState> found = state();
    if (!found || found->last_revision == 0) return std::nullopt;
    is_written_ = true;
  }
  natsMsg* message = nullptr;
  jsErrCode code{};
  const natsStatus status =
      js_GetLastMsg(&message, jetstream_.get(), kStream, (kKeyPrefix + id).c_str(), nullptr, &code);
  const NatsMessagePtr owned(message);
  // The bucket may have been removed, and be made again.
  if (status != NATS_OK) is_written_ = false;
  if (code == JSNoMessageFoundErr || code == JSStreamNotFoundErr) return std::nullopt;
  if (status != NATS_OK) fail(status, code);
  const char* publisher = nullptr;
  natsMsgHeader_Get(message, kPublisherHeader, &publisher);
  return Record{id, natsMsg_GetSequence(message),
                text_of(natsMsg_GetData(message), natsMsg_GetDataLength(message)),
                publisher != nullptr ? publisher : ""};
}

std::optional<std::uint64_t> Bucket::put(const Record& record) {
  natsMsg* message = nullptr;
  natsStatus status = natsMsg_Create(&message, (kKeyPrefix + record.id).c_str(), nullptr,
                                     record.text.data(), static_cast<int>(record.text.size()));
  const NatsMessagePtr owned(message);
  if (status == NATS_OK) {
    status = record.text.empty()
                 ? natsMsgHeader_Set(message, "KV-Operation", "DEL")
                 : natsMsgHeader_Set(message, kPublisherHeader, record.publisher.c_str());
  }
  if (status != NATS_OK) fail(status);

  jsPubOptions options;
  jsPubOptions_Init(&options);
  options.ExpectLastSubjectSeq = record.revision;
  options.ExpectNoMessage = record.revision == 0;
  jsPubAck* answer = nullptr;
  jsErrCode code{};
  status = js_PublishMsg(&answer, jetstream_.get(), message, &options, &code);
  const std::unique_ptr<jsPubAck, Releaser<jsPubAck_Destroy>> owned_answer(answer);
  if (code == JSStreamWrongLastSequenceErr) {
    lifetime_ = 0ns;
    return std::nullopt;
  }
  if (status != NATS_OK) fail(status, code);
  return answer->Sequence;
}

FeedPtr Bucket::feed() {
  kvStore* store = nullptr;
  natsStatus status = js_KeyValue(&store, jetstream_.get(), kBucket);
  const std::unique_ptr<kvStore, Releaser<kvStore_Destroy>> owned(store);
  kvWatcher* watcher = nullptr;
  if (status == NATS_OK) status = kvStore_WatchAll(&watcher, store, nullptr);
  if (status != NATS_OK) fail(status);
  return FeedPtr(watcher);
}

std::optional<Record> Bucket::next(kvWatcher* feed, std::chrono::milliseconds patience) {
  kvEntry* entry = nullptr;
  // An empty result only marks the end of what there was at the start.
  while (entry == nullptr) {
    const natsStatus status = kvWatcher_Next(&entry, feed, std::max(patience, 1ms).count());
    if (status == NATS_TIMEOUT) return std::nullopt;
    if (status != NATS_OK) fail(status);
  }
  const std::unique_ptr<kvEntry, Releaser<kvEntry_Destroy>> owned(entry);
  return Record{kvEntry_Key(entry), kvEntry_Revision(entry),
                text_of(kvEntry_Value(entry), kvEntry_ValueLen(entry))};
}

SubscriptionPtr Bucket::show_presence(const std::string& publisher) {
  natsSubscription* made = nullptr;
  natsStatus status =
      natsConnection_SubscribeSync(&made, connection_.get(), (kPresencePrefix + publisher).c_str());
  SubscriptionPtr subscription(made);
  // Nobody reads what comes.
  if (status == NATS_OK) status = natsSubscription_SetPendingLimits(made, 1, 1);
  if (status != NATS_OK) fail(status);
  return subscription;
}

bool Bucket::is_absent(const std::string& publisher) {
  // It is a peer's text, and goes into a subject.
  if (!g_uuid_string_is_valid(publisher.c_str())) return false;
  natsMsg* answer = nullptr;
  const natsStatus status =
      natsConnection_Request(&answer, connection_.get(), (kPresencePrefix + publisher).c_str(),
                             nullptr, 0, kPresenceTime.count());
  natsMsg_Destroy(answer);
  return status == NATS_NO_RESPONDERS;
}

void Bucket::fail(natsStatus status, jsErrCode code) {
  lifetime_ = 0ns;
  std::string cause = cause_of(status);
  if (code == JSNotEnabledForAccountErr)
    throw NetError("The directory " + shown_ + " cannot be used: JetStream is not enabled for us.");
  // libnats calls this "not enabled", but a cluster between leaders looks the same.
  if (status == NATS_NO_RESPONDERS) cause = "JetStream is not enabled there, or has no leader";
  // A request that is not permitted gets no answer, but an error on the connection.
  const char* unused = nullptr;
  if (natsConnection_GetLastError(connection_.get(), &unused) == NATS_NOT_PERMITTED)
    cause += ", and the server has denied this user a permission";
  throw Outage("The directory " + shown_ + " is out of reach: " + cause + ".");
}

}  // namespace jit::net::nats

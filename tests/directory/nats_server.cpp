// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/directory/nats_server.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <filesystem>
#include <span>
#include <stdexcept>

namespace jit::test {
namespace {

constexpr const char* kBucket = "gst-jit";

// Debian keeps it off an ordinary user's PATH.
std::string server_program() {
  const StringPtr found(g_find_program_in_path("nats-server"));
  return found ? found.get() : "/usr/sbin/nats-server";
}

}  // namespace

void require(natsStatus status) {
  if (status != NATS_OK) throw std::runtime_error(natsStatus_GetText(status));
}

// A server can listen on a port that is bound in this way, and no other program is given it.
Port::Port() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  sockaddr_in place{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof place;
  if (setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_.get(), reinterpret_cast<sockaddr*>(&place), size) != 0 ||
      getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&place), &size) != 0)
    throw std::runtime_error("cannot reserve a port");
  number_ = ntohs(place.sin_port);
}

NatsServer::NatsServer(const std::string& settings, bool has_jetstream) {
  const std::string jetstream = "jetstream { store_dir: \"" + folder_ / "store" + "\" }\n";
  write_file(folder_ / "conf", "listen: \"" + address() + "\"\nlog_file: \"" + folder_ / "log" +
                                   "\"\n" + (has_jetstream ? jetstream : "") + settings + "\n");
  start();
}

void NatsServer::start() {
  write_file(folder_ / "log", "");
  // The server is not ours to check with a sanitizer.
  process_ = std::make_unique<Child>(std::vector<std::string>{
      "env", "-u", "LD_PRELOAD", server_program(), "-c", folder_ / "conf"});
  if (!eventually([&] { return read_file(folder_ / "log").find("is ready") != std::string::npos; }))
    throw std::runtime_error("nats-server failed: " + process_->read_all());
}

void NatsServer::erase_store() const { std::filesystem::remove_all(folder_ / "store"); }

NatsCluster::NatsCluster() {
  std::string routes;
  for (const Port& route : routes_) routes += "\"nats://" + route.address() + "\"\n";
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    servers_.at(i) = std::make_unique<NatsServer>(
        "server_name: s" + std::to_string(i) + "\ncluster { name: test, listen: \"" +
        routes_.at(i).address() + "\", routes: [" + routes + "] }");
  }
  // A stream on all three shows that the leader knows them all.
  const NatsAdmin admin(at(0).url());
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = "ready";
  config.Replicas = 3;
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = std::chrono::milliseconds(std::chrono::seconds(1)).count();
  if (!eventually([&] {
        return js_AddStream(nullptr, admin.jetstream(), &config, &options, nullptr) == NATS_OK;
      }))
    throw std::runtime_error("the cluster does not form");
}

std::string NatsCluster::url() const {
  return servers_[0]->url() + "," + servers_[1]->address() + "," + servers_[2]->address();
}

NatsAdmin::NatsAdmin(const std::string& url) {
  natsOptions* options = nullptr;
  require(natsOptions_Create(&options));
  const std::unique_ptr<natsOptions, Releaser<natsOptions_Destroy>> owned(options);
  require(natsOptions_SetURL(options, url.c_str()));
  require(natsOptions_SetSendAsap(options, true));
  natsConnection* connection = nullptr;
  require(natsConnection_Connect(&connection, options));
  connection_.reset(connection);
  jsCtx* jetstream = nullptr;
  require(natsConnection_JetStream(&jetstream, connection, nullptr));
  jetstream_.reset(jetstream);
}

void NatsAdmin::make_bucket(std::chrono::nanoseconds lifetime, int replicas) const {
  kvConfig config;
  kvConfig_Init(&config);
  config.Bucket = kBucket;
  config.Replicas = replicas;
  config.TTL = lifetime.count();
  kvStore* made = nullptr;
  require(js_CreateKeyValue(&made, jetstream(), &config));
  kvStore_Destroy(made);
}

void NatsAdmin::remove_bucket() const { require(js_DeleteKeyValue(jetstream(), kBucket)); }

NatsAdmin::StorePtr NatsAdmin::store() const {
  kvStore* found = nullptr;
  require(js_KeyValue(&found, jetstream(), kBucket));
  return StorePtr(found);
}

void NatsAdmin::put(const std::string& key, const std::string& value) const {
  require(kvStore_PutString(nullptr, store().get(), key.c_str(), value.c_str()));
}

std::optional<std::string> NatsAdmin::get(const std::string& key) const {
  kvEntry* entry = nullptr;
  if (kvStore_Get(&entry, store().get(), key.c_str()) != NATS_OK) return std::nullopt;
  const std::unique_ptr<kvEntry, Releaser<kvEntry_Destroy>> owned(entry);
  return kvEntry_ValueString(entry);
}

std::pair<int, std::string> NatsAdmin::replicas() const {
  jsStreamInfo* info = nullptr;
  js_GetStreamInfo(&info, jetstream(), "KV_gst-jit", nullptr, nullptr);
  const std::unique_ptr<jsStreamInfo, Releaser<jsStreamInfo_Destroy>> owned(info);
  if (info == nullptr || info->Cluster == nullptr || info->Cluster->Leader == nullptr) return {};
  int count = 1;
  for (const jsPeerInfo* peer : std::span(info->Cluster->Replicas, info->Cluster->ReplicasLen))
    count += peer->Current && !peer->Offline ? 1 : 0;
  return {count, info->Cluster->Leader};
}

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats_directory.hpp"

#include <algorithm>
#include <map>

#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/nats/client.hpp"
#include "gst/names/directory/nats/registration.hpp"
#include "gst/names/directory/nats/watch.hpp"

namespace jit::net {
namespace {

using nats::Bucket;
using nats::Record;

class NatsDirectory : public Directory {
 public:
  explicit NatsDirectory(nats::Url url) : client_(std::make_shared<nats::Client>(std::move(url))) {}

  std::unique_ptr<Registration> add(const Entry& entry, Trouble trouble) override {
    if (entry.address.host.empty()) throw needs_a_host(entry.address.name);
    return nats::keep_listed(client_, entry, std::move(trouble));
  }

  std::optional<Entry> find(const std::string& name, const std::stop_token& stop) override try {
    std::optional<Record> found;
    client_->run(
        [&](const std::shared_ptr<Bucket>& bucket) { found = bucket->get(entry_id(name)); }, stop);
    return found ? decode_fleet_entry(found->text, found->id) : std::nullopt;
  } catch (const nats::Outage&) {
    if (!stop.stop_requested()) throw;
    return std::nullopt;
  }

  std::vector<Entry> list() override {
    std::vector<Entry> entries;
    client_->run([&](const std::shared_ptr<Bucket>& bucket) { entries = read_all(*bucket); });
    std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.address.name; });
    return entries;
  }

  std::unique_ptr<Watch> watch(Listener listener, Trouble trouble) override {
    return nats::watch_bucket(client_, std::move(listener), std::move(trouble));
  }

  [[nodiscard]] bool spans_hosts() const override { return true; }

  [[nodiscard]] std::optional<std::string> socket_path(const std::string& /*name*/) const override {
    return std::nullopt;
  }

 private:
  // The feed may come from a replica that lags, so it is read up to the leader's last revision.
  std::vector<Entry> read_all(Bucket& bucket) const {
    const std::optional<nats::BucketState> state = bucket.state();
    if (!state || state->is_empty()) return {};
    const nats::FeedPtr feed = bucket.feed();
    std::map<std::string, std::optional<Entry>> latest;
    for (std::uint64_t heard = 0; heard < state->last_revision;) {
      const std::optional<Record> record = bucket.next(feed.get(), nats::kAnswerTime);
      if (!record) throw nats::Outage("The directory " + client_->shown() + " sends no list.");
      latest[record->id] = decode_fleet_entry(record->text, record->id);
      heard = record->revision;
    }
    std::vector<Entry> entries;
    for (auto& [id, entry] : latest) {
      if (entry) entries.push_back(std::move(*entry));
    }
    return entries;
  }

  std::shared_ptr<nats::Client> client_;
};

}  // namespace

std::shared_ptr<Directory> open_nats_directory(const std::string& url) {
  return std::make_shared<NatsDirectory>(nats::Url::parse(url));
}

}  // namespace jit::net

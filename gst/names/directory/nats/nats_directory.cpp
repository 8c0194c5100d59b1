// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>
#include "gst/core/time.hpp"
#include "gst/names/directory/backend.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/nats/client.hpp"
#include "gst/names/threads.hpp"

namespace jit::net::nats {
namespace {

// So that two renewals in a row may fail.
constexpr int kRenewalsPerLifetime = 3;

// One publisher's hold on one key. Every write is conditional, so it never changes another's.
class Claim {
 public:
  explicit Claim(std::string name)
      : name_(std::move(name)),
        record_{entry_id(name_), 0, "", StringPtr(g_uuid_string_random()).get()} {}

  /// Returns how long the entry now lasts. Throws NetError if the name is taken.
  std::chrono::nanoseconds write(const std::shared_ptr<Bucket>& bucket, const std::string& text,
                                 const std::string& place) {
    if (bucket != bucket_) {
      presence_ = bucket->show_presence(record_.publisher);
      bucket_ = bucket;
      // If the store is a new one, our revision may be that of a rival's entry in it.
      record_.revision = 0;
    }
    const std::chrono::nanoseconds lifetime = bucket->prepare();
    record_.text = text;
    if (put()) return lifetime;
    const std::optional<Record> found = bucket->get(record_.id);
    if (found && found->publisher != record_.publisher && !(is_free(*found) && wins(*found)))
      throw name_is_taken(name_, place);
    record_.revision = found ? found->revision : 0;
    if (put()) return lifetime;
    throw Outage("The entry of \"" + name_ + "\" in " + place + " keeps changing.");
  }

  /// Without a connection the entry is left to expire.
  void release() try {
    if (!bucket_ || !bucket_->is_connected()) return;
    if (record_.revision == 0) {
      const std::optional<Record> found = bucket_->get(record_.id);
      if (!found || found->publisher != record_.publisher) return;
      record_.revision = found->revision;
    }
    record_.text.clear();
    put();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it expires then too.
  }

 private:
  // A write that gets no answer may have been made, so the revision is unknown until one comes.
  bool put() {
    const Record sent = record_;
    record_.revision = 0;
    record_.revision = bucket_->put(sent).value_or(0);
    return record_.revision != 0;
  }

  // A publisher that has crashed and restarted need not wait for its old entry to expire. One
  // that is only cut off keeps its name from other hosts. Its port may be one that the system
  // chose.
  bool is_free(const Record& found) {
    if (found.text.empty()) return true;
    const std::optional<Entry> theirs = decode_entry(found.text, record_.id);
    const std::optional<Entry> ours = decode_entry(record_.text, record_.id);
    return theirs && ours && theirs->address.host == ours->address.host &&
           bucket_->is_absent(found.publisher);
  }

  // A nats-server 2.9 cluster checks a revision before it orders the writes, so two rivals can both
  // replace it. Only one can create a key, so they draw lots by that. The key expires like any.
  bool wins(const Record& found) {
    const Record lot{found.id + "." + std::to_string(found.revision), 0, "claimed",
                     record_.publisher};
    if (bucket_->put(lot)) return true;
    const std::optional<Record> winner = bucket_->get(lot.id);
    return winner && winner->publisher == record_.publisher;
  }

  std::string name_;
  Record record_;
  std::shared_ptr<Bucket> bucket_;
  SubscriptionPtr presence_;
};

class Renewer : public Directory::Registration {
 public:
  Renewer(std::shared_ptr<Client> client, const Entry& entry, Directory::Trouble trouble)
      : client_(std::move(client)),
        name_(entry.address.name),
        text_(encode_entry(entry)),
        claim_(name_),
        updates_(trouble),
        writes_(std::move(trouble)) {
    const std::chrono::nanoseconds pause = write(text_, {});
    thread_.start("directory:entry",
                  [this, pause](const std::stop_token& stop) { run(pause, stop); });
  }

  void update(const Entry& entry) override {
    Revision revision = revise_entry(name_, entry, true);
    const std::scoped_lock lock(mutex_);
    updates_.report(revision.trouble);
    if (!revision.text || *revision.text == text_) return;
    text_ = std::move(*revision.text);
    is_changed_ = true;
    changed_.notify_one();
  }

 private:
  void run(std::chrono::nanoseconds pause, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      try {
        const std::optional<std::string> text = next_text(std::exchange(pause, retry_time()), stop);
        if (!text) break;
        pause = write(*text, stop);
      } catch (const std::exception& error) {
        writes_.report(error.what());
      }
    }
    claim_.release();
  }

  std::optional<std::string> next_text(std::chrono::nanoseconds pause,
                                       const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, pause, [this] { return is_changed_; });
    is_changed_ = false;
    return stop.stop_requested() ? std::nullopt : std::optional(text_);
  }

  // Returns the time to the next renewal.
  std::chrono::nanoseconds write(const std::string& text, const std::stop_token& stop) {
    std::chrono::nanoseconds lifetime{};
    const std::string outage = client_->run(
        [&](const std::shared_ptr<Bucket>& bucket) {
          lifetime = claim_.write(bucket, text, client_->shown());
        },
        stop);
    if (!outage.empty()) {
      if (!stop.stop_requested()) writes_.report_outage(outage);
      return retry_time();
    }
    writes_.report("");
    GST_CAT_DEBUG(directory_log(), "listed %s in %s", name_.c_str(), client_->shown().c_str());
    // A long lifetime must not delay our return to a server that has lost its store.
    return std::min<std::chrono::nanoseconds>(lifetime, kDefaultLifetime) / kRenewalsPerLifetime;
  }

  std::shared_ptr<Client> client_;
  std::string name_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string text_;
  bool is_changed_ = false;

  Claim claim_;
  Reporter updates_;
  Reporter writes_;
  StoppableThread thread_;
};

using Clock = std::chrono::steady_clock;

// A feed tells neither of expiry nor of its own death. The bucket's state tells of both, in one
// small request and with no need of a common clock.
constexpr auto kCheckPeriod = 1s;

class BucketWatch : public Directory::Watch {
 public:
  BucketWatch(std::shared_ptr<Client> client, Directory::Listener listener,
              Directory::Trouble trouble)
      : client_(std::move(client)), listing_(std::move(listener)), reporter_(std::move(trouble)) {
    thread_.start("directory:watch", [this](const std::stop_token& stop) { run(stop); });
  }

 private:
  void run(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!stop.stop_requested()) {
      try {
        attend(stop);
      } catch (const std::exception& error) {
        reporter_.report(error.what());
      }
      pause.wait_for(lock, stop, retry_time(), [] { return false; });
    }
  }

  void attend(const std::stop_token& stop) {
    std::shared_ptr<Bucket> bucket;
    std::optional<BucketState> state;
    FeedPtr feed;
    const std::string outage = client_->run(
        [&](const std::shared_ptr<Bucket>& connected) {
          bucket = connected;
          state = bucket->state();
          if (state) feed = bucket->feed();
        },
        stop);
    if (!outage.empty()) {
      if (!stop.stop_requested()) reporter_.report_outage(outage);
      grace_ends_.reset();
      return;
    }
    reporter_.report("");
    // After an outage, publishers get a lifetime to come back before they count as gone.
    revisions_.clear();
    if (state) {
      grace_ends_ = Clock::now() + state->lifetime;
      follow(*bucket, feed.get(), *state, stop);
    } else {
      if (!grace_ends_) grace_ends_ = Clock::now() + kDefaultLifetime;
      remove_lost();
    }
  }

  // Returns when the connection, the feed or the bucket is gone.
  void follow(Bucket& bucket, kvWatcher* feed, BucketState state, const std::stop_token& stop) try {
    const std::stop_callback wake(stop, [feed] { kvWatcher_Stop(feed); });
    std::uint64_t heard = 0;
    while (!stop.stop_requested()) {
      const std::uint64_t heard_before = heard;
      const Clock::time_point check = Clock::now() + kCheckPeriod;
      while (Clock::now() < check) {
        const std::optional<Record> record =
            bucket.next(feed, std::chrono::ceil<std::chrono::milliseconds>(check - Clock::now()));
        if (!record) break;
        heard = record->revision;
        take(*record);
      }
      // Until we have heard all that the state counts, an old revision may have been renewed.
      if (heard >= state.last_revision || state.is_empty()) {
        remove_older(state.first_revision);
        remove_lost();
      } else if (heard == heard_before) {
        break;
      }
      const std::optional<BucketState> now = bucket.state();
      if (!now || now->made_at != state.made_at || now->last_revision < state.last_revision) break;
      state = *now;
    }
  } catch (const Outage&) {
    // The user hears of it only if the next start fails too.
    grace_ends_.reset();
  }

  void take(const Record& record) {
    const std::optional<Entry> entry = decode_fleet_entry(record.text, record.id);
    if (entry) {
      revisions_[record.id] = record.revision;
    } else {
      revisions_.erase(record.id);
    }
    listing_.set(record.id, entry);
  }

  void remove_older(std::uint64_t first) {
    std::erase_if(revisions_, [&](const auto& known) {
      if (known.second < first) listing_.set(known.first, std::nullopt);
      return known.second < first;
    });
  }

  // Those that we knew before an outage, and have not heard of since.
  void remove_lost() {
    if (!grace_ends_ || Clock::now() < *grace_ends_) return;
    grace_ends_.reset();
    for (const std::string& id : listing_.ids()) {
      if (!revisions_.contains(id)) listing_.set(id, std::nullopt);
    }
  }

  std::shared_ptr<Client> client_;
  Listing listing_;
  Reporter reporter_;
  std::map<std::string, std::uint64_t> revisions_;  ///< Of the entries that this feed has told of.
  std::optional<Clock::time_point> grace_ends_;
  StoppableThread thread_;
};

class NatsDirectory : public Directory {
 public:
  explicit NatsDirectory(Url url) : client_(std::make_shared<Client>(std::move(url))) {}

  std::unique_ptr<Registration> add(const Entry& entry, Trouble trouble,
                                    Listen /*listen*/) override {
    if (entry.address.host.empty()) throw needs_a_host(entry.address.name);
    return std::make_unique<Renewer>(client_, entry, std::move(trouble));
  }

  std::string find(const std::string& name, const std::stop_token& stop,
                   std::optional<Entry>& found) override {
    return client_->run(
        [&](const std::shared_ptr<Bucket>& bucket) {
          if (const std::optional<Record> record = bucket->get(entry_id(name)))
            found = decode_fleet_entry(record->text, record->id);
        },
        stop);
  }

  std::string find_all(std::vector<Entry>& found) override {
    return client_->run([&](const std::shared_ptr<Bucket>& bucket) { found = read_all(*bucket); });
  }

  std::unique_ptr<Watch> watch(Listener listener, Trouble trouble) override {
    return std::make_unique<BucketWatch>(client_, std::move(listener), std::move(trouble));
  }

  [[nodiscard]] bool spans_hosts() const override { return true; }

  [[nodiscard]] std::optional<std::string> socket_path(const std::string& /*name*/) const override {
    return std::nullopt;
  }

 private:
  // The feed may come from a replica that lags, so it is read up to the leader's last revision.
  std::vector<Entry> read_all(Bucket& bucket) const {
    const std::optional<BucketState> state = bucket.state();
    if (!state || state->is_empty()) return {};
    const FeedPtr feed = bucket.feed();
    std::map<std::string, std::optional<Entry>> latest;
    for (std::uint64_t heard = 0; heard < state->last_revision;) {
      const std::optional<Record> record = bucket.next(feed.get(), kAnswerTime);
      if (!record) throw Outage("The directory " + client_->shown() + " sends no list.");
      latest[record->id] = decode_fleet_entry(record->text, record->id);
      heard = record->revision;
    }
    std::vector<Entry> entries;
    for (auto& [id, entry] : latest) {
      if (entry) entries.push_back(std::move(*entry));
    }
    return entries;
  }

  std::shared_ptr<Client> client_;
};

}  // namespace

std::shared_ptr<Directory> open_directory(const std::string& url) {
  return std::make_shared<NatsDirectory>(Url::parse(url));
}

}  // namespace jit::net::nats

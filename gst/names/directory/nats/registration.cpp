// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/registration.hpp"
#include "gst/names/directory/stoppable_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/reporter.hpp"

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
    std::chrono::nanoseconds pause = retry_time();
    try {
      pause = write(text_, {});
    } catch (const Outage& outage) {
      writes_.report_outage(outage.what());
    }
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
        writes_.report("");
      } catch (const Outage& outage) {
        if (!stop.stop_requested()) writes_.report_outage(outage.what());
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
    client_->run(
        [&](const std::shared_ptr<Bucket>& bucket) {
          lifetime = claim_.write(bucket, text, client_->shown());
        },
        stop);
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

}  // namespace

std::unique_ptr<Directory::Registration> keep_listed(std::shared_ptr<Client> client,
                                                     const Entry& entry,
                                                     Directory::Trouble trouble) {
  return std::make_unique<Renewer>(std::move(client), entry, std::move(trouble));
}

}  // namespace jit::net::nats

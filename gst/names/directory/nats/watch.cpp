// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/watch.hpp"
#include "gst/names/directory/stoppable_thread.hpp"

#include <condition_variable>
#include <map>
#include <mutex>

#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/listing.hpp"
#include "gst/names/directory/reporter.hpp"

namespace jit::net::nats {
namespace {

using namespace std::chrono_literals;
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
      } catch (const Outage& outage) {
        if (!stop.stop_requested()) reporter_.report_outage(outage.what());
        grace_ends_.reset();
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
    client_->run(
        [&](const std::shared_ptr<Bucket>& connected) {
          bucket = connected;
          state = bucket->state();
          if (state) feed = bucket->feed();
        },
        stop);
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

}  // namespace

std::unique_ptr<Directory::Watch> watch_bucket(std::shared_ptr<Client> client,
                                               Directory::Listener listener,
                                               Directory::Trouble trouble) {
  return std::make_unique<BucketWatch>(std::move(client), std::move(listener), std::move(trouble));
}

}  // namespace jit::net::nats

// SPDX-License-Identifier: LGPL-2.1-or-later

#include <glib.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <set>

#include "gst/base/guard.hpp"
#include "gst/core/time.hpp"
#include "gst/names/directory/backend.hpp"
#include "gst/names/directory/entry_files.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/folder_registration.hpp"
#include "gst/names/threads.hpp"

namespace jit::net {
namespace {

using Clock = std::chrono::steady_clock;
using Ids = std::set<std::string>;

// inotify makes changes prompt. Reading it all now and then makes them certain: a user has few
// inotify instances, events can overflow, and the folder can be replaced.
constexpr auto kScanPeriod = 1s;
// The kernel reports that a dying publisher closed its entry just before it drops the lock.
constexpr auto kSecondLook = 20ms;

class FolderWatch : public Directory::Watch {
 public:
  FolderWatch(FolderChoice folders, Directory::Listener listener, Directory::Trouble trouble)
      : folders_(std::move(folders)), listing_(std::move(listener)), reporter_(std::move(trouble)) {
    if (!stop_)
      throw NetError("Cannot watch " + folders_.first().path() + ": too many files are open.");
    thread_.start("directory:watch", [this](const std::stop_token&) { run(); });
  }
  ~FolderWatch() override { eventfd_write(stop_.get(), 1); }
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;

 private:
  void run() {
    Clock::time_point next_scan = Clock::now();
    Ids recent;
    while (true) {
      auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_scan - Clock::now());
      if (!recent.empty()) wait = std::min(wait, kSecondLook);
      std::array<pollfd, 2> sources{{{stop_.get(), POLLIN, 0}, {events_.get(), POLLIN, 0}}};
      poll(sources.data(), sources.size(), static_cast<int>(std::max(wait, 0ms).count()));
      if (sources[0].revents != 0) return;

      const bool scans = Clock::now() >= next_scan;
      guarded(nullptr, [&] {
        Ids ids = std::exchange(recent, changed());
        ids.insert(recent.begin(), recent.end());
        if (scans || !ids.empty()) look(std::move(ids), scans);
      });
      if (scans) next_scan = Clock::now() + kScanPeriod;
    }
  }

  Ids changed() {
    constexpr std::size_t kBatch = 16 * (sizeof(inotify_event) + NAME_MAX + 1);
    alignas(inotify_event) std::array<char, kBatch> bytes{};
    const ssize_t size = read(events_.get(), bytes.data(), bytes.size());
    Ids ids;
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&bytes.at(at));
      if (const auto id = id_of_file(event->len > 0 ? event->name : "", kEntrySuffix))
        ids.insert(*id);
      at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    }
    return ids;
  }

  void look(Ids ids, bool at_all) try {
    const PrivateFolder& place = folders_.current();
    const Descriptor folder = place.enter();
    if (at_all) {
      inotify_add_watch(events_.get(), place.path().c_str(),
                        IN_MOVED_TO | IN_DELETE | IN_CLOSE_WRITE | IN_DONT_FOLLOW);
      for (const auto& more : {listing_.ids(), ids_in(folder, kEntrySuffix)})
        ids.insert(more.begin(), more.end());
    }
    for (const std::string& id : ids) listing_.set(id, read_live_entry(folder, id));
    reporter_.report("");
  } catch (const NetError& error) {
    for (const std::string& id : listing_.ids()) listing_.set(id, std::nullopt);
    reporter_.report(error.what());
  }

  FolderChoice folders_;
  Listing listing_;
  Reporter reporter_;
  Descriptor stop_{eventfd(0, EFD_CLOEXEC)};
  Descriptor events_{inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
  StoppableThread thread_;
};

// Cleaning visits every name, which would make a run of registrations quadratic.
constexpr std::chrono::seconds kCleaningPeriod{10};

class FolderDirectory : public Directory {
 public:
  FolderDirectory(const std::string& path, const std::string& group) : folders_(path, group) {
    std::ignore = folders_.current().enter();
  }

  std::unique_ptr<Registration> add(const Entry& entry, Trouble trouble, Listen listen) override {
    if (Clock::now() >= next_cleaning_.load()) {
      next_cleaning_ = Clock::now() + kCleaningPeriod;
      remove_stale_files(folders_.current());
    }
    return list_in_folder(folders_, entry, std::move(trouble), std::move(listen));
  }

  std::string find(const std::string& name, const std::stop_token& /*stop*/,
                   std::optional<Entry>& found) override {
    found = read_live_entry(folders_.current().enter(), entry_id(name));
    return "";
  }

  std::string find_all(std::vector<Entry>& found) override {
    const Descriptor folder = folders_.current().enter();
    // A file that is replaced while the folder is read may be seen twice.
    const std::vector<std::string> ids = ids_in(folder, kEntrySuffix);
    for (const std::string& id : Ids(ids.begin(), ids.end())) {
      if (std::optional<Entry> entry = read_live_entry(folder, id))
        found.push_back(std::move(*entry));
    }
    return "";
  }

  std::unique_ptr<Watch> watch(Listener listener, Trouble trouble) override {
    return std::make_unique<FolderWatch>(folders_, std::move(listener), std::move(trouble));
  }

  [[nodiscard]] bool spans_hosts() const override { return false; }

  [[nodiscard]] std::optional<std::string> socket_path(const std::string& name) const override {
    return socket_in(folders_.current(), name);
  }

 private:
  FolderChoice folders_;
  std::atomic<Clock::time_point> next_cleaning_{Clock::time_point::min()};
};

}  // namespace

std::shared_ptr<Directory> open_folder_directory(const std::string& path,
                                                 const std::string& group) {
  return std::make_shared<FolderDirectory>(path, group);
}

}  // namespace jit::net

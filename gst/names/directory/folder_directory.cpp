// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/folder_directory.hpp"

#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "gst/names/directory/entry_files.hpp"
#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/folder_watch.hpp"
#include "gst/names/directory/reporter.hpp"

namespace jit::net {
namespace {

using Clock = std::chrono::steady_clock;

// Cleaning visits every name, which would make a run of registrations quadratic.
constexpr std::chrono::seconds kCleaningPeriod{10};

class FolderRegistration : public Directory::Registration {
 public:
  FolderRegistration(const PrivateFolder& place, std::string name, const std::string& text,
                     Directory::Trouble trouble)
      : name_(std::move(name)), reporter_(std::move(trouble)), held_(place, name_) {
    held_.write(text);
  }

  void update(const Entry& entry) override {
    Revision revision = revise_entry(name_, entry, false);
    const std::scoped_lock lock(mutex_);
    try {
      if (revision.text) held_.write(*revision.text);
    } catch (const std::exception& error) {
      revision.trouble = error.what();
    }
    reporter_.report(revision.trouble);
  }

 private:
  std::string name_;
  std::mutex mutex_;
  Reporter reporter_;
  HeldName held_;
};

class FolderDirectory : public Directory {
 public:
  FolderDirectory(const std::string& path, const std::string& group) : place_(path, group) {
    std::ignore = place_.enter();
  }

  std::unique_ptr<Registration> add(const Entry& entry, Trouble trouble) override {
    const std::string text = encode_entry(entry);
    if (Clock::now() >= next_cleaning_.load()) {
      next_cleaning_ = Clock::now() + kCleaningPeriod;
      remove_stale_files(place_);
    }
    return std::make_unique<FolderRegistration>(place_, entry.address.name, text,
                                                std::move(trouble));
  }

  std::optional<Entry> find(const std::string& name, const std::stop_token& /*stop*/) override {
    return read_live_entry(place_.enter(), entry_id(name));
  }

  std::vector<Entry> list() override {
    const Descriptor folder = place_.enter();
    // A file that is replaced while the folder is read may be seen twice.
    std::vector<std::string> ids = ids_in(folder, kEntrySuffix);
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
    std::vector<Entry> entries;
    for (const std::string& id : ids) {
      if (std::optional<Entry> entry = read_live_entry(folder, id))
        entries.push_back(std::move(*entry));
    }
    std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.address.name; });
    return entries;
  }

  std::unique_ptr<Watch> watch(Listener listener, Trouble trouble) override {
    return watch_folder(place_, std::move(listener), std::move(trouble));
  }

  [[nodiscard]] bool spans_hosts() const override { return false; }

  [[nodiscard]] std::optional<std::string> socket_path(const std::string& name) const override {
    constexpr std::size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
    const std::string file = "/" + entry_id(name) + kSocketSuffix;
    if (place_.path().size() + file.size() > kLongestPath) {
      throw NetError("The path of the folder " + place_.path() +
                     " is too long for a socket in it. It can have at most " +
                     std::to_string(kLongestPath - file.size()) + " bytes.");
    }
    return place_.path() + file;
  }

 private:
  PrivateFolder place_;
  std::atomic<Clock::time_point> next_cleaning_{Clock::time_point::min()};
};

}  // namespace

std::shared_ptr<Directory> open_folder_directory(const std::string& path,
                                                 const std::string& group) {
  return std::make_shared<FolderDirectory>(path, group);
}

}  // namespace jit::net

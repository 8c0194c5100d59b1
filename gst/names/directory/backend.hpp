// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the two kinds of directory share.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/names/directory/directory.hpp"
#include "gst/names/threads.hpp"

namespace jit::net {

/// The directory of one host, which needs no daemon. An empty `path` is the default folder.
std::shared_ptr<Directory> open_folder_directory(const std::string& path, const std::string& group);

namespace nats {
/// The directory of a fleet: a JetStream key-value bucket.
std::shared_ptr<Directory> open_directory(const std::string& url);
}  // namespace nats

/// What a watcher has been told. It turns what a directory holds into changes.
class Listing {
 public:
  explicit Listing(Directory::Listener listener) : listener_(std::move(listener)) {}

  void set(const std::string& id, const std::optional<Entry>& entry) {
    const auto known = entries_.find(id);
    if (known == entries_.end()) {
      if (entry) tell(Directory::Change::kAdded, "added", entries_[id] = *entry);
    } else if (!entry) {
      tell(Directory::Change::kRemoved, "removed", entries_.extract(known).mapped());
    } else if (known->second != *entry) {
      tell(Directory::Change::kUpdated, "updated", known->second = *entry);
    }
  }

  [[nodiscard]] std::vector<std::string> ids() const {
    std::vector<std::string> ids;
    ids.reserve(entries_.size());
    for (const auto& [id, entry] : entries_) ids.push_back(id);
    return ids;
  }

 private:
  void tell(Directory::Change change, const char* word, const Entry& entry) const {
    GST_CAT_DEBUG(directory_log(), "%s %s", word, entry.address.uri().c_str());
    listener_(change, entry);
  }

  Directory::Listener listener_;
  std::map<std::string, Entry> entries_;
};

/// Tells of each trouble once, in order, and not within the call, whose thread may hold locks.
/// Calls must not overlap. Its end tells what it has yet to.
class Reporter {
 public:
  explicit Reporter(Directory::Trouble trouble) : trouble_(std::move(trouble)) {}

  /// An empty text says that all is well again.
  void report(std::string_view text) noexcept {
    is_in_outage_ = false;
    guarded(nullptr, [&] {
      if (std::exchange(last_, text) == text) return;
      GST_CAT_INFO(directory_log(), "%s", text.empty() ? "all is well again" : last_.c_str());
      if (!text.empty() && trouble_) calls_.post([this, told = last_] { trouble_(told); });
    });
  }

  /// An outage is told of once, though its symptoms change.
  void report_outage(std::string_view text) noexcept {
    if (!is_in_outage_) report(text);
    is_in_outage_ = true;
  }

 private:
  Directory::Trouble trouble_;
  std::string last_;
  bool is_in_outage_ = false;
  CallQueue calls_{nullptr};
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gst/names/directory/directory.hpp"

namespace jit::net {

/// What a watcher has been told. It turns what a directory holds into changes.
class Listing {
 public:
  explicit Listing(Directory::Listener listener) : listener_(std::move(listener)) {}

  void set(const std::string& id, const std::optional<Entry>& entry) {
    const auto known = entries_.find(id);
    if (known == entries_.end()) {
      if (entry) listener_(Directory::Change::kAdded, entries_[id] = *entry);
    } else if (!entry) {
      listener_(Directory::Change::kRemoved, entries_.extract(known).mapped());
    } else if (known->second != *entry) {
      listener_(Directory::Change::kUpdated, known->second = *entry);
    }
  }

  [[nodiscard]] std::vector<std::string> ids() const {
    std::vector<std::string> ids;
    ids.reserve(entries_.size());
    for (const auto& [id, entry] : entries_) ids.push_back(id);
    return ids;
  }

 private:
  Directory::Listener listener_;
  std::map<std::string, Entry> entries_;
};

}  // namespace jit::net

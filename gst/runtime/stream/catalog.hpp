// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Finds type maps on the search path, and loads them.

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "gst/runtime/stream/map_format.hpp"

namespace jit {

/// Its text names the file and, if the fault is in the file, the line.
class LoadError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Takes a path, or the name of a map on the search path. A word with no slash and no ".toml" is a
/// file only if no map has that name. Throws LoadError.
MapPtr load_map(const std::string& name_or_path);

/// The MapFinder for the search path.
MapPtr load_base_map(const std::string& name);

/// The maps that a broker knows, in the order in which it tries them.
class Catalog {
 public:
  Catalog() = default;
  /// `first`, unless it is empty, and then all on the search path that can be loaded. Throws
  /// LoadError only for `first`.
  explicit Catalog(const std::string& first);

  /// Null if no map has that type.
  [[nodiscard]] MapPtr map_of(const types::Type& type) const;
  /// Without those that add a memory to another, which serve only streams in that memory.
  [[nodiscard]] const std::vector<MapPtr>& maps() const { return maps_; }
  /// The one that adds the memory of that domain. Null if there is none.
  [[nodiscard]] MapPtr memory_map(const std::string& domain) const;

  /// The file, line and cause of each map that is left out. Empty if none is.
  [[nodiscard]] std::string faults() const;
  /// The same of the broken map that hides the only one with that type. Empty if none does.
  [[nodiscard]] std::string fault_that_hides(const types::Type& type) const;

 private:
  struct BrokenMap {
    std::string fault;
    MapPtr hidden;  ///< The next sound map of its name, if there is one.
  };

  void add(MapPtr map);

  std::vector<MapPtr> maps_;
  std::vector<MapPtr> memory_maps_;
  std::map<std::string, BrokenMap> broken_;  ///< By file name.
};

}  // namespace jit

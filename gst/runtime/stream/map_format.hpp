// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Version 1 of the type map format, which docs/typemaps.md describes.

#include <gst/gst.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "gst/core/types/type_map.hpp"

namespace jit {

constexpr std::size_t kLargestMapFile = std::size_t{1} << 20U;

struct LoadedMap : types::TypeMap {
  LoadedMap(types::MapParts parts, std::string toml)
      : TypeMap(std::move(parts)), text(std::move(toml)) {}

  std::string text;  ///< In UTF-8.
};

using MapPtr = std::shared_ptr<const LoadedMap>;

/// Gives the map of that name. Throws a std::runtime_error that names the cause.
using MapFinder = std::function<MapPtr(const std::string& name)>;

/// With no `find`, the map cannot build on another. Throws types::MapError.
MapPtr parse_map(std::string bytes, const MapFinder& find = {});
/// The text of a map with these rows, each named as its table is. Throws types::MapError.
std::string rows_to_text(std::span<const GstStructure* const> rows);

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Version 1 of the type map format, which docs/typemaps.md describes.

#include <gst/gst.h>

#include <cstddef>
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

/// Throws types::MapError.
MapPtr parse_map(std::string bytes);
/// The text of a map with these rows, each named as its table is. Throws types::MapError.
std::string rows_to_text(std::span<const GstStructure* const> rows);

}  // namespace jit

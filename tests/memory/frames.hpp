// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the kernel says of where a frame lies.

#include <cstring>
#include <fstream>
#include <set>
#include <span>
#include <sstream>
#include <string>

#include "tests/support/check.hpp"

namespace jit::test {

/// Calls `action` with the addresses and the inode of each mapping of a memfd.
inline void for_each_memfd(const auto& action) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:") == std::string::npos) continue;
    std::istringstream fields(line);
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string inode;
    fields >> std::hex >> start >> dash >> end >> inode >> inode >> inode >> inode;
    action(start, end, inode);
  }
}

inline std::multiset<std::string> shared_files() {
  std::multiset<std::string> files;
  for_each_memfd([&](auto, auto, const std::string& inode) { files.insert(inode); });
  return files;
}

/// The inode of the memfd that the data is in. Empty if it is private memory.
inline std::string file_of(GstBuffer* buffer) {
  GstMapInfo map;
  CHECK(gst_buffer_map(buffer, &map, GST_MAP_READ));
  const auto address = reinterpret_cast<std::uintptr_t>(map.data);
  std::string file;
  for_each_memfd([&](std::uintptr_t start, std::uintptr_t end, const std::string& inode) {
    if (address >= start && address < end) file = inode;
  });
  gst_buffer_unmap(buffer, &map);
  return file;
}

/// The value that all of its bytes have, or -1.
inline int level_of(GstBuffer* buffer) {
  GstMapInfo map;
  CHECK(gst_buffer_map(buffer, &map, GST_MAP_READ));
  const std::span bytes(map.data, map.size);
  const int level = std::memcmp(map.data, &bytes[1], map.size - 1) == 0 ? bytes[0] : -1;
  gst_buffer_unmap(buffer, &map);
  return level;
}

}  // namespace jit::test

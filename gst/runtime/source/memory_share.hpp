// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <filesystem>

namespace jit {

/// The bytes that the process may use: the machine's, or its cgroups' limit. `root` stands for "/".
std::size_t usable_memory(const std::filesystem::path& root);

/// One gate's part of the frames that wait for all recorders of the process. Together they may take
/// a quarter of the usable memory, since one disk stalls every camera's recording at once.
class MemoryShare {
 public:
  MemoryShare() = default;
  ~MemoryShare() { hold(0); }
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;

  /// It now has so many bytes. Not thread-safe.
  void hold(std::size_t bytes);
  /// Three quarters of what the others leave, so that one that hangs does not take all.
  [[nodiscard]] std::size_t limit() const;

 private:
  std::size_t bytes_ = 0;
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the processes of a soak agree on.

#include <chrono>
#include <string>

#include "gst/core/time.hpp"

namespace jit::test {

/// A room has the four cameras of a usual load.
constexpr int kRooms = 10;

/// Each round has the same trouble, and then a calm in which all must recover.
constexpr std::chrono::seconds kRound = 30s;
constexpr std::chrono::seconds kTrouble = 18s;

struct Plan {
  int rounds;
  std::chrono::steady_clock::time_point start;
  std::string folder;  ///< Has the key, and the directory of local streams.
  std::string nats;    ///< The URL of the other directory.
  std::string site;    ///< The HOST:PORT on which the site publishes.
  std::string cable;   ///< The one that leads there while it is not cut.

  [[nodiscard]] std::chrono::steady_clock::time_point at(int round, Duration into) const {
    return start + round * kRound + into;
  }
  [[nodiscard]] std::string key_file() const { return folder + "/key"; }

  /// The properties for either end of a link on this host, and for one as between hosts.
  [[nodiscard]] std::string local(const std::string& name) const {
    return " uri=jit:///" + name + " directory=" + folder + "/streams ";
  }
  [[nodiscard]] std::string service() const {
    return " service=jit:///work directory=" + folder + "/streams ";
  }
  [[nodiscard]] std::string remote(const std::string& address, const std::string& name) const {
    return " uri=jit://" + address + "/" + name + " directory=" + nats + " key-file=" + key_file() +
           " trusted-keys=" + key_file() + ".pub ";
  }
};

}  // namespace jit::test

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <utility>

#include "gst/names/address.hpp"

namespace jit::net {

/// The process cannot open the descriptors that a link needs.
class OutOfDescriptors : public NetError {
 public:
  OutOfDescriptors();
};

/// Room for descriptors that are about to be opened, perhaps by ZeroMQ's threads.
///
/// libzmq 4.3 aborts if epoll_create() or a Unix socket's accept() fails with EMFILE. So links open
/// nothing without a claim, and claims leave some descriptors to the rest of the process.
class DescriptorClaim {
 public:
  /// Nothing if there is no room.
  static std::optional<DescriptorClaim> try_for(int count);
  /// Throws OutOfDescriptors.
  static DescriptorClaim require(int count);

  DescriptorClaim() = default;
  DescriptorClaim(DescriptorClaim&& other) noexcept : count_(std::exchange(other.count_, 0)) {}
  DescriptorClaim& operator=(DescriptorClaim&& other) noexcept {
    std::swap(count_, other.count_);
    return *this;
  }
  ~DescriptorClaim();

 private:
  int count_ = 0;
};

}  // namespace jit::net

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/descriptor_claim.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <string>

namespace jit::net {
namespace {

// For what other threads open between a claim and its use.
constexpr int kSpare = 16;

struct Claims {
  std::mutex mutex;
  int count = 0;
};

Claims& claims() {
  static auto* const all = new Claims;
  return *all;
}

int descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

// The kernel hands out the lowest numbers, so the free ones are at the top. To try dup() instead
// would for a moment take the very descriptors that another thread has claimed.
bool are_free(int count) {
  for (int number = descriptor_limit() - 1; number >= 0 && count > 0; --number)
    count -= fcntl(number, F_GETFD) < 0 ? 1 : 0;
  return count <= 0;
}

}  // namespace

OutOfDescriptors::OutOfDescriptors()
    : NetError("Too many open files: the process has a limit of " +
               std::to_string(descriptor_limit()) +
               " file descriptors. Raise it with ulimit -n, or LimitNOFILE for a service.") {}

std::optional<DescriptorClaim> DescriptorClaim::try_for(int count) {
  std::optional<DescriptorClaim> claim(std::in_place);
  const std::scoped_lock lock(claims().mutex);
  if (!are_free(kSpare + claims().count + count)) return std::nullopt;
  claims().count += count;
  claim->count_ = count;
  return claim;
}

DescriptorClaim DescriptorClaim::require(int count) {
  std::optional<DescriptorClaim> claim = try_for(count);
  if (!claim) throw OutOfDescriptors();
  return std::move(*claim);
}

DescriptorClaim::~DescriptorClaim() {
  if (count_ == 0) return;
  const std::scoped_lock lock(claims().mutex);
  claims().count -= count_;
}

}  // namespace jit::net

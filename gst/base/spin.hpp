// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <pthread.h>

#include <mutex>

namespace jit {

/// Has a new mutex spin for a moment before it sleeps, where the C library can. A lock that is
/// taken at each hop is held for far less time than a sleep costs.
inline void spin_before_sleeping([[maybe_unused]] std::mutex& mutex) {
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
  *mutex.native_handle() = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
#endif
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

// GLib makes its locks of futexes, which ThreadSanitizer cannot see, so all that passes through a
// queue or a pad would look like a race. Preloaded, these wrappers tell it of the order they give.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>
#include <stdlib.h>

// By name, since Python loads GLib late and out of RTLD_NEXT's sight.
static void* find(void** cache, const char* name) {
  void* function = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!function) {
    function = dlsym(dlopen("libglib-2.0.so.0", RTLD_LAZY), name);
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
  }
  return function;
}

#define REAL(function)                          \
  ({                                            \
    static void* cache;                         \
    (typeof(function)*)find(&cache, #function); \
  })

void g_mutex_lock(void* mutex) {
  REAL(g_mutex_lock)(mutex);
  __tsan_acquire(mutex);
}

int g_mutex_trylock(void* mutex) {
  const int taken = REAL(g_mutex_trylock)(mutex);
  if (taken) __tsan_acquire(mutex);
  return taken;
}

void g_mutex_unlock(void* mutex) {
  __tsan_release(mutex);
  REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(void* condition, void* mutex) {
  __tsan_release(mutex);
  REAL(g_cond_wait)(condition, mutex);
  __tsan_acquire(mutex);
}

int g_cond_wait_until(void* condition, void* mutex, int64_t end) {
  __tsan_release(mutex);
  const int signalled = REAL(g_cond_wait_until)(condition, mutex, end);
  __tsan_acquire(mutex);
  return signalled;
}

// GLib's calls to itself pass no wrapper. GstHarness hands its buffers over in such a queue.

void g_async_queue_push(void* queue, void* item) {
  __tsan_release(queue);
  REAL(g_async_queue_push)(queue, item);
}

void* g_async_queue_try_pop(void* queue) {
  void* item = REAL(g_async_queue_try_pop)(queue);
  __tsan_acquire(queue);
  return item;
}

void* g_async_queue_timeout_pop(void* queue, uint64_t timeout) {
  void* item = REAL(g_async_queue_timeout_pop)(queue, timeout);
  __tsan_acquire(queue);
  return item;
}

// So does a thread pool its tasks, such as those of gst_element_call_async().

typedef struct {
  void (*function)(void* task, void* data);
  void* data;
} Work;

static void run_task(void* task, void* work) {
  __tsan_acquire(task);
  ((Work*)work)->function(task, ((Work*)work)->data);
}

void* g_thread_pool_new(void (*function)(void*, void*), void* data, int most_threads, int exclusive,
                        void* error) {
  Work* work = malloc(sizeof *work);  // Never freed: tasks may run after their pool's end.
  *work = (Work){function, data};
  return REAL(g_thread_pool_new)(run_task, work, most_threads, exclusive, error);
}

int g_thread_pool_push(void* pool, void* task, void* error) {
  __tsan_release(task);
  return REAL(g_thread_pool_push)(pool, task, error);
}

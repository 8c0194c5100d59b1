// SPDX-License-Identifier: LGPL-2.1-or-later

// ThreadSanitizer cannot see GLib's futexes or ZeroMQ's atomics, so all that passes through a queue
// or a pad would look like a race. Preloaded, these wrappers tell it of the order that they give.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>
#include <stdint.h>
#include <stdlib.h>

// By name, since Python loads these libraries late and out of RTLD_NEXT's sight.
static void* find(void** cache, const char* library, const char* name) {
  void* function = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!function) {
    function = dlsym(dlopen(library, RTLD_LAZY), name);
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
  }
  return function;
}

#define REAL_IN(library, function)                       \
  ({                                                     \
    static void* cache;                                  \
    (typeof(function)*)find(&cache, library, #function); \
  })
#define REAL(function) REAL_IN("libglib-2.0.so.0", function)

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

// Behind a tee, the last holder of a buffer may write to it. Only its count of references orders
// that after the others' reads. A push gives a reference up too.

#define REAL_GST(function) REAL_IN("libgstreamer-1.0.so.0", function)

void gst_mini_object_unref(void* object) {
  if (object) __tsan_release(object);
  REAL_GST(gst_mini_object_unref)(object);
}

int gst_pad_push(void* pad, void* buffer) {
  if (buffer) __tsan_release(buffer);
  return REAL_GST(gst_pad_push)(pad, buffer);
}

int gst_mini_object_is_writable(void* object) {
  const int writable = REAL_GST(gst_mini_object_is_writable)(object);
  if (writable) __tsan_acquire(object);
  return writable;
}

// Likewise, an object's last holder finalizes it.

typedef struct {
  void* type;
  unsigned references;
} Object;

void g_object_unref(Object* object) {
  if (object) {
    __tsan_release(&object->references);
    if (__atomic_load_n(&object->references, __ATOMIC_ACQUIRE) == 1)
      __tsan_acquire(&object->references);
  }
  REAL_IN("libgobject-2.0.so.0", g_object_unref)(object);
}

// ZeroMQ gives lent data back on a thread of its own.

static void give_back(void* data, void* loan) {
  __tsan_acquire(loan);
  const Work work = *(Work*)loan;
  free(loan);
  work.function(data, work.data);
}

int zmq_msg_init_data(void* message, void* data, size_t size, void (*function)(void*, void*),
                      void* hint) {
  Work* loan = NULL;
  if (function) {
    loan = malloc(sizeof *loan);
    *loan = (Work){function, hint};
    __tsan_release(loan);
  }
  return REAL_IN("libzmq.so.5", zmq_msg_init_data)(message, data, size, loan ? give_back : NULL,
                                                   loan);
}

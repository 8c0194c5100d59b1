// SPDX-License-Identifier: LGPL-2.1-or-later

// Leaks of GLib and GStreamer. They have no frame pointers, so a suppression could only name
// g_malloc(), and would hide our own leaks too. This tells LeakSanitizer of the very blocks.

#include <dlfcn.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/lsan_interface.h>
#include <stdbool.h>
#include <stdint.h>

// Null in a program without GLib. It takes no lock and allocates nothing.
__attribute__((weak)) const char* g_quark_to_string(uint32_t quark);

enum { kQuarksPerBlock = 2048 };

// GLib abandons its table of quarks when it needs a larger one, so that readers need no lock.
// A table of N blocks is allocated just when N - 1 blocks are full.
static bool is_table(size_t size) {
  if (size == 0 || size % (kQuarksPerBlock * sizeof(char*)) != 0 || !g_quark_to_string)
    return false;
  const uint32_t used = size / sizeof(char*) - kQuarksPerBlock;
  if (used == 0) return !g_quark_to_string(1);
  return g_quark_to_string(used - 1) && !g_quark_to_string(used);
}

static void on_malloc(const volatile void* block, size_t size) {
  if (is_table(size)) __lsan_ignore_object((const void*)block);
}

static void on_free(const volatile void* block) { (void)block; }

// It is linked to start before GLib does.
__attribute__((constructor)) static void start(void) {
  __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

// gst_init() keeps a reference to the factory of each tracer that GST_TRACERS names.
int gst_tracer_register(void* plugin, const char* name, size_t type) {
  void* library = dlopen("libgstreamer-1.0.so.0", RTLD_LAZY);
  typeof(gst_tracer_register)* real = dlsym(library, "gst_tracer_register");
  void* (*registry)(void) = dlsym(library, "gst_registry_get");
  void* (*look_up)(void*, const char*) = dlsym(library, "gst_registry_lookup_feature");
  const int registered = real(plugin, name, type);
  if (registered) __lsan_ignore_object(look_up(registry(), name));
  return registered;
}

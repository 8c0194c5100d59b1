// SPDX-License-Identifier: LGPL-2.1-or-later

// GLib abandons its table of quarks whenever it needs a larger one, so that readers need no lock.
// It has no frame pointers, so a suppression could only name g_malloc(), and would hide our own
// leaks too. This tells LeakSanitizer of those tables alone. It must start before GLib does.

#include <sanitizer/allocator_interface.h>
#include <sanitizer/lsan_interface.h>
#include <stdbool.h>
#include <stdint.h>

// Null in a program without GLib. It takes no lock and allocates nothing.
__attribute__((weak)) const char* g_quark_to_string(uint32_t quark);

enum { kQuarksPerBlock = 2048 };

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

__attribute__((constructor)) static void start(void) {
  __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

// SPDX-License-Identifier: LGPL-2.1-or-later

// Keeps an exception with the unwinder that threw it.
//
// A process can hold two unwinders under the same symbol names: libgcc_s, and the libunwind that
// Debian's libgstreamer links. The loader chooses between them anew for each library. After
// `import cv2`, libstdc++ has libgcc_s, and a plugin that is loaded later gets libunwind. The
// compiler ends each run of destructors with _Unwind_Resume(), so libunwind would take over half
// way, and libstdc++ would read libunwind's context with libgcc_s's accessors and crash. Linking
// either unwinder statically only moves that crash to the opposite order of loading.
//
// So the linker's --wrap sends the two calls that the compiler emits here, in each of our shared
// libraries. Nothing in this file may need a destructor, which would call it again.

#include <dlfcn.h>
#include <unwind.h>

#include <atomic>
#include <cstdint>
#include <exception>

namespace jit {

using Personality = _Unwind_Reason_Code(int version, _Unwind_Action actions, std::uint64_t kind,
                                        _Unwind_Exception* exception, _Unwind_Context* context);
using Resume = void(_Unwind_Exception* exception);

Personality real_personality __asm__("__real___gxx_personality_v0");
Resume real_resume __asm__("__real__Unwind_Resume");
// NOLINTBEGIN(misc-use-internal-linkage): the linker refers to these.
[[gnu::used]] Personality personality __asm__("__wrap___gxx_personality_v0");
[[gnu::used]] Resume resume __asm__("__wrap__Unwind_Resume");
// NOLINTEND(misc-use-internal-linkage)

namespace {

// libstdc++ keeps its unwinder for good, so the first exception settles this.
std::atomic<Resume*>& throwers_resume() {
  static std::atomic<Resume*> function = nullptr;
  return function;
}

Resume* resume_beside(const void* code) {
  Dl_info found{};
  void* library =
      dladdr(code, &found) != 0 ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* symbol = library != nullptr ? dlsym(library, "_Unwind_Resume") : nullptr;
  // An unwinder that is linked into the program itself has no library to open.
  return symbol != nullptr ? reinterpret_cast<Resume*>(symbol) : real_resume;
}

// libunwind opens a pipe for its first exception, and ends the process if it cannot. The first must
// therefore not be the one that tells of a lack of descriptors.
[[gnu::constructor]] void rehearse() {
  try {
    throw std::exception();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

// The unwinder calls this for each frame of ours, before any destructor there runs.
_Unwind_Reason_Code personality(int version, _Unwind_Action actions, std::uint64_t kind,
                                _Unwind_Exception* exception, _Unwind_Context* context) {
  // An exiting Python calls pthread_exit() on a streaming thread that is in one of its callbacks.
  // That always unwinds with libgcc_s, and no handler may stop it. It passes as through C code.
  if ((actions & _UA_FORCE_UNWIND) != 0) return _URC_CONTINUE_UNWIND;
  if (throwers_resume() == nullptr) throwers_resume() = resume_beside(__builtin_return_address(0));
  return real_personality(version, actions, kind, exception, context);
}

void resume(_Unwind_Exception* exception) { throwers_resume().load()(exception); }

}  // namespace jit

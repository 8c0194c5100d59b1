// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/jit/gstjittransform.h"

#include <map>
#include <mutex>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/runtime/stream/transform_registry.hpp"

namespace jit {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, RegisteredFunction> functions;
};

// It outlives everything, since an interpreter that data belongs to may be gone at exit.
Registry& registry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

RegisteredFunction find_function(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().functions.find(name);
  return found != registry().functions.end() ? found->second : RegisteredFunction{};
}

}  // namespace jit

void gst_jit_register_transform(const gchar* name, GstJitTransformFunc function, gpointer user_data,
                                GDestroyNotify destroy) try {
  g_return_if_fail(name != nullptr && !g_str_has_prefix(name, "jit-"));
  jit::RegisteredFunction entry{function, {user_data, [destroy](gpointer data) {
                                             if (destroy != nullptr) destroy(data);
                                           }}};
  const std::scoped_lock lock(jit::registry().mutex);
  std::swap(jit::registry().functions[name], entry);
} catch (...) {
  jit::report_exception(nullptr);
}

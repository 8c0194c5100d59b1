// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pool_choice.hpp"

#include <utility>

#include "gst/runtime/exec/own_thread.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/graph/description.hpp"

namespace jit {
namespace {

constexpr unsigned kMaxWorkers = 1024;
constexpr std::size_t kMaxPoolName = 255;

}  // namespace

std::vector<Property<PoolChoice>> PoolChoice::properties() {
  return {
      {g_param_spec_string("pool", "Pool",
                           "Run on the workers of this name, which all pipelines of the process "
                           "share, and not on a thread of its own",
                           nullptr, kMutableReady),
       [](PoolChoice& choice, GValue* value) {
         const std::string name = choice.name();
         g_value_set_string(value, name.empty() ? nullptr : name.c_str());
       },
       [](PoolChoice& choice, const GValue* value) {
         if (!can_rebuild(choice.owner_, "pool")) return;
         const std::scoped_lock lock(choice.mutex_);
         choice.name_ = g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
       }},
      {g_param_spec_uint("workers", "Workers",
                         "How many of the pool's stages may work at once (0 = as another element "
                         "of the pool says, or else one for each usable processor)",
                         0, kMaxWorkers, 0, kMutableReady),
       [](PoolChoice& choice, GValue* value) {
         const std::scoped_lock lock(choice.mutex_);
         g_value_set_uint(value, choice.workers_);
       },
       [](PoolChoice& choice, const GValue* value) {
         if (!can_rebuild(choice.owner_, "workers")) return;
         const std::scoped_lock lock(choice.mutex_);
         choice.workers_ = g_value_get_uint(value);
       }},
  };
}

bool PoolChoice::follow(GstStateChange transition) {
  if (GST_STATE_TRANSITION_NEXT(transition) <= GST_STATE_READY) {
    const std::scoped_lock lock(mutex_);
    membership_.reset();
  }
  if (transition != GST_STATE_CHANGE_READY_TO_PAUSED) return true;
  const std::string fault = join();
  if (!fault.empty())
    GST_ELEMENT_ERROR(owner_, RESOURCE, SETTINGS, ("%s", fault.c_str()), (nullptr));
  return fault.empty();
}

std::string PoolChoice::join() {
  const std::scoped_lock lock(mutex_);
  membership_.reset();
  const std::string workers = "workers=" + std::to_string(workers_);
  if (name_.empty())
    return workers_ == 0 ? "" : workers + " has no effect without a pool. Set pool to a name.";
  if (name_.size() > kMaxPoolName || !g_utf8_validate(name_.c_str(), -1, nullptr))
    return "A pool's name must be UTF-8 of at most " + std::to_string(kMaxPoolName) + " bytes.";
  try {
    membership_.emplace(name_, workers_);
    return "";
  } catch (const WorkersConflict& stated) {
    return "Cannot join the pool \"" + name_ + "\" with " + workers +
           ", since another element has set workers=" + stated.what() + ". Set it only once.";
  }
}

std::string PoolChoice::name() const {
  const std::scoped_lock lock(mutex_);
  return name_;
}

std::shared_ptr<Executor> PoolChoice::make_executor(GstPad* pad, Executor::Work work) const {
  const std::string pool = name();
  if (pool.empty()) return std::make_shared<OwnThread>(pad, std::move(work));
  return std::make_shared<PooledExecutor>(pool, pad, std::move(work));
}

}  // namespace jit

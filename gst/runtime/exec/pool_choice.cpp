// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pool_choice.hpp"

#include <condition_variable>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/thread.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/graph/description.hpp"

namespace jit {
namespace {

constexpr unsigned kMaxWorkers = 1024;
constexpr std::size_t kMaxPoolName = 255;

// A task that got no thread stays queued until one is free, and its pad would wait for that at its
// end. So the task keeps the pad, whose lock it will take, and not the pad the task.
void disown_task(GstPad* pad) {
  ObjectPtr<GstTask> task;
  {
    const ObjectLock lock(pad);
    task.reset(std::exchange(GST_PAD_TASK(pad), nullptr));
  }
  if (!task) return;
  gst_task_stop(task.get());
  g_object_set_data_full(G_OBJECT(task.get()), "jit-pad", gst_object_ref(pad), gst_object_unref);
}

// The thread is the src pad's task, so applications get the usual stream-status messages.
class OwnThread : public Executor {
 public:
  OwnThread(GstPad* pad, Work work) : pad_(pad), work_(std::move(work)) {}

  bool start() override {
    {
      const std::scoped_lock lock(mutex_);
      interrupted_ = false;
      has_work_ = true;
    }
    const auto loop = [](gpointer given) {
      auto* self = static_cast<OwnThread*>(given);
      guarded(self->pad_, [self] { self->run(); });
    };
    if (gst_pad_start_task(pad_, loop, this, nullptr)) return true;
    disown_task(pad_);
    no_thread();
  }

  void wake() override {
    {
      const std::scoped_lock lock(mutex_);
      has_work_ = true;
    }
    woken_.notify_one();
  }

  void pause() override {
    interrupt();
    gst_pad_pause_task(pad_);
  }

  bool stop() override {
    interrupt();
    return gst_pad_stop_task(pad_) != FALSE;
  }

 private:
  // The pad's task calls this again and again.
  void run() {
    std::unique_lock lock(mutex_);
    woken_.wait(lock, [this] { return has_work_ || interrupted_; });
    has_work_ = false;
    for (bool found = true; found && !interrupted_; lock.lock()) {
      lock.unlock();
      found = work_.step();
    }
    const bool pauses = interrupted_;
    lock.unlock();
    if (pauses) gst_pad_pause_task(pad_);
  }

  void interrupt() {
    const std::scoped_lock lock(mutex_);
    interrupted_ = true;
    woken_.notify_one();
  }

  GstPad* pad_;
  Work work_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool has_work_ = false;
  bool interrupted_ = false;
};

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

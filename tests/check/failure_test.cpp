// SPDX-License-Identifier: LGPL-2.1-or-later

// Exceptions where C calls us, and a process that can start no more threads.

#include <pthread.h>

#include <stdexcept>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"
#include "gst/base/probe.hpp"
#include "gst/base/thread.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

void fault() { throw std::logic_error("a fault"); }

// Collects the warnings of one domain, which GstCheck would take for a failure.
class Log {
 public:
  explicit Log(const char* domain = "gst-jit")
      : domain_(domain), handler_(g_log_set_handler(domain, G_LOG_LEVEL_WARNING, add, this)) {}
  ~Log() { g_log_remove_handler(domain_, handler_); }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  std::string take() {
    settle();
    const std::scoped_lock lock(mutex_);
    return std::exchange(text_, {});
  }

 private:
  static void add(const gchar* /*domain*/, GLogLevelFlags /*level*/, const gchar* text,
                  gpointer self) {
    const std::scoped_lock lock(static_cast<Log*>(self)->mutex_);
    static_cast<Log*>(self)->text_ += text;
  }

  std::mutex mutex_;
  std::string text_;
  const char* domain_;
  guint handler_;
};

// No machine has room for a stack of this size.
class NoThreads {
 public:
  NoThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, SIZE_MAX / 4 * 3);
    CHECK_EQ(pthread_setattr_default_np(&huge), 0);
    pthread_attr_destroy(&huge);
  }
  ~NoThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }
  NoThreads(const NoThreads&) = delete;
  NoThreads& operator=(const NoThreads&) = delete;

 private:
  pthread_attr_t usual_{};
};

template <bool kFromTheStart>
struct Faulty {
  using Parent = GstBin;
  static constexpr const char* kTypeName = kFromTheStart ? "Unmade" : "Faulty";
  static void describe(GstElementClass* klass) { add_any_pad_templates(klass); }

  explicit Faulty(GstElement* self) {
    add_pad(self, "sink", this);
    if (kFromTheStart) fault();
  }
  static bool before_state_change(GstStateChange /*transition*/) { return true; }
  static std::optional<bool> send_event(EventPtr& /*event*/) { return fault(), true; }
  static MessagePtr filter_message(MessagePtr /*message*/) { return fault(), nullptr; }
};

template <class Impl>
GstElement* add(const Pipeline& pipeline) {
  auto* element = GST_ELEMENT(g_object_new(ElementType<Impl>::get(), nullptr));
  gst_bin_add(GST_BIN(pipeline.get()), element);
  return element;
}

std::string errors(Pipeline& pipeline) {
  settle();
  pipeline.serve_bus();
  std::string text;
  for (GstMessage* error : pipeline.messages(GST_MESSAGE_ERROR)) text += text_of(error) + ";";
  return text;
}

constexpr const char* kFault = "Internal error in gst-jit: a fault;";

TEST_CASE(a_probes_exception_is_an_error_of_its_element) {
  Rig rig("videotestsrc num-buffers=1 ! fakesink name=sink");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("sink").get(), "sink"));
  const Probe probe(pad.get(), kProbeData,
                    [](GstPad*, GstPadProbeInfo*) { return fault(), GST_PAD_PROBE_OK; });
  rig.run(0.1);
  CHECK_EQ(errors(rig), kFault);
  CHECK(rig.messages(GST_MESSAGE_ERROR).at(0)->src == GST_OBJECT(rig.element("sink").get()));
}

TEST_CASE(so_is_that_of_a_later_call_and_of_a_virtual_function) {
  Rig rig("videotestsrc ! fakesink");
  GstElement* element = add<Faulty<false>>(rig);
  call_later(element, fault);
  CHECK(!gst_element_send_event(element, gst_event_new_eos()));
  GstElement* child = gst_element_factory_make("identity", nullptr);
  gst_bin_add(GST_BIN(element), child);
  gst_element_post_message(child, gst_message_new_latency(GST_OBJECT(child)));
  CHECK_EQ(errors(rig), std::string(kFault) + kFault + kFault);
  gst_bin_remove(GST_BIN(rig.get()), element);
}

TEST_CASE(an_element_that_could_not_be_made_refuses_to_start) {
  Log log;
  Rig rig("videotestsrc ! fakesink");
  GstElement* element = add<Faulty<true>>(rig);
  CHECK_CONTAINS(log.take(), "a fault");
  CHECK_EQ(element->numpads, 0);
  CHECK_EQ(gst_element_set_state(element, GST_STATE_READY), GST_STATE_CHANGE_FAILURE);
  CHECK_EQ(errors(rig), kFault);
}

TEST_CASE(alarms_and_threads_log_theirs) {
  Log log;
  VirtualTime time;
  Alarm alarm(fault);
  alarm.set(now() + 1ms);
  time.advance(0.01);
  CHECK_CONTAINS(log.take(), "a fault");
  join(start_thread("faulty", fault));
  CHECK_CONTAINS(log.take(), "a fault");
}

TEST_CASE(a_thread_that_cannot_start_is_a_clear_error) {
  const Log of_gstreamer("GStreamer");
  // Only a join gives back a task's reference to GStreamer's one pool, and a task that has no
  // thread cannot be joined. So the checks for leaks are not to count that pool.
  const ObjectPtr<GstTask> any(gst_task_new([](gpointer) {}, nullptr, nullptr));
  static GstTaskPool* volatile reachable = gst_task_get_pool(any.get());
  GST_OBJECT_FLAG_SET(reachable, GST_OBJECT_FLAG_MAY_BE_LEAKED);
  for (const char* stage : {"jitfilter", "jitsrc", "jitfilter pool=cpu", "typebroker"}) {
    Pipeline pipeline(std::string("videotestsrc ! ") + stage + " ! fakesink");
    const NoThreads exhausted;
    CHECK_EQ(pipeline.set_state(GST_STATE_PLAYING), GST_STATE_CHANGE_FAILURE);
    CHECK_CONTAINS(errors(pipeline), "Cannot start a thread");
    pipeline.set_state(GST_STATE_NULL);
  }
  Rig later("videotestsrc num-buffers=1 ! jitfilter ! jitfilter pool=cpu ! fakesink");
  CHECK(later.run_to_end(1));
  CHECK_EQ(errors(later), "");
}

TEST_CASE(an_element_that_is_dropped_while_it_plays_ends_its_threads) {
  for (const char* name : {"jitfilter", "jitsrc", "jitfuse", "jitattach", "typebroker"}) {
    ObjectPtr<GstElement> element = adopt(gst_element_factory_make(name, nullptr));
    const ObjectPtr<GstPad> output(gst_element_request_pad_simple(element.get(), "src_%u"));
    gst_element_set_state(element.get(), GST_STATE_PLAYING);
    settle();
    GWeakRef alive;
    g_weak_ref_init(&alive, element.get());
    element.reset();
    CHECK(!ObjectPtr<GObject>(static_cast<GObject*>(g_weak_ref_get(&alive))));
    g_weak_ref_clear(&alive);
  }
}

}  // namespace
}  // namespace jit::test

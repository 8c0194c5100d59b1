// SPDX-License-Identifier: LGPL-2.1-or-later

// GST_TRACERS=jit: its parameters, and when and where it reports.

#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/handles.hpp"
#include "gst/base/plugin.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/analysis/chrome_format.hpp"
#include "gst/tracer/output.hpp"
#include "gst/tracer/tracing.hpp"

namespace jit {
namespace {

constexpr double kShortestInterval = 0.1;
constexpr double kLongestInterval = 86400;
constexpr const char* kReports = "jit-reports";

struct TracerSettings {
  std::optional<std::string> file;
  std::optional<Duration> interval;
};

void complain(const char* problem) { g_printerr("jit tracer: %s\n", problem); }

std::string text_of(const GValue* value) {
  const StringPtr text(G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value)
                                                   : gst_value_serialize(value));
  return text ? text.get() : "";
}

void apply(TracerSettings& settings, const std::string& key, const std::string& value) {
  if (key == "file") {
    trace::try_saving("The trace", value);
    settings.file = value;
  } else if (key == "interval") {
    gchar* end = nullptr;
    const double seconds = g_ascii_strtod(value.c_str(), &end);
    const bool in_range = seconds >= kShortestInterval && seconds <= kLongestInterval;
    if (*end != '\0' || !in_range)
      throw std::runtime_error("interval takes 0.1 to 86400 seconds, not \"" + value + "\".");
    settings.interval = scale(1s, seconds);
  } else if (key != "name") {  // GStreamer's own.
    throw std::runtime_error("There is no parameter \"" + key + "\", only file and interval.");
  }
}

// A tracer cannot refuse to start, so it goes on without what is wrong.
TracerSettings parse_settings(const char* parameters) {
  TracerSettings settings;
  if (parameters == nullptr || *parameters == '\0') return settings;
  const StructurePtr fields(
      gst_structure_from_string((std::string("jit,") + parameters).c_str(), nullptr));
  if (!fields)
    complain(R"(Its parameters cannot be read. Write jit(file="NAME",interval=SECONDS).)");
  for (int i = 0; fields && i < gst_structure_n_fields(fields.get()); ++i) {
    const gchar* key = gst_structure_nth_field_name(fields.get(), i);
    try {
      apply(settings, key, text_of(gst_structure_get_value(fields.get(), key)));
    } catch (const std::runtime_error& error) {
      complain(error.what());
    }
  }
  return settings;
}

class Reporter {
 public:
  explicit Reporter(TracerSettings settings) : settings_(std::move(settings)) {
    if (!settings_.interval) return;
    guarded(nullptr, [this, every = *settings_.interval] {
      ticker_ = start_thread("jit:tracer", [this, every] { tick(every); });
    });
  }

  /// Reports the whole run, unless nothing has happened since it last did.
  void report() {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t revision = trace::revision();
    if (std::exchange(reported_, revision) != revision) publish(trace::whole());
  }

  void finish() {
    if (getpid() != process_) return;  // A forked child has neither the thread nor the locks.
    std::unique_lock lock(mutex_);
    if (std::exchange(finished_, true)) return;
    lock.unlock();
    wake_.notify_all();
    join(std::move(ticker_));
    report();
  }

 private:
  void tick(Duration interval) {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, interval, [this] { return finished_; })) {
      // A pipeline that hangs is still reported on, but not one that has stopped.
      if (trace::revision() != reported_)
        publish(settings_.file ? trace::whole() : trace::take_recent());
    }
  }

  void publish(const trace::Trace& run) const try {
    if (settings_.file) {
      trace::save("The trace", *settings_.file, trace::to_chrome_format(run));
      return;
    }
    std::string text = "\n";
    for (const std::string& line : trace::to_lines(run, trace::summarize(run))) text += line + "\n";
    g_printerr("%s", text.c_str());
  } catch (const std::exception& error) {
    complain(error.what());
  }

  const TracerSettings settings_;
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable wake_;
  std::uint64_t reported_ = 0;
  bool finished_ = false;
  ThreadPtr ticker_;
};

// One for the process, as the trace is. It is never destroyed, since hooks cannot be removed.
Reporter* reporter = nullptr;

void finish_reporting() {
  if (reporter != nullptr) guarded(nullptr, [] { reporter->finish(); });
}

void on_stopped(GstTracer*, GstClockTime, GstElement* element, GstStateChange transition,
                GstStateChangeReturn) {
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY && GST_IS_PIPELINE(element))
    guarded(nullptr, [] { reporter->report(); });
}

GObjectClass* tracer_class() { return G_OBJECT_CLASS(g_type_class_peek(GST_TYPE_TRACER)); }

void start_reporting(GObject* self) {
  if (reporter != nullptr) {
    complain("It is named more than once, and only the first counts.");
    return;
  }
  const StringPtr parameters(property_or<gchar*>(self, "params", G_TYPE_STRING, nullptr));
  trace::start();
  reporter = new Reporter(parse_settings(parameters.get()));
  g_object_set_data(self, kReports, self);
  gst_tracing_register_hook(GST_TRACER(self), "element-change-state-post", G_CALLBACK(on_stopped));
  // Many programs end without stopping their pipeline, or calling gst_deinit().
  if (std::atexit(finish_reporting) != 0) complain("It reports only when a pipeline stops.");
}

void construct_tracer(GObject* self) {
  tracer_class()->constructed(self);
  guarded(nullptr, [self] { start_reporting(self); });
}

void finalize_tracer(GObject* self) {
  if (g_object_get_data(self, kReports) != nullptr) finish_reporting();
  tracer_class()->finalize(self);
}

// GST_TRACERS is a list such as "leaks;jit(file=a.json)". After GStreamer 1.24 the plugin scanner
// hides it.
bool may_be_asked_for(const std::string& name) {
  constexpr guint kLastMinorThatShowsIt = 24;
  guint minor = 0;
  guint other = 0;
  gst_version(&other, &minor, &other, &other);
  if (minor > kLastMinorThatShowsIt) return true;
  const char* tracers = g_getenv("GST_TRACERS");
  std::istringstream list(tracers != nullptr ? tracers : "");
  for (std::string each; std::getline(list, each, ';');) {
    if (each.substr(0, each.find('(')) == name) return true;
  }
  return false;
}

gboolean register_tracer(GstPlugin* plugin) {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_TRACER, "GstJitTracer", sizeof(GstTracerClass),
      [](gpointer klass, gpointer) {
        G_OBJECT_CLASS(klass)->constructed = construct_tracer;
        G_OBJECT_CLASS(klass)->finalize = finalize_tracer;
      },
      sizeof(GstTracer), nullptr, GTypeFlags{});
  // gst-inspect-1.0 shows a tracer in place of a plugin of the same name. So the name "jit" is the
  // tracer's only while GST_TRACERS may ask for it, and the registry is told to look again when
  // that changes. The long name also works with GST_REGISTRY_UPDATE=no.
  gst_plugin_add_dependency_simple(plugin, "GST_TRACERS", nullptr, nullptr,
                                   GST_PLUGIN_DEPENDENCY_FLAG_NONE);
  return gst_tracer_register(plugin, "jittracer", type) &&
         (!may_be_asked_for("jit") || gst_tracer_register(plugin, "jit", type));
}

}  // namespace
}  // namespace jit

JIT_PLUGIN_DEFINE(jittracer, "Traces the age of frames and finds the bottleneck",
                  jit::register_tracer)

// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/support/pipeline.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/core/statistics.hpp"
#include "gst/jit/gstjitmeta.h"

namespace jit::test {
namespace {

// The mean and the p99, in ms. A frame before `from` is the newest until the next one comes.
std::pair<double, double> staleness_of(const std::vector<Shown>& frames, double from,
                                       double until) {
  const auto at = [](double second) { return Time(scale(1s, second)); };
  std::map<std::string, Staleness> meters;
  for (const Shown& each : frames) {
    if (each.second > until || std::isnan(each.age_ms)) continue;
    Staleness& meter = meters[each.meter];
    meter.add(at(each.second), scale(1ms, each.age_ms));
    if (each.second < from) meter.restart(at(from));
  }
  if (meters.empty()) return {NAN, NAN};
  Staleness::Summary all;
  for (const auto& [name, meter] : meters) {
    const Staleness::Summary one = meter.until(at(until)).value_or(Staleness::Summary{});
    all = {all.mean + one.mean / std::ssize(meters), std::max(all.p99, one.p99)};
  }
  return {1000 * to_seconds(all.mean), 1000 * to_seconds(all.p99)};
}

}  // namespace

std::string camera(int fps, const std::string& name) {
  return "videotestsrc name=" + name +
         " is-live=true pattern=ball ! "
         "video/x-raw,format=I420,width=64,height=48,framerate=" +
         std::to_string(fps) + "/1 ! " + kDriverRing;
}

Pipeline::Pipeline(const std::string& description) {
  GError* failure = nullptr;
  pipeline_ = adopt(
      gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &failure));
  if (const ErrorPtr error{failure}) throw std::runtime_error(error->message);
}

Pipeline::~Pipeline() { set_state(GST_STATE_NULL); }

ObjectPtr<GstElement> Pipeline::element(const std::string& name) const {
  ObjectPtr<GstElement> found(gst_bin_get_by_name(GST_BIN(get()), name.c_str()));
  if (!found) throw std::runtime_error("no element is named " + name);
  return found;
}

StructurePtr Pipeline::stats(const std::string& name) const {
  GstStructure* stats = nullptr;
  g_object_get(element(name).get(), "stats", &stats, nullptr);
  return StructurePtr(stats);
}

double Pipeline::second() const {
  return to_seconds(to_duration(gst_element_get_current_running_time(get())).value_or(0ns));
}

GstStateChangeReturn Pipeline::set_state(GstState state) const {
  return gst_element_set_state(get(), state);
}

void Pipeline::on_buffer(const std::string& name, std::function<void(GstBuffer*)> action) {
  using Action = std::function<void(GstBuffer*)>;
  const auto target = element(name);
  g_object_set(target.get(), "signal-handoffs", TRUE, nullptr);
  // Swapped, because the two elements' signals differ in their last arguments.
  g_signal_connect_swapped(target.get(), "handoff",
                           G_CALLBACK(+[](Action* call, GstBuffer* buffer) { (*call)(buffer); }),
                           &actions_.emplace_back(std::move(action)));
}

void Pipeline::set_cost(const std::string& name, std::function<double()> ms) {
  on_buffer(name, [ms = std::move(ms)](GstBuffer*) { spend(ms()); });
}

void Pipeline::set_cost(const std::string& name, double ms) {
  set_cost(name, [ms] { return ms; });
}

void Pipeline::meter(const std::string& name) {
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(element(name).get(), "sink"));
  on_buffer(name, [this, name, pad = pad.get()](GstBuffer* buffer) {
    const double now = second();
    const auto stamped = running_time(pad, GST_BUFFER_PTS(buffer));
    const std::scoped_lock lock(mutex_);
    shown_.push_back({now, stamped ? 1000 * (now - to_seconds(*stamped)) : NAN,
                      GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer), GST_BUFFER_FLAGS(buffer),
                      name});
  });
}

std::vector<Shown> Pipeline::shown(const std::string& meter) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Shown> frames = shown_;
  std::erase_if(frames, [&](const Shown& each) { return !meter.empty() && each.meter != meter; });
  return frames;
}

Figures Pipeline::figures(double from, double until, const std::string& meter) const {
  std::vector<Shown> frames = shown(meter);
  // A pipeline that has stopped has no running time.
  const double end = std::max(second(), frames.empty() ? 0 : frames.back().second);
  const auto [staleness, staleness_p99] = staleness_of(frames, from, std::min(until, end));
  std::erase_if(frames,
                [=](const Shown& each) { return each.second < from || each.second >= until; });
  if (frames.size() < 2) return {frames.size(), NAN, NAN, NAN, NAN, staleness, staleness_p99};
  std::vector<double> ages(frames.size());
  std::ranges::transform(frames, ages.begin(), &Shown::age_ms);
  std::ranges::sort(ages);
  const auto count = static_cast<double>(ages.size());
  return {ages.size(),
          std::accumulate(ages.begin(), ages.end(), 0.0) / count,
          ages[ages.size() * 99 / 100],
          ages.back(),
          (count - 1) / (frames.back().second - frames.front().second),
          staleness,
          staleness_p99};
}

bool Pipeline::serve_bus(GstClockTime timeout) {
  constexpr auto kKept =
      static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING | GST_MESSAGE_LATENCY |
                                  GST_MESSAGE_ELEMENT | GST_MESSAGE_EOS);
  const ObjectPtr<GstBus> bus(gst_element_get_bus(get()));
  while (
      MessagePtr message{gst_bus_timed_pop_filtered(bus.get(), std::exchange(timeout, 0), kKept)}) {
    if (message->type == GST_MESSAGE_LATENCY) gst_bin_recalculate_latency(GST_BIN(get()));
    messages_.push_back(std::move(message));
  }
  return !messages(GST_MESSAGE_EOS).empty() || !messages(GST_MESSAGE_ERROR).empty();
}

bool Pipeline::play_until(double second) {
  const bool refused = GST_STATE_TARGET(get()) != GST_STATE_PLAYING &&
                       set_state(GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE;
  bool ended = serve_bus();
  while (!ended && !refused && this->second() < second) ended = serve_bus(20 * GST_MSECOND);
  if (const auto errors = messages(GST_MESSAGE_ERROR); !errors.empty()) {
    throw std::runtime_error(text_of(errors.front()));
  }
  if (refused) throw std::runtime_error("The pipeline does not start.");
  return ended;
}

std::vector<GstMessage*> Pipeline::messages(GstMessageType type) const {
  std::vector<GstMessage*> found;
  for (const MessagePtr& message : messages_) {
    if (message->type == type) found.push_back(message.get());
  }
  return found;
}

std::string text_of(GstMessage* message) {
  GError* error = nullptr;
  (message->type == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &error, nullptr);
  return ErrorPtr(error)->message;
}

guint64 number(const StructurePtr& stats, const char* field) {
  guint64 value = 0;
  if (!gst_structure_get_uint64(stats.get(), field, &value)) {
    throw std::runtime_error(std::string("the statistics lack ") + field);
  }
  return value;
}

GstBuffer* member_of(GstBuffer* buffer, const char* pad) {
  const GstStructure* set = buffer != nullptr ? gst_jit_buffer_get_set(buffer) : nullptr;
  const GValue* member = set != nullptr ? gst_structure_get_value(set, pad) : nullptr;
  return member != nullptr ? gst_sample_get_buffer(gst_value_get_sample(member)) : nullptr;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void burn(double ms) {
  const auto used_ms = [] {
    timespec time{};
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) != 0) g_error("threads have no clock");
    return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
  };
  for (const double until = used_ms() + ms; used_ms() < until;) {
  }
}

void spend(double ms) {
  if (ms <= 0) return;
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  const ClockIdPtr id(
      gst_clock_new_single_shot_id(clock.get(), to_clock_time(now() + scale(1ms, ms))));
  gst_clock_id_wait(id.get(), nullptr);
}

}  // namespace jit::test

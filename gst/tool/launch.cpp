// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/launch.hpp"

#include <algorithm>
#include <csignal>
#include <deque>
#include <stdexcept>
#include <utility>
#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/text.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/runtime/graph/stock_elements.hpp"

namespace jit::tool {
namespace {

// After a failure or Ctrl-C the user is waiting, and the process is about to end.
constexpr Duration kLastPatience = 2s;
constexpr int kChanging = -1;

void tick() { sleep_for(kTick); }

bool is_plain_bin(gpointer object) {
  return G_OBJECT_TYPE(object) == GST_TYPE_BIN || G_OBJECT_TYPE(object) == GST_TYPE_PIPELINE;
}

void flatten(GstElement* element, std::vector<ObjectPtr<GstElement>>& into) {
  if (!is_plain_bin(element)) {
    into.push_back(retain(element));
    return;
  }
  auto children = collect<GstElement>(gst_bin_iterate_elements(GST_BIN(element)));
  std::ranges::reverse(children);  // A bin lists its newest child first.
  for (const auto& child : children) flatten(child.get(), into);
}

// No application is there to pull.
void drain_sink(GstElement* element) {
  if (is_a(element, "appsink")) g_object_set(element, "drop", TRUE, "max-buffers", 1U, nullptr);
}

// A wait for the clock is not work, and would hide the latency that is to be measured.
void free_sink(GstElement* element) {
  if (!GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SINK)) return;
  for (const char* name : {"sync", "async", "qos"}) {
    if (property_or<gboolean>(element, name, G_TYPE_BOOLEAN, FALSE))
      g_object_set(element, name, FALSE, nullptr);
  }
  drain_sink(element);
}

ObjectPtr<GstElement> parse_pipeline(const std::string& description) {
  GError* failure = nullptr;
  ObjectPtr<GstElement> parsed = adopt(
      gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &failure));
  const ErrorPtr error(failure);
  if (error || !parsed) {
    throw std::runtime_error(
        std::string("The pipeline cannot be built: ") +
        (error ? without_secrets_of(description, error->message) : "it is empty") + ".");
  }
  if (GST_IS_PIPELINE(parsed.get())) return parsed;
  ObjectPtr<GstElement> pipeline = adopt(gst_pipeline_new(nullptr));
  gst_bin_add(GST_BIN(pipeline.get()), parsed.get());
  return pipeline;
}

// An error or a warning.
std::string explain(GstMessage* message) {
  GError* failure = nullptr;
  gchar* debug = nullptr;
  (message->type == GST_MESSAGE_ERROR ? gst_message_parse_error : gst_message_parse_warning)(
      message, &failure, &debug);
  const ErrorPtr error(failure);
  const StringPtr detail(debug);
  std::string text = error->message;
  // The first line of the detail is a place in the source code.
  const std::string_view lines = detail ? detail.get() : "";
  if (const auto end = lines.find('\n'); end != std::string_view::npos) text += lines.substr(end);
  return without_secrets(text);
}

constexpr int kDeathBySignal = 128;

std::atomic<int> exit_code = 0;

extern "C" void note_interruption(int signal) { exit_code = kDeathBySignal + signal; }

}  // namespace

void show_warning(const std::string& text) {
  constexpr std::size_t kRemembered = 100;
  static std::deque<std::string> shown;
  if (std::ranges::count(shown, text) > 0) return;
  if (shown.size() == kRemembered) shown.pop_front();
  shown.push_back(text);
  g_printerr("%s\n", text.c_str());
}

Launch::Launch(const std::string& description, std::vector<std::string> names, Manner manner)
    : pipeline_(parse_pipeline(description)), names_(std::move(names)), manner_(manner) {
  flatten(pipeline_.get(), elements_);
  while (names_.size() < elements_.size())
    names_.emplace_back(GST_OBJECT_NAME(elements_[names_.size()].get()));
  if (manner == Manner::kAsWritten) {
    for (const auto& each : elements_) drain_sink(each.get());
    return;
  }
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  gst_pipeline_use_clock(GST_PIPELINE(pipeline_.get()), clock.get());
  for (const auto& each : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(pipeline_.get()))))
    free_sink(each.get());
  g_signal_connect(pipeline_.get(), "deep-element-added",
                   G_CALLBACK(+[](GstBin*, GstBin*, GstElement* added, gpointer) {
                     guarded(added, [added] { free_sink(added); });
                   }),
                   nullptr);
}

Launch::~Launch() {
  guarded(nullptr, [this] {
    if (!finish_change(kLastPatience) || stopping_) return;
    change_state(GST_STATE_NULL);
    finish_change(kLastPatience);
  });
}

std::string Launch::name_of(gpointer object) const {
  for (std::size_t place = 0; object != nullptr && place < elements_.size(); ++place) {
    GstElement* element = elements_[place].get();
    if (!gst_object_has_as_ancestor(GST_OBJECT(object), GST_OBJECT(element))) continue;
    const bool one_of_several = GST_IS_PAD(object) && element->numsinkpads > 1;
    return one_of_several ? names_[place] + "." + GST_OBJECT_NAME(object) : names_[place];
  }
  return "The pipeline";
}

void Launch::play() {
  change_state(GST_STATE_PLAYING);
  // Models and devices load here, which may take much longer than a frame.
  const Time deadline = now() + 3 * kPatience;
  wait_until([&] { return *change_result_ != kChanging || now() > deadline; });
  if (!finish_change(0s)) throw std::runtime_error("The pipeline hangs as it starts.");
  serve_bus();
  if (*change_result_ == GST_STATE_CHANGE_FAILURE)
    throw std::runtime_error("The pipeline does not start.");
}

Time Launch::base_time() const {
  return Time(to_duration(gst_element_get_base_time(pipeline_.get())).value_or(0ns));
}

void Launch::wait_until(const std::function<bool()>& done) {
  for (;; tick()) {
    if (exit_code != 0) throw Interrupted();
    if (!stopping_) serve_bus();
    if (done()) return;
  }
}

void Launch::finish_files() {
  const auto all = collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(pipeline_.get())));
  if (ended_ ||
      std::ranges::none_of(all, [](const auto& each) { return is(Trait::kMuxer, each.get()); }))
    return;
  // The call blocks behind a hung element.
  start_thread("jit:eos", [pipeline = std::shared_ptr<GstElement>(retain(pipeline_.get()))] {
    gst_element_send_event(pipeline.get(), gst_event_new_eos());
  });
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  const MessagePtr end(
      gst_bus_timed_pop_filtered(bus.get(), to_clock_time(kPatience),
                                 static_cast<GstMessageType>(GST_MESSAGE_EOS | GST_MESSAGE_ERROR)));
  ended_ = end && end->type == GST_MESSAGE_EOS;
  if (!ended_) g_printerr("The stream has not ended in good order, so its file may not play.\n");
}

void Launch::stop() {
  stopping_ = true;
  change_state(GST_STATE_NULL);
  const Time deadline = now() + kPatience;
  wait_until([&] { return *change_result_ != kChanging || now() > deadline; });
  if (!finish_change(0s)) throw std::runtime_error("The pipeline hangs as it stops.");
}

// In a thread of its own, since a hung element blocks the call.
void Launch::change_state(GstState state) {
  change_result_ = std::make_shared<std::atomic<int>>(kChanging);
  changer_ = start_thread(
      "jit:state",
      [pipeline = std::shared_ptr<GstElement>(retain(pipeline_.get())), result = change_result_,
       state] { *result = gst_element_set_state(pipeline.get(), state); });
}

bool Launch::finish_change(Duration patience) {
  if (!changer_) return true;
  const Time deadline = now() + patience;
  while (*change_result_ == kChanging && now() < deadline) tick();
  if (*change_result_ == kChanging) return false;
  join(std::move(changer_));
  return true;
}

void Launch::serve_bus() {
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  while (const MessagePtr message{gst_bus_pop(bus.get())}) {
    if (message->type == GST_MESSAGE_ERROR)
      throw std::runtime_error(name_of(message->src) + " has failed: " + explain(message.get()));
    if (message->type == GST_MESSAGE_WARNING)
      warn_(name_of(message->src) + " warns: " + printable(explain(message.get())));
    ended_ = ended_ || message->type == GST_MESSAGE_EOS;
    if (ended_ && manner_ == Manner::kDriven)
      throw std::runtime_error("The pipeline has ended its stream while it still had input.");
    if (message->type == GST_MESSAGE_LATENCY) gst_bin_recalculate_latency(GST_BIN(pipeline_.get()));
  }
}

bool is_a(GstElement* element, std::string_view factory) {
  GstElementFactory* own = gst_element_get_factory(element);
  return own != nullptr && GST_OBJECT_NAME(own) == factory;
}

ObjectPtr<GstPad> input_behind(GstPad* output) {
  ObjectPtr<GstPad> peer(gst_pad_get_peer(output));
  if (!peer || !GST_IS_PROXY_PAD(peer.get())) return peer;
  if (GST_IS_GHOST_PAD(peer.get()) && !is_plain_bin(GST_OBJECT_PARENT(peer.get()))) return peer;
  const ObjectPtr<GstPad> other_side(
      GST_PAD(gst_proxy_pad_get_internal(GST_PROXY_PAD(peer.get()))));
  return input_behind(other_side.get());
}

ObjectPtr<GstPad> only_output(GstElement* element) {
  auto outputs = collect<GstPad>(gst_element_iterate_src_pads(element));
  if (outputs.size() != 1 || element->numsinkpads != 1) return nullptr;
  // Another input may be linked later.
  if (gst_element_get_pad_template(element, "sink_%u") != nullptr &&
      gst_element_get_pad_template(element, "src_%u") == nullptr) {
    return nullptr;
  }
  return is_a(element, "typebroker") ? nullptr : std::move(outputs.front());
}

void catch_interruptions() {
  // NOLINTBEGIN(cert-err33-c): these fail only for a signal that does not exist.
  std::signal(SIGINT, note_interruption);
  std::signal(SIGTERM, note_interruption);
  // What nohup has turned off stays off.
  if (std::signal(SIGHUP, note_interruption) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  // NOLINTEND(cert-err33-c)
}

int interruption_code() { return exit_code; }

}  // namespace jit::tool

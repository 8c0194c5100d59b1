// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_service.hpp"

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/jit/claim.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {

AppService::AppService(GstElement* element, CapsPtr wish)
    : element_(adopt(element)),
      host_(
          static_cast<service::Host*>(g_object_get_data(G_OBJECT(element), service::Host::kKey))) {
  if (host_ == nullptr) throw Unsuitable(element, "is not a jitserve");
  if (gst_caps_is_empty(wish.get())) throw Unsuitable(element, "cannot serve empty caps");
  {
    const std::scoped_lock lock(host_->mutex);
    if (host_->wish || host_->desk) throw Unsuitable(element, "serves already");
    host_->wish = std::move(wish);
  }
  if (!ObjectPtr<GstObject>(gst_element_get_parent(element))) start_alone();
}

// Nobody reads its messages later, and they are all in the log too.
void AppService::start_alone() {
  runs_alone_ = true;
  const ObjectPtr<GstBus> bus(gst_bus_new());
  gst_element_set_bus(element(), bus.get());
  const bool runs = gst_element_set_state(element(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
  const MessagePtr failure(gst_bus_pop_filtered(bus.get(), GST_MESSAGE_ERROR));
  gst_element_set_bus(element(), nullptr);
  if (runs) return;
  let_go();
  GError* error = nullptr;
  if (failure) gst_message_parse_error(failure.get(), &error, nullptr);
  const ErrorPtr owned(error);
  throw std::runtime_error(owned ? owned->message : "The jitserve does not start.");
}

AppService::~AppService() {
  guarded(element(), [this] {
    finish();
    let_go();
  });
}

// Callers must turn to other servers, even if the element runs on.
void AppService::let_go() {
  if (runs_alone_) gst_element_set_state(element(), GST_STATE_NULL);
  const std::scoped_lock lock(host_->mutex);
  host_->wish.reset();
  if (host_->desk) host_->desk->close();
}

// It waits for an element that has yet to start, and not for one that has been stopped.
std::shared_ptr<service::Desk> AppService::await_desk(Time deadline) {
  Alarm alarm([this] {
    const std::scoped_lock lock(host_->mutex);
    host_->changed.notify_all();
  });
  std::unique_lock lock(host_->mutex);
  if (!host_->desk && !desk_ && deadline != Time::max()) alarm.set(deadline);
  host_->changed.wait(lock, [&] { return host_->desk || desk_ || now() >= deadline; });
  return host_->desk;
}

AppService::Batch AppService::pull(std::size_t max, std::optional<Duration> timeout) {
  finish();
  const Time deadline = timeout ? now() + *timeout : Time::max();
  const std::shared_ptr<service::Desk> desk = await_desk(deadline);
  if (!desk) return {};
  desk_ = desk;
  for (service::Desk::Job& job : desk->take(0, max, deadline)) {
    const Sample& frame = job.call.frame;
    SamplePtr sample(gst_sample_new(frame.buffer.get(), frame.caps.get(), nullptr, nullptr));
    batch_.push_back(std::make_shared<AppRequest>(std::move(job), std::move(sample)));
  }
  return batch_;
}

void AppService::finish() {
  for (const std::shared_ptr<AppRequest>& request : std::exchange(batch_, {})) {
    service::Call& call = request->job.call;
    service::Answer answer;
    if (call.wants_frames) {
      answer.frames.push_back({std::move(call.frame.buffer), share(call.frame.caps)});
    } else {
      answer.results = read_results(BufferPtr(std::move(call.frame.buffer)).get());
    }
    desk_->answer(request->job, std::move(answer));
  }
}

}  // namespace jit

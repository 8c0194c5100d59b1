// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/soak/residents.hpp"

#include <array>
#include <functional>
#include <list>
#include <stdexcept>
#include <thread>

#include "gst/jit/gstjitmeta.h"
#include "tests/soak/checkup.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr Duration kTick = 250ms;
constexpr Duration kStay = 3s;

constexpr const char* kRestarts = "sources restarted";
constexpr const char* kLostPeers = "peers lost";
constexpr const char* kGuests = "consumers that came, had frames and went";

// A camera whose source may be given a fault. The broker chooses its size.
std::string camera_with(const std::string& fault = "") {
  return "videotestsrc is-live=true pattern=black ! "
         "video/x-raw,format=I420,width=[16,64],height=[12,48],framerate=8/1" +
         fault;
}

std::string work(int ms) { return " identity sleep-time=" + std::to_string(ms * 1000) + " "; }

// Every path is slower than its cameras. The pool is busy too, and all rooms share it.
std::string site_room(const Plan& plan, int room) {
  const std::string number = std::to_string(room);
  // It fails about twice a round, and each room at its own time.
  const std::string fault = " ! identity error-after=" + std::to_string(100 + 3 * room);
  return camera_with() + " ! jitsrc stats-interval=1000000000 !" + work(20) +
         "! typebroker name=broker "
         "broker. ! video/x-raw,format=GRAY8,width=32,height=24 !" +
         work(90) + "! jitfilter !" + work(290) +
         "! fakesink name=broker-end sync=false "
         "broker. ! brokersink" +
         plan.local("near-" + number) +

         "jitfuse name=join align=timestamp ! jitfilter replicas=2 element=\"" + work(610) +
         "\" ! fakesink name=join-end sync=false " + camera_with() + " ! jitsrc !" + work(40) +
         "! join.sink_0 jitsrc source=\"" + camera_with(fault) + "\" ! join.sink_1 " +

         camera_with() + " ! jitsrc pool=soak workers=4 !" + work(70) + "! jitfilter pool=soak !" +
         work(70) +
         "! tee name=both both. ! fakesink name=pool-end sync=false "
         "both. ! brokersink" +
         plan.remote(plan.site, "far-" + number);
}

// Frames that are large enough for shared memory, a service in another process, and coded video.
std::string studio(const Plan& plan) {
  return large_camera() + " ! jitsrc ! typebroker name=large large. ! brokersink" +
         plan.local("large") + "large. ! jitcall" + plan.service() + "!" + work(270) +
         "! fakesink name=call-end sync=false "
         "large. ! jitattach draw=true element=\"jitcall" +
         plan.service() + "\" !" + work(230) + "! fakesink name=attach-end sync=false " +
         camera_with() +
         " ! x264enc tune=zerolatency key-int-max=8 threads=1 ! jitsrc ! "
         "typebroker name=coded history=2000000000 coded. ! video/x-h264 ! fakesink sync=false "
         "coded. ! video/x-raw !" +
         work(330) + "! fakesink name=decoded-end sync=false";
}

std::string hub_room(const Plan& plan, int room) {
  const std::string number = std::to_string(room);
  return "brokersrc" + plan.local("near-" + number) +
         "! video/x-raw,format=RGB,width=32,height=24 !" + work(410) +
         "! fakesink name=near-end sync=false brokersrc" +
         plan.remote(plan.cable, "far-" + number) + "!" + work(50) + "! jitfilter !" + work(430) +
         "! fakesink name=far-end sync=false";
}

ObjectPtr<GstPad> request(const ObjectPtr<GstElement>& element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_request_pad_simple(element.get(), name));
}

void start(const Pipeline& pipeline) {
  if (pipeline.set_state(GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    throw std::runtime_error("a pipeline does not start");
}

// Counts a guest once the sink named "guest" in that bin has had a frame.
void count_first_frame(GstElement* bin, Checkup& checkup) {
  const ObjectPtr<GstElement> sink(gst_bin_get_by_name(GST_BIN(bin), "guest"));
  const ObjectPtr<GstPad> input(gst_element_get_static_pad(sink.get(), "sink"));
  gst_pad_add_probe(
      input.get(), GST_PAD_PROBE_TYPE_BUFFER,
      [](GstPad*, GstPadProbeInfo*, gpointer into) {
        static_cast<Checkup*>(into)->count(kGuests);
        return GST_PAD_PROBE_REMOVE;
      },
      &checkup, nullptr);
}

// A consumer on a new pad of a playing room's broker.
class Branch {
 public:
  Branch(const Pipeline& room, int number, Checkup& checkup)
      : room_(room),
        bin_(adopt(gst_parse_bin_from_description(
            ("identity ! " + passing_consumer(number)).c_str(), TRUE, nullptr))) {
    count_first_frame(bin_.get(), checkup);
    gst_bin_add(GST_BIN(room.get()), bin_.get());
    gst_element_sync_state_with_parent(bin_.get());
    pad_ = request(room.element("broker"), "src_%u");
    const ObjectPtr<GstPad> input(gst_element_get_static_pad(bin_.get(), "sink"));
    if (gst_pad_link(pad_.get(), input.get()) != GST_PAD_LINK_OK)
      throw std::runtime_error("a consumer cannot be linked");
  }
  ~Branch() {
    gst_element_release_request_pad(room_.element("broker").get(), pad_.get());
    gst_element_set_state(bin_.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(room_.get()), bin_.get());
  }
  Branch(const Branch&) = delete;
  Branch& operator=(const Branch&) = delete;

 private:
  const Pipeline& room_;
  ObjectPtr<GstElement> bin_;
  ObjectPtr<GstPad> pad_;
};

class Resident {
 public:
  /// Makes the guest of that number, which leaves when it is dropped.
  using Invitation = std::function<std::shared_ptr<void>(int)>;

  explicit Resident(const Plan& plan) : checkup(plan.rounds), plan_(plan) {}

  /// Follows the frames at the sink `path`-end, or with `pad` those members of its sets.
  void meter(const std::string& path, const char* pad = nullptr) {
    Checkup::Stream& stream = checkup.add_stream(
        path + (pad != nullptr ? std::string(" ") + pad : ""), static_cast<int>(rooms.size()) - 1);
    rooms.back().on_buffer(path + "-end", [this, &stream, pad](GstBuffer* buffer) {
      GstBuffer* frame = pad != nullptr ? member_of(buffer, pad) : buffer;
      if (const auto* meta = frame != nullptr ? gst_jit_buffer_get_frame_meta(frame) : nullptr)
        checkup.count(stream, Duration(gst_jit_frame_meta_get_age(meta)));
    });
  }

  bool live(const Invitation& invite) {
    checkup.expect(kGuests, (kTrouble - kStay) / 1s);
    for (const Pipeline& room : rooms) start(room);
    for (int round = 0; round < plan_.rounds; ++round) {
      for (Duration into = 0s; into < kRound; into += kTick) {
        std::this_thread::sleep_until(plan_.at(round, into));
        for (const Pipeline& room : rooms) serve_bus(room);
        change_guests(into, invite);
        checkup.sample(round, into);
      }
      g_print("%s%d: %s\n", kRoundMark, round + 1, checkup.progress(round).c_str());
    }
    const bool holds = checkup.judge();
    // The other resident still needs this one for its own last look.
    std::this_thread::sleep_until(plan_.at(plan_.rounds, 2s));
    return holds;
  }

  Checkup checkup;
  std::list<Pipeline> rooms;

 private:
  // Two come each second.
  void change_guests(Duration into, const Invitation& invite) {
    while (!guests_.empty() && guests_.front().first + kStay <= into) guests_.pop_front();
    if (into < kTrouble - kStay && into % 500ms == 0s)
      guests_.emplace_back(into, invite(invited_++));
  }

  // Unlike Pipeline's, this keeps no message.
  void serve_bus(const Pipeline& room) {
    const ObjectPtr<GstBus> bus(gst_element_get_bus(room.get()));
    while (const MessagePtr message{gst_bus_pop(bus.get())}) {
      if (message->type == GST_MESSAGE_ERROR) throw std::runtime_error(text_of(message.get()));
      if (message->type == GST_MESSAGE_EOS) throw std::runtime_error("a stream has ended");
      if (message->type == GST_MESSAGE_LATENCY) gst_bin_recalculate_latency(GST_BIN(room.get()));
      if (gst_message_has_name(message.get(), "jit-peer-lost")) checkup.count(kLostPeers);
      if (message->type == GST_MESSAGE_WARNING &&
          text_of(message.get()).find("will be restarted") != std::string::npos)
        checkup.count(kRestarts);
    }
  }

  const Plan& plan_;
  std::list<std::pair<Duration, std::shared_ptr<void>>> guests_;
  int invited_ = 0;
};

std::shared_ptr<Pipeline> guest_pipeline(const std::string& description, Checkup& checkup) {
  auto guest = std::make_shared<Pipeline>(description);
  count_first_frame(guest->get(), checkup);
  start(*guest);
  return guest;
}

}  // namespace

std::string large_camera() {
  return "videotestsrc is-live=true pattern=black ! "
         "video/x-raw,format=I420,width=256,height=192,framerate=8/1";
}

std::string passing_consumer(int number) {
  constexpr std::array kFormats{"I420", "RGB", "GRAY8", "BGRx", "NV12", "YUY2", "Y444"};
  // Sizes and names seldom repeat, so that whatever remembers them shows.
  return std::string("video/x-raw,format=") + kFormats.at(number % kFormats.size()) +
         ",width=" + std::to_string(16 + 2 * (number % 23)) +
         ",height=" + std::to_string(12 + 2 * (number % 19)) +
         (number % 3 == 0 ? ",framerate=1/1" : "") + " ! jitfilter" +
         (number % 4 == 0 ? " pool=guest-" + std::to_string(number) : "") + " !" +
         work(200 + 10 * (number % 11)) + "! fakesink name=guest sync=false async=false";
}

bool run_site(const Plan& plan) {
  Resident site(plan);
  for (int room = 0; room < kRooms; ++room) {
    site.rooms.emplace_back(site_room(plan, room));
    site.meter("broker");
    site.meter("join", "sink_0");
    site.meter("join", "sink_1");
    site.meter("pool");
  }
  site.rooms.emplace_back(studio(plan));
  for (const char* path : {"call", "attach", "decoded"}) site.meter(path);
  site.checkup.expect(kRestarts, kRooms);
  site.checkup.expect(kLostPeers, kRooms);
  return site.live([&](int number) -> std::shared_ptr<void> {
    if (number % 7 != 0) {
      return std::make_shared<Branch>(*std::next(site.rooms.begin(), number % kRooms), number,
                                      site.checkup);
    }
    // A camera of its own, with a name of its own, which joins the pool and the port.
    return guest_pipeline(camera_with() + " ! jitsrc pool=soak ! typebroker name=b b. ! " +
                              passing_consumer(number) + " b. ! brokersink" +
                              plan.remote(plan.site, "guest-" + std::to_string(number)),
                          site.checkup);
  });
}

bool run_hub(const Plan& plan) {
  Resident hub(plan);
  for (int room = 0; room < kRooms; ++room) {
    hub.rooms.emplace_back(hub_room(plan, room));
    hub.meter("near");
    hub.meter("far");
  }
  hub.rooms.emplace_back("brokersrc" + plan.local("mortal") + "!" + work(310) +
                         "! fakesink name=mortal-end sync=false");
  hub.meter("mortal");
  hub.rooms.emplace_back("brokersrc" + plan.local("large") + "! video/x-raw,format=RGB !" +
                         work(370) + "! fakesink name=large-end sync=false");
  hub.meter("large");
  hub.checkup.expect(kLostPeers, kRooms);
  return hub.live([&](int number) {
    const std::string room = std::to_string(number / 2 % kRooms);
    // With no address, the second kind asks NATS.
    const std::string link =
        number % 2 == 0 ? plan.local("near-" + room) : plan.remote("", "far-" + room);
    return guest_pipeline("brokersrc" + link + "! " + passing_consumer(number), hub.checkup);
  });
}

}  // namespace jit::test

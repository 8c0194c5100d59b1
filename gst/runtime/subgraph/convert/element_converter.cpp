// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/element_converter.hpp"

#include <gst/audio/audio.h>

#include <algorithm>
#include <utility>

#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"
#include "gst/runtime/subgraph/convert/video_converter.hpp"
#include "gst/runtime/subgraph/loose_pads.hpp"

namespace jit {
namespace {

bool has_type(const GstCaps* caps, const char* media_type) {
  return gst_structure_has_name(gst_caps_get_structure(caps, 0), media_type) != FALSE;
}

// Of all channels. 1 for anything but raw sound.
gsize sample_bytes(const GstCaps* caps) {
  GstAudioInfo info;
  const bool sound = has_type(caps, "audio/x-raw") && gst_audio_info_from_caps(&info, caps);
  return sound ? info.bpf : 1;
}

class ElementConverter : public Converter {
 public:
  ElementConverter(std::string description, CapsPtr target)
      : text_(std::move(description)),
        target_(std::move(target)),
        bus_(gst_bus_new()),
        catcher_([this] { return share(target_); }) {
    Description parser("transform", Description::Role::kFilter);
    parser.set(text_.c_str());
    bin_ = parser.build();
    if (!bin_) throw CannotConvert(with_name(parser.cause()));
    gst_element_set_bus(bin_.get(), bus_.get());
    feeder_.link(ObjectPtr<GstPad>(gst_element_get_static_pad(bin_.get(), "sink")).get());
    catcher_.link(ObjectPtr<GstPad>(gst_element_get_static_pad(bin_.get(), "src")).get());
    if (gst_element_set_state(bin_.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
      const std::string cause = take_error("it does not start");
      stop();
      throw CannotConvert(cause);
    }
  }

  ~ElementConverter() override { stop(); }
  ElementConverter(const ElementConverter&) = delete;
  ElementConverter& operator=(const ElementConverter&) = delete;

  void convert(const Sample& given, Samples& outputs) override {
    if (!are_equal(given.caps.get(), input_caps_.get())) follow(given.caps);
    if (gst_buffer_get_size(given.buffer.get()) % sample_bytes_ != 0)
      throw BadFrame("a buffer ends within a sample");
    Samples prepared;
    if (to_jpeg_levels_) {
      to_jpeg_levels_->convert(given, prepared);
    } else {
      prepared.push_back({share(given.buffer), share(fed_caps_)});
    }
    Sample& input = prepared.front();
    const GstFlowReturn flow = feeder_.push(std::move(input.buffer), input.caps.get());
    const std::string error =
        take_error(flow == GST_FLOW_NOT_NEGOTIATED ? "it cannot turn " + to_text(input.caps.get()) +
                                                         " into " + to_text(target_.get())
                                                   : gst_flow_get_name(flow));
    if (flow == GST_FLOW_NOT_NEGOTIATED) throw CannotConvert(error);
    if (flow != GST_FLOW_OK) throw BadFrame(error);
    std::ranges::move(catcher_.take(), std::back_inserter(outputs));
  }

  void drain(Samples& outputs) override {
    gst_pad_push_event(feeder_.pad(), gst_event_new_eos());
    std::ranges::move(catcher_.take(), std::back_inserter(outputs));
  }

 private:
  // JPEG is full-range BT.601 whatever any caps say. jpegenc stores the numbers that it is given,
  // and jpegdec labels grey and RGB with the colorimetry of its input's caps.
  void follow(const CapsPtr& caps) {
    sample_bytes_ = sample_bytes(caps.get());
    fed_caps_.reset(gst_caps_copy(caps.get()));
    if (has_type(caps.get(), "image/jpeg"))
      gst_structure_remove_field(gst_caps_get_structure(fed_caps_.get(), 0), "colorimetry");
    to_jpeg_levels_.reset();
    if (to_type(caps.get()).domain == "video/x-raw" && has_type(target_.get(), "image/jpeg")) {
      CapsPtr wanted = caps_to_encode_as_jpeg(caps.get());
      if (gst_pad_peer_query_accept_caps(feeder_.pad(), wanted.get()))
        to_jpeg_levels_ = make_video_converter(std::move(wanted));
    }
    input_caps_ = share(caps);
  }

  // Messages hold the bin, which holds the bus.
  void stop() const {
    gst_bus_set_flushing(bus_.get(), TRUE);
    gst_element_set_state(bin_.get(), GST_STATE_NULL);
  }

  [[nodiscard]] std::string with_name(const std::string& cause) const {
    return "\"" + text_ + "\": " + cause;
  }

  // Also empties the bus, which nobody else reads.
  std::string take_error(std::string cause) {
    while (const MessagePtr message{gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_ERROR)}) {
      GError* error = nullptr;
      gst_message_parse_error(message.get(), &error, nullptr);
      cause = ErrorPtr(error)->message;
    }
    return with_name(cause);
  }

  std::string text_;
  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr fed_caps_;
  std::unique_ptr<Converter> to_jpeg_levels_;
  gsize sample_bytes_ = 1;
  ObjectPtr<GstBus> bus_;
  Feeder feeder_;
  Catcher catcher_;
  ObjectPtr<GstElement> bin_;
};

}  // namespace

std::unique_ptr<Converter> make_element_converter(const std::string& description, CapsPtr target) {
  return std::make_unique<ElementConverter>(description, std::move(target));
}

}  // namespace jit

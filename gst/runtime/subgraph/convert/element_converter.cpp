// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gst/audio/audio.h>

#include <algorithm>
#include <utility>

#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

bool has_type(const GstCaps* caps, const char* media_type) {
  return gst_structure_has_name(gst_caps_get_structure(caps, 0), media_type) != FALSE;
}

// Of all channels. 1 for anything but raw audio.
gsize sample_bytes(const GstCaps* caps) {
  GstAudioInfo info;
  const bool audio = has_type(caps, "audio/x-raw") && gst_audio_info_from_caps(&info, caps);
  return audio ? info.bpf : 1;
}

ObjectPtr<GstElement> build_transform(const std::string& text) {
  Description parser("transform", Description::Role::kFilter);
  parser.set(text.c_str());
  ObjectPtr<GstElement> bin = parser.build();
  if (!bin) throw CannotConvert("\"" + text + "\": " + parser.cause());
  return bin;
}

class ElementConverter : public Converter {
 public:
  ElementConverter(const types::Transform& transform, CapsPtr target, GstElement* owner)
      : text_(transform.element),
        stateful_(transform.stateful),
        target_(std::move(target)),
        subgraph_(owner, build_transform(text_).get(), {[this] { return share(target_); }}) {
    if (!subgraph_.play_alone()) throw CannotConvert(take_error("it does not start"));
  }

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
    const CapsPtr caps = share(input.caps);
    Subgraph::Result result =
        stateful_ ? subgraph_.call(std::move(input)) : subgraph_.call_stateless(std::move(input));
    if (result.flow == GST_FLOW_NOT_NEGOTIATED)
      throw CannotConvert(
          take_error("it cannot turn " + to_text(caps.get()) + " into " + to_text(target_.get())));
    if (result.flow == GST_FLOW_NOT_SUPPORTED)
      throw CannotConvert(take_error("it lets neither the frame nor EOS out"));
    if (result.flow != GST_FLOW_OK) throw BadFrame(take_error(gst_flow_get_name(result.flow)));
    std::ranges::move(result.take_samples(), std::back_inserter(outputs));
  }

  void drain(Samples& outputs) override {
    std::ranges::move(subgraph_.call(EventPtr(gst_event_new_eos())).take_samples(),
                      std::back_inserter(outputs));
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
      if (gst_pad_peer_query_accept_caps(subgraph_.feeder(), wanted.get()))
        to_jpeg_levels_ = make_video_converter(std::move(wanted));
    }
    input_caps_ = share(caps);
  }

  std::string take_error(const std::string& fallback) {
    const std::string posted = subgraph_.take_error();
    return "\"" + text_ + "\": " + (posted.empty() ? fallback : posted);
  }

  std::string text_;
  bool stateful_;
  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr fed_caps_;
  std::unique_ptr<Converter> to_jpeg_levels_;
  gsize sample_bytes_ = 1;
  Subgraph subgraph_;
};

}  // namespace

std::unique_ptr<Converter> make_element_converter(const types::Transform& transform, CapsPtr target,
                                                  GstElement* owner) {
  return std::make_unique<ElementConverter>(transform, std::move(target), owner);
}

}  // namespace jit

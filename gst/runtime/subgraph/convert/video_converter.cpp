// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_converter.hpp"

#include <optional>
#include <utility>

#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {
namespace {

class VideoConverter : public Converter {
 public:
  explicit VideoConverter(CapsPtr target) : target_(std::move(target)) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (!are_equal(input_caps_.get(), input.caps.get())) {
      conversion_.reset();
      from_ = raw_video_info(input.caps.get());
      input_caps_ = share(input.caps);
    }
    const Cropping cropping = Cropping::of(input.buffer.get(), from_);
    if (!conversion_ || conversion_->cropping() != cropping) {
      const CapsPtr visible(gst_caps_copy(input.caps.get()));
      gst_caps_set_simple(visible.get(), "width", G_TYPE_INT, cropping.visible.width, "height",
                          G_TYPE_INT, cropping.visible.height, nullptr);
      output_caps_ = settle_video_caps(visible.get(), target_.get());
      conversion_.emplace(from_, cropping, raw_video_info(output_caps_.get()));
    }
    outputs.push_back({conversion_->changes_nothing() ? share(input.buffer)
                                                      : conversion_->run(input.buffer.get()),
                       share(output_caps_)});
  }

 private:
  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr output_caps_;
  GstVideoInfo from_{};
  std::optional<VideoConversion> conversion_;
};

}  // namespace

std::unique_ptr<Converter> make_video_converter(CapsPtr target) {
  return std::make_unique<VideoConverter>(std::move(target));
}

}  // namespace jit

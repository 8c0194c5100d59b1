// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/service/adapter.hpp"

#include <algorithm>
#include <utility>

#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit::service {
namespace {

// The servers of one service mostly take the same caps.
constexpr std::size_t kRememberedWays = 8;

}  // namespace

Sample Adapter::convert(const Sample& frame, const CapsPtr& wish) {
  const auto known = std::ranges::find_if(ways_, [&](const Way& each) {
    return are_equal(each.from.get(), frame.caps.get()) &&
           are_equal(each.wishes->front()->caps.get(), wish.get());
  });
  if (known != ways_.end()) {
    ways_.splice(ways_.begin(), ways_, known);
  } else {
    MapPtr map = frame.caps ? catalog_.map_of(to_type(frame.caps.get())) : nullptr;
    ways_.push_front({share(frame.caps),
                      std::make_shared<std::vector<WishPtr>>(
                          1, std::make_shared<ConsumerWish>("service", share(wish))),
                      std::make_unique<Routing>(std::move(map), share(frame.caps), conversions_,
                                                catalog_.faults())});
    if (ways_.size() > kRememberedWays) ways_.pop_back();
  }
  const Way& way = ways_.front();
  if (way.routing->decodes())
    throw CannotConvert(
        "frames of coded video cannot be served one by one. Put a typebroker and "
        "\"video/x-raw\" before it");
  const RoutePtr route = way.routing->route(way.wishes->front(), way.wishes);
  if (!route->refusal.empty()) throw CannotConvert(route->refusal);
  if (!frame.caps && !gst_caps_is_any(wish.get())) throw CannotConvert("the stream has no caps");

  Samples made = SharedFrame({share(frame.buffer), share(frame.caps)}).at(route->end);
  if (made.empty()) return {};
  Sample& sample = made.front();
  sample.buffer = packer_.pack(std::move(sample.buffer), sample.caps);
  // A service has no frame rate, whatever its caps say.
  if (route->rate) {
    const CapsPtr rate = to_caps(types::Type{to_type(sample.caps.get()).domain, {*route->rate}});
    sample.caps = nearest_caps(sample.caps.get(), rate.get());
  }
  return std::move(sample);
}

BufferPtr with_results(Sample own, const Sent& sent, Results results) {
  const Results earlier = read_results(own.buffer.get());
  if (results.empty() && earlier.empty()) return std::move(own.buffer);
  const std::optional<GstVideoInfo> picture = picture_info(own.caps.get());
  if (const std::optional<GstVideoInfo> seen = picture_info(sent.caps.get()); picture && seen) {
    const picture::Rect visible = Cropping::of(own.buffer.get(), *picture).visible;
    const picture::Placement back{area_in(*seen, *picture, visible.size()), visible};
    results = filtered(std::move(results), [&](std::size_t place, Finding& each) {
      if (!each.has_box()) return true;
      // A box that has only been passed through must not gather the errors of two roundings.
      const bool is_earlier = earlier.size() == sent.results.size() && place < earlier.size() &&
                              each.box == sent.results[place].box;
      const std::optional<picture::Rect> box =
          is_earlier ? earlier[place].box : back.move(each.box);
      each.box = box.value_or(picture::Rect{});
      return box.has_value();
    });
  }
  BufferPtr frame = std::move(own.buffer);
  if (!make_editable(frame)) frame.reset(gst_buffer_make_writable(frame.release()));
  remove_results(frame.get());
  add_results(frame.get(), results);
  return frame;
}

void date_as(BufferPtr& output, GstBuffer* own) {
  output.reset(gst_buffer_make_writable(output.release()));
  gst_buffer_copy_into(output.get(), own, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_UNSET(output.get(), GST_BUFFER_FLAG_DISCONT);
  GST_BUFFER_FLAG_SET(output.get(), GST_BUFFER_FLAGS(own) & GST_BUFFER_FLAG_DISCONT);
  if (GstJitFrameMeta* theirs = gst_jit_buffer_get_frame_meta(output.get()))
    gst_buffer_remove_meta(output.get(), &theirs->meta);
  copy_metas(output.get(), own, [](GType api) { return api == GST_JIT_FRAME_META_API_TYPE; });
}

}  // namespace jit::service

// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/packer.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

bool is_raw_in_system_memory(const GstCaps* caps) {
  return gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") &&
         gst_caps_features_contains(gst_caps_get_features(caps, 0),
                                    GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY);
}

}  // namespace

bool LayoutSupport::reads(GType meta_api) {
  CapsPtr caps(gst_pad_get_current_caps(output_));
  if (gst_pad_check_reconfigure(output_) || caps != asked_with_) {
    const QueryPtr query(gst_query_new_allocation(caps.get(), FALSE));
    asked_with_ = std::move(caps);
    listed_.clear();
    const Blocked blocked;
    if (!gst_pad_peer_query(output_, query.get())) return false;
    for (guint i = 0; i < gst_query_get_n_allocation_metas(query.get()); ++i)
      listed_.push_back(gst_query_parse_nth_allocation_meta(query.get(), i, nullptr));
  }
  return std::ranges::count(listed_, meta_api) > 0;
}

BufferPtr Packer::pack(BufferPtr buffer, const CapsPtr& caps, LayoutSupport* consumer) {
  if (gst_buffer_get_video_meta(buffer.get()) == nullptr &&
      gst_buffer_get_video_crop_meta(buffer.get()) == nullptr)
    return buffer;
  if (!are_equal(caps.get(), caps_.get())) {
    caps_ = share(caps);
    info_ = picture_info(caps.get());
    if (info_ && !is_raw_in_system_memory(caps.get())) info_.reset();
    conversion_.reset();
  }
  if (!info_) return buffer;
  const GstVideoInfo& info = *info_;
  const Cropping cropping = Cropping::of(buffer.get(), info);
  const auto reads = [consumer](GType api) { return consumer != nullptr && consumer->reads(api); };
  if ((cropping.visible == picture::Rect::of(size_of(info)) ||
       reads(GST_VIDEO_CROP_META_API_TYPE)) &&
      (!has_own_strides(buffer.get(), info) || reads(GST_VIDEO_META_API_TYPE)))
    return buffer;

  try {
    if (!conversion_ || conversion_->cropping() != cropping)
      conversion_.emplace(info, cropping, info);
    return conversion_->run(buffer.get());
  } catch (const CannotConvert& error) {
    throw BadFrame(error.what());
  }
}

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later

// Buffers whose metas say where their rows and planes are, on their way to the wire.

#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <string>

#include "gst/runtime/fuse/set_meta.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "plugins/jitnet/wire/labels.hpp"
#include "plugins/jitnet/wire/planes.hpp"
#include "tests/support/check.hpp"

namespace jit::test {
namespace {

using namespace net;

CapsPtr caps(const std::string& text) { return CapsPtr(gst_caps_from_string(text.c_str())); }
CapsPtr mosaic() { return caps("video/x-bayer,format=bggr,width=2,height=2"); }

BufferPtr picture(const std::string& bytes, gint stride, gsize offset = 0) {
  BufferPtr buffer(gst_buffer_new_memdup(bytes.data(), bytes.size()));
  std::array<gint, GST_VIDEO_MAX_PLANES> strides{stride};
  std::array<gsize, GST_VIDEO_MAX_PLANES> offsets{offset};
  gst_buffer_add_video_meta_full(buffer.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_ENCODED,
                                 2, 2, 1, offsets.data(), strides.data());
  return buffer;
}

std::string bytes_of(const BufferPtr& buffer) {
  std::string bytes(gst_buffer_get_size(buffer.get()), '?');
  gst_buffer_extract(buffer.get(), 0, bytes.data(), bytes.size());
  std::ranges::replace(bytes, '\0', '_');
  return bytes;
}

std::string sent(const BufferPtr& buffer, const CapsPtr& type) try {
  return bytes_of(Packer().pack(share(buffer), type));
} catch (const BadFrame& error) {
  return error.what();
}

TEST_CASE(rows_of_a_mosaic_get_the_default_stride) {
  const CapsPtr deep = caps("video/x-bayer,format=bggr10le,width=2,height=2");
  CHECK_EQ(sent(picture(".bg.gr.", 3, 1), mosaic()), "bg__gr__");
  CHECK_EQ(sent(picture("bbgg.ggrr.", 5), deep), "bbgg____ggrr____");
  CHECK_CONTAINS(sent(picture("bg.g", 3), mosaic()), "smaller");
}

TEST_CASE(picture_that_is_in_place_or_coded_is_not_copied) {
  const BufferPtr plain = picture("bg..gr..", 4);
  CHECK(Packer().pack(share(plain), mosaic()) == plain);
  const BufferPtr coded = picture("jpeg", 2);
  CHECK(Packer().pack(share(coded), caps("image/jpeg,width=2,height=2")) == coded);
}

TEST_CASE(each_member_of_a_concatenated_set_is_packed) {
  const CapsPtr planar = caps("audio/x-raw,format=U8,rate=8000,channels=2,layout=non-interleaved");
  BufferPtr sound(gst_buffer_new_memdup("rr.ll.", 6));
  std::array<gsize, 2> offsets{3, 0};
  const GstAudioInfo info = planar_audio(planar.get()).value_or(GstAudioInfo{});
  gst_buffer_add_audio_meta(sound.get(), &info, 2, offsets.data());
  SetMeta set;
  set.inputs.push_back({"sink_0", picture("ab__cd__", 4), mosaic()});
  set.inputs.push_back({"sink_1", picture("ef__gh__", 4), mosaic()});
  set.inputs.push_back({"sink_2", std::move(sound), share(planar)});
  const BufferPtr whole(gst_buffer_copy(set.inputs[0].buffer.get()));
  for (SetMeta::Input& input : set.inputs) {
    gst_segment_init(&input.segment, GST_FORMAT_TIME);
    if (input.pad != "sink_0")
      gst_buffer_copy_into(whole.get(), input.buffer.get(), GST_BUFFER_COPY_MEMORY, 0, -1);
  }
  add_set_meta(whole.get(), set);

  const Parcel parcel = parcel_of(whole.get());
  CHECK_EQ(bytes_of(parcel.data), "ab__cd__ef__gh__llrr");
  apply_label(parcel.label, parcel.data.get(), 0ns);
  const SetMeta arrived = read_set_meta(parcel.data.get());
  CHECK_EQ(bytes_of(arrived.inputs.at(1).buffer), "ef__gh__");
  CHECK_EQ(gst_buffer_get_audio_meta(arrived.inputs.at(2).buffer.get())->offsets[1], 2U);
}

}  // namespace
}  // namespace jit::test

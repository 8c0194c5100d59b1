// SPDX-License-Identifier: LGPL-2.1-or-later

// Strides, crops and boxes, on every way through a broker and a join.

#include <filesystem>
#include <fstream>

#include "gst/jit/jit.h"
#include "tests/support/pictures.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr Colour kGreen{40, 200, 40};
constexpr Colour kPurple{160, 40, 200};
constexpr double kLevels = 5;

void add_video_meta(GstBuffer* buffer, GstVideoInfo info) {
  gst_buffer_add_video_meta_full(buffer, {}, info.finfo->format, info.width, info.height,
                                 info.finfo->n_planes, info.offset, info.stride);
}

// A green picture of 48 by 32, whose rows go on in purple.
Sample with_long_rows(const std::string& format) {
  Sample picture =
      paint(video(format, 80, 32), [](int x, int) { return x < 48 ? kGreen : kPurple; });
  GstVideoInfo info = info_of(picture.caps);
  info.width = 48;
  add_video_meta(picture.buffer.get(), info);
  return {std::move(picture.buffer), video(format, 48, 32)};
}

void add_crop(GstBuffer* buffer, guint x, guint y, guint width, guint height) {
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer);
  *crop = {crop->meta, x, y, width, height};
}

// The same picture at 24, 16 within a purple frame of 96 by 64. The caps have the size of either.
Sample cropped(const std::string& format, bool caps_of_crop = true) {
  Sample picture = paint(video(format, 96, 64), [](int x, int y) {
    return x >= 24 && x < 72 && y >= 16 && y < 48 ? kGreen : kPurple;
  });
  if (caps_of_crop) {
    add_video_meta(picture.buffer.get(), info_of(picture.caps));
    picture.caps = video(format, 48, 32);
  }
  add_crop(picture.buffer.get(), 24, 16, 48, 32);
  return picture;
}

// As one who knows no metas reads it.
void check_plain_green(const Sample& output) {
  CHECK(gst_buffer_get_video_crop_meta(output.buffer.get()) == nullptr);
  BufferPtr bytes(gst_buffer_copy_region(output.buffer.get(), GST_BUFFER_COPY_MEMORY, 0, -1));
  CHECK_LE(error_of({std::move(bytes), share(output.caps)}, flat(kGreen)), kLevels);
  CHECK_LE(error_of(output, flat(kGreen)), kLevels);
}

TEST_CASE(strides_and_crops_are_applied_on_every_way) {
  for (const std::string way :
       {"typebroker", "typebroker ! video/x-raw,framerate=30/1",
        "typebroker ! video/x-raw,format=BGRx", "typebroker ! video/x-raw,width=24",
        "typebroker ! image/jpeg", "jitfuse", "jitfuse merge=concat", "jitfuse element=compositor",
        "jitfilter element=identity replicas=2"}) {
    for (const char* format : {"I420", "NV12", "YUY2", "RGB"}) {
      for (const Sample& input :
           {with_long_rows(format), cropped(format), cropped(format, false)}) {
        check_plain_green(through(way, input));
      }
    }
  }
}

TEST_CASE(rows_of_a_mosaic_are_packed_on_every_way) {
  for (const char* way : {"typebroker", "jitfuse", "jitfilter element=identity replicas=2"}) {
    const Sample input{BufferPtr(gst_buffer_new_memdup("bgbg..grgr..", 12)),
                       parse_caps("video/x-bayer,format=bggr,width=4,height=2,framerate=30/1")};
    std::array<gint, GST_VIDEO_MAX_PLANES> strides{6};
    std::array<gsize, GST_VIDEO_MAX_PLANES> offsets{};
    gst_buffer_add_video_meta_full(input.buffer.get(), {}, GST_VIDEO_FORMAT_ENCODED, 4, 2, 1,
                                   offsets.data(), strides.data());
    CHECK_EQ(gst_buffer_memcmp(through(way, input).buffer.get(), 0, "bgbggrgr", 8), 0);
  }
}

TEST_CASE(odd_crop_is_exact) {
  const auto ramp = [](int x, int y) {
    return Colour{9.0 * (x + y), 9.0 * (x + y), 9.0 * (x + y)};
  };
  for (const char* format : {"I420", "NV12", "UYVY", "BGR", "GRAY8", "v210"}) {
    Sample input = paint(video(format, 16, 12), ramp);
    add_video_meta(input.buffer.get(), info_of(input.caps));
    add_crop(input.buffer.get(), 3, 5, 13, 7);
    input.caps = video(format, 13, 7);
    CHECK_LE(
        error_of(through("typebroker", input), [&](int x, int y) { return ramp(x + 3, y + 5); }),
        1);
  }
}

TEST_CASE(frame_is_not_copied_for_one_who_reads_its_metas) {
  for (const std::string element : {"typebroker", "jitfuse"}) {
    for (const bool reads_crop : {false, true}) {
      const HarnessPtr harness(
          gst_harness_new_parse(("identity ! " + element + " ! identity").c_str()));
      gst_harness_set_live(harness.get(), FALSE);
      gst_harness_add_propose_allocation_meta(harness.get(), GST_VIDEO_META_API_TYPE, nullptr);
      if (reads_crop)
        gst_harness_add_propose_allocation_meta(harness.get(), GST_VIDEO_CROP_META_API_TYPE,
                                                nullptr);
      gst_harness_set_src_caps(harness.get(), video("NV12", 48, 32).release());
      const auto is_shared = [&](const Sample& input) {
        const BufferPtr output(
            gst_harness_push_and_pull(harness.get(), share(input.buffer).release()));
        return gst_buffer_peek_memory(output.get(), 0) ==
               gst_buffer_peek_memory(input.buffer.get(), 0);
      };
      CHECK(is_shared(with_long_rows("NV12")));
      CHECK_EQ(is_shared(cropped("NV12")), reads_crop);
    }
  }
}

TEST_CASE(concat_has_its_members_back_to_back) {
  const HarnessPtr first(gst_harness_new_with_padnames("jitfuse", "sink_0", "src"));
  const HarnessPtr second(gst_harness_new_with_element(first->element, "sink_1", nullptr));
  gst_util_set_object_arg(G_OBJECT(first->element), "merge", "concat");
  gst_harness_add_propose_allocation_meta(first.get(), GST_VIDEO_META_API_TYPE, nullptr);
  for (GstHarness* input : {first.get(), second.get()}) {
    gst_harness_set_live(input, FALSE);
    gst_harness_set_src_caps(input, video("RGB", 48, 32).release());
  }
  gst_harness_push(first.get(), with_long_rows("RGB").buffer.release());
  gst_harness_push(second.get(), cropped("RGB").buffer.release());
  check_plain_green({BufferPtr(gst_harness_pull(first.get())), video("RGB", 48, 64)});
}

TEST_CASE(frame_that_is_smaller_than_its_meta_is_left_out_with_a_warning) {
  for (const std::string way : {"typebroker", "typebroker ! video/x-raw,format=RGB", "jitfuse"}) {
    Rig rig(
        "videotestsrc num-buffers=3 ! video/x-raw,format=GRAY8,width=48,height=32 ! identity "
        "name=liar ! " +
        way + " ! fakesink name=sink");
    rig.on_buffer("liar", [](GstBuffer* frame) {
      if (gst_buffer_get_video_meta(frame) == nullptr)
        add_video_meta(frame, info_of(video("GRAY8", 48, 32)));
      // A pool keeps the meta for the buffer's next frame.
      gst_buffer_get_video_meta(frame)->stride[0] = frame->offset == 1 ? 4096 : 48;
    });
    rig.meter("sink");
    CHECK(rig.run_to_end(5));
    CHECK_EQ(rig.shown().size(), 2U);
    CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)),
                   "smaller than its GstVideoMeta");
  }
}

Sample with_boxes(Sample picture, std::initializer_list<std::array<guint, 4>> boxes) {
  int id = 0;
  for (const auto& [x, y, width, height] : boxes) {
    GstVideoRegionOfInterestMeta* box = gst_buffer_add_video_region_of_interest_meta(
        picture.buffer.get(), "face", x, y, width, height);
    box->id = ++id;
    box->parent_id = 70 + id;
    gst_video_region_of_interest_meta_add_param(
        box, gst_structure_new("detection", "id", G_TYPE_INT, id, nullptr));
  }
  return picture;
}

// "id:x,y,width,height" for each, once all else about it has been checked.
std::string boxes_of(const Sample& picture) {
  std::string text;
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(
             picture.buffer.get(), &position, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto* box = reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    const GstStructure* detection = gst_video_region_of_interest_meta_get_param(box, "detection");
    int id = 0;
    CHECK(detection != nullptr && gst_structure_get_int(detection, "id", &id));
    CHECK(box->id == id && box->parent_id == 70 + id &&
          box->roi_type == g_quark_from_string("face"));
    text += StringPtr(g_strdup_printf("%d:%u,%u,%u,%u ", id, box->x, box->y, box->w, box->h)).get();
  }
  return text;
}

TEST_CASE(boxes_follow_scaling_and_borders) {
  const std::string square = ",width=64,height=64,pixel-aspect-ratio=1/1";
  for (const char* format : {"I420", "RGB", "JPEG"}) {
    const Sample input = with_boxes(paint(video(format, 128, 64), flat(kGreen)),
                                    {{64, 0, 32, 16}, {120, 56, 99, 99}});
    for (const std::string type :
         {"video/x-raw,format=NV12", "video/x-raw,format=GRAY8", "image/jpeg"}) {
      CHECK_EQ(boxes_of(through("typebroker ! " + type + ",width=32", input)),
               "1:16,0,8,4 2:30,14,2,2 ");
      CHECK_EQ(boxes_of(through("typebroker ! " + type + square, input)),
               "1:32,16,16,8 2:60,44,4,4 ");
    }
  }
}

TEST_CASE(boxes_follow_a_crop_and_leave_with_it) {
  const Sample input =
      with_boxes(cropped("I420"), {{30, 20, 10, 10}, {0, 0, 24, 64}, {60, 0, 36, 20}});
  CHECK_EQ(boxes_of(through("typebroker", input)), "1:6,4,10,10 3:36,0,12,4 ");
  CHECK_EQ(boxes_of(through("typebroker ! image/jpeg,width=24", input)), "1:3,2,5,5 3:18,0,6,2 ");
}

TEST_CASE(own_transforms_get_plain_frames_and_keep_the_boxes) {
  gst_jit_register_transform(
      "bytes",
      [](GstBuffer* input, GstCaps*, GstCaps*, gpointer) {
        return gst_buffer_copy_region(input, GST_BUFFER_COPY_MEMORY, 0, -1);
      },
      nullptr, nullptr);
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  const std::string path = std::string(folder.get()) + "/own.toml";
  std::ofstream(path) << R"(version = 1
    type = [{ name = "a", caps = "video/x-raw,format=RGBA" }, { name = "x", caps = "video/x-raw,format=RGBx" }]
    edge = [{ kind = "child", from = "a", to = "x", function = "bytes" }]
    adjust = [{ types = "a", element = "videoscale" }])";
  const std::string broker = "typebroker typemap=" + path + " ! video/x-raw,format=";
  const Sample input = with_boxes(cropped("RGBA"), {{30, 20, 10, 10}});
  const Sample by_function = through(broker + "RGBx", input);
  check_plain_green(by_function);
  CHECK_EQ(boxes_of(by_function), "1:6,4,10,10 ");
  CHECK_EQ(boxes_of(through(broker + "RGBA,width=24,height=24,pixel-aspect-ratio=1/1", input)),
           "1:3,6,5,5 ");
  std::filesystem::remove_all(folder.get());
}

}  // namespace
}  // namespace jit::test

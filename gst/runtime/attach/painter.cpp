// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/painter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "gst/base/text.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

// As 0xAARRGGBB, which is how GStreamer's overlays lie in a native word. All are bright, so that
// they also stand out in grey, and take black letters.
constexpr std::array<std::uint32_t, 6> kBoxColours{0xff40ff40, 0xffffe020, 0xff40e0ff,
                                                   0xffff90e0, 0xffffa040, 0xffc0c0ff};
constexpr std::uint32_t kOpaque = 0xff000000;
constexpr std::uint32_t kFullInk = 255;
// At 1080 rows, a line is 4 pixels thick and letters are 27 high.
constexpr int kRowsPerLinePair = 540;
constexpr int kRowsPerLetterRow = 40;
constexpr int kMinLetterHeight = 11;
constexpr int kMaxLabelLength = 32;
constexpr std::size_t kMaxLetterings = 512;
// No format shares its chroma among more pixels.
constexpr int kChromaGrid = 4;

BufferPtr to_pixels(const std::vector<std::uint32_t>& words, picture::Size size) {
  BufferPtr pixels(gst_buffer_new_memdup(words.data(), words.size() * sizeof(std::uint32_t)));
  gst_buffer_add_video_meta(pixels.get(), GST_VIDEO_FRAME_FLAG_NONE,
                            GST_VIDEO_OVERLAY_COMPOSITION_FORMAT_RGB, size.width, size.height);
  return pixels;
}

std::uint32_t darkened(std::uint32_t colour, std::uint8_t ink) {
  std::uint32_t result = kOpaque;
  for (unsigned shift = 0; shift < 3 * 8; shift += 8)
    result |= ((colour >> shift) & kFullInk) * (kFullInk - ink) / kFullInk << shift;
  return result;
}

std::string caption_of(const Finding& finding) {
  const gchar* label = g_quark_to_string(finding.label);
  std::string text = shortened(printable(label != nullptr ? label : ""), kMaxLabelLength);
  if (const double share = finding.confidence().value_or(-1); share >= 0 && share <= 1)
    text += " " + std::to_string(std::lround(100 * share)) + "%";
  return text;
}

using CompositionPtr = std::unique_ptr<GstVideoOverlayComposition, MiniObjectReleaser>;

// The composition is for the part of the frame that is `shown`.
void add_patch(GstVideoOverlayComposition* composition, GstBuffer* pixels,
               const picture::Rect& area, const picture::Rect& shown) {
  const std::unique_ptr<GstVideoOverlayRectangle, MiniObjectReleaser> rectangle(
      gst_video_overlay_rectangle_new_raw(pixels, area.x - shown.x, area.y - shown.y, area.width,
                                          area.height, GST_VIDEO_OVERLAY_FORMAT_FLAG_NONE));
  gst_video_overlay_composition_add_rectangle(composition, rectangle.get());
}

// GStreamer unpacks and packs whole rows, so it is given only the part that changes.
bool blend(const GstVideoFrame& frame, GstBuffer* pixels, const picture::Rect& area) {
  const int left = GST_ROUND_DOWN_N(area.x, kChromaGrid);
  const int top = GST_ROUND_DOWN_N(area.y, kChromaGrid);
  const auto whole = picture::Rect::of(size_of(frame.info));
  picture::Rect part =
      picture::intersection({left, top, GST_ROUND_UP_N(area.x + area.width, kChromaGrid) - left,
                             GST_ROUND_UP_N(area.y + area.height, kChromaGrid) - top},
                            whole);
  if (part.empty()) return true;
  if (!is_addressable(frame.info, part)) part = whole;
  const CompositionPtr composition(gst_video_overlay_composition_new(nullptr));
  add_patch(composition.get(), pixels, area, part);
  GstVideoFrame target = part_of(frame, part);
  return gst_video_overlay_composition_blend(composition.get(), &target) != FALSE;
}

}  // namespace

void Painter::prepare() { letter("0", kMinLetterHeight); }

void Painter::paint(GstBuffer* frame, const GstCaps* caps) try {
  const Results results = read_results(frame);
  std::optional<GstVideoInfo> info = picture_info(caps);
  if (!info || std::ranges::none_of(results, &Finding::has_box)) return;
  const Cropping cropping = Cropping::of(frame, *info);
  const std::vector<Patch> patches = patches_for(results, cropping.visible);

  if (consumer_.reads(GST_VIDEO_OVERLAY_COMPOSITION_META_API_TYPE)) {
    // A sink draws only one composition, and lays it over the visible picture.
    GstVideoOverlayCompositionMeta* earlier = gst_buffer_get_video_overlay_composition_meta(frame);
    const CompositionPtr all(earlier != nullptr
                                 ? gst_video_overlay_composition_copy(earlier->overlay)
                                 : gst_video_overlay_composition_new(nullptr));
    for (const auto& [pixels, area] : patches)
      add_patch(all.get(), pixels.get(), area, cropping.visible);
    if (earlier != nullptr) gst_buffer_remove_meta(frame, &earlier->meta);
    gst_buffer_add_video_overlay_composition_meta(frame, all.get());
    return;
  }
  if (is_device_memory(caps) || GST_VIDEO_INFO_FORMAT(&*info) == GST_VIDEO_FORMAT_ENCODED)
    throw BadFrame("its pixels cannot be reached");
  info->width = cropping.stored.width;
  info->height = cropping.stored.height;
  const MappedFrame mapped(*info, frame, GST_MAP_READWRITE);
  for (const auto& [pixels, area] : patches) {
    if (!blend(mapped, pixels.get(), area)) throw BadFrame("GStreamer cannot blend its format");
  }
} catch (const BadFrame& error) {
  warn(std::string("Boxes are not drawn on this video: ") + error.what() + ".");
}

std::vector<Painter::Patch> Painter::patches_for(const Results& results,
                                                 const picture::Rect& visible) {
  std::vector<Patch> patches;
  const int line = 2 * std::max(visible.height / kRowsPerLinePair, 1);
  for (const Finding& each : results) {
    const picture::Rect seen = picture::intersection(each.box, visible);
    if (!each.has_box() || seen.empty()) continue;
    const gchar* label = g_quark_to_string(each.label);
    const std::uint32_t colour =
        kBoxColours.at(g_str_hash(label != nullptr ? label : "") % kBoxColours.size());
    // On even pixels, a line has its full colour in 4:2:0.
    const int x = GST_ROUND_DOWN_2(seen.x);
    const int y = GST_ROUND_DOWN_2(seen.y);
    const int width = std::max(GST_ROUND_UP_2(seen.x + seen.width) - x, line);
    const int height = std::max(GST_ROUND_UP_2(seen.y + seen.height) - y, line);
    for (const picture::Rect& side : {picture::Rect{x, y, width, line},
                                      {x, y + height - line, width, line},
                                      {x, y, line, height},
                                      {x + width - line, y, line, height}}) {
      const std::vector words(static_cast<std::size_t>(side.width) * side.height, colour);
      patches.push_back({to_pixels(words, side.size()), side});
    }

    const auto& [size, ink] =
        letter(caption_of(each), std::max(visible.height / kRowsPerLetterRow, kMinLetterHeight));
    if (ink.empty()) continue;
    std::vector<std::uint32_t> words(ink.size());
    std::ranges::transform(ink, words.begin(), [&](auto level) { return darkened(colour, level); });
    const int left = std::max(std::min(x, visible.x + visible.width - size.width), visible.x);
    const int top = y - size.height >= visible.y ? y - size.height : y;
    patches.push_back({to_pixels(words, size), {left, top, size.width, size.height}});
  }
  return patches;
}

bool Painter::start_renderer(int height) {
  if (std::exchange(height_, height) == height) return renderer_ != nullptr;
  letterings_.clear();
  renderer_.reset();
  const ObjectPtr<GstElement> element = adopt(gst_element_factory_make("textrender", nullptr));
  if (element) {
    const std::string font = "Sans " + std::to_string(height) + "px";
    g_object_set(element.get(), "font-desc", font.c_str(), "xpad", height / 4, "ypad", 0, nullptr);
    gst_util_set_object_arg(G_OBJECT(element.get()), "halignment", "left");
    gst_util_set_object_arg(G_OBJECT(element.get()), "valignment", "center");
    renderer_ =
        std::make_unique<Subgraph>(nullptr, element.get(), Subgraph::Peers{[height] {
                                     return CapsPtr(gst_caps_new_simple(
                                         "video/x-raw", "format", G_TYPE_STRING, "ARGB", "width",
                                         G_TYPE_INT, kMaxLabelLength * height, "height", G_TYPE_INT,
                                         GST_ROUND_UP_2(4 * height / 3), nullptr));
                                   }});
    if (renderer_->play_alone()) return true;
    renderer_.reset();
  }
  warn(
      "Labels are not drawn without the textrender element, which is in GStreamer's pango plugin.");
  return false;
}

const Painter::Lettering& Painter::letter(const std::string& text, int height) {
  const bool can_render = start_renderer(height);
  if (letterings_.size() >= kMaxLetterings) letterings_.clear();
  const auto [found, is_new] = letterings_.try_emplace(text);
  Lettering& lettering = found->second;
  if (!is_new || !can_render || text.empty()) return lettering;

  const std::string markup = xml_escaped(text);
  BufferPtr input(gst_buffer_new_memdup(markup.data(), markup.size()));
  input->pts = 0;
  const Samples drawn =
      renderer_
          ->call(
              {std::move(input), CapsPtr(gst_caps_from_string("text/x-raw,format=pango-markup"))})
          .take_samples();
  const auto info = drawn.empty() ? std::nullopt : picture_info(drawn.front().caps.get());
  if (!info) return lettering;

  // The letters are white, with a black outline.
  const MappedFrame frame(*info, drawn.front().buffer.get(), GST_MAP_READ);
  const auto ink_at = [&](int x, int y) {
    const std::uint8_t* pixel = static_cast<const std::uint8_t*>(frame.data[0]) +
                                std::ptrdiff_t{y} * frame.info.stride[0] + std::ptrdiff_t{x} * 4;
    return static_cast<std::uint8_t>(pixel[0] * pixel[2] / kFullInk);
  };
  int end = 0;
  for (int y = 0; y < info->height; ++y) {
    for (int x = end; x < info->width; ++x) end = ink_at(x, y) > 0 ? x : end;
  }
  lettering.size = {std::min(GST_ROUND_UP_2(end + 1 + height / 4), info->width), info->height};
  for (int y = 0; y < lettering.size.height; ++y) {
    for (int x = 0; x < lettering.size.width; ++x) lettering.ink.push_back(ink_at(x, y));
  }
  return lettering;
}

void Painter::warn(const std::string& what) {
  if (std::exchange(warned_, what) == what) return;
  GST_ELEMENT_WARNING(owner_, STREAM, FORMAT, ("%s", what.c_str()), (nullptr));
}

}  // namespace jit

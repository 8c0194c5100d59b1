// SPDX-License-Identifier: LGPL-2.1-or-later

// Every edge and adjustment of the shipped maps, against values from the standards.

#include <gst/audio/audio.h>

#include <numbers>
#include <numeric>
#include <set>

#include "gst/runtime/stream/catalog.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "tests/support/pictures.hpp"

namespace jit::test {
namespace {

// GStreamer's 8-bit matrices round down by up to 4 levels. A wrong range is 16 levels off, and a
// wrong matrix 20 or more.
constexpr double kLevels = 5;

constexpr Colour kBlack{0, 0, 0};
constexpr Colour kWhite{255, 255, 255};
constexpr Colour kOrange{224, 128, 32};
constexpr std::array kColours{kBlack, kWhite, Colour{255, 0, 0}, Colour{0, 255, 0},
                              Colour{0, 0, 255}};

// Stand-ins for the type "other".
constexpr std::array kOtherFormats{"P010_10LE", "AYUV", "ARGB64", "v210", "Y41B"};

Sample convert(Converter& converter, const Sample& input) {
  Samples outputs;
  converter.convert(input, outputs);
  CHECK_EQ(outputs.size(), 1U);
  return std::move(outputs.front());
}

// Collects all that is wrong, so that one run shows which kinds are.
class Verdict {
 public:
  void note(const Sample& input, const Sample& output, const Scene& right,
            double levels = kLevels) {
    const double error = error_of(output, right);
    if (error <= levels || ++wrong_ > 40) return;
    g_printerr("%.1f levels: %s to %s\n", error, to_text(input.caps.get()).c_str(),
               to_text(output.caps.get()).c_str());
  }
  [[nodiscard]] int wrong() const { return wrong_; }

 private:
  int wrong_ = 0;
};

std::vector<std::string> formats_of(const types::Family& family) {
  if (family.type.domain == "image/jpeg") return {"JPEG"};
  if (family.type.domain == "video/x-bayer") return {};  // It has a test of its own.
  const types::Value* format = types::find(family.type.attributes, "format");
  if (format != nullptr) return {std::get<std::string>(*format)};
  return {kOtherFormats.begin(), kOtherFormats.end()};
}

bool is_grey(const std::string& format) { return format.starts_with("GRAY"); }

std::vector<std::string> colorimetries_of(const std::string& format) {
  if (is_grey(format)) return {"1:4:0:0", "2:4:0:0"};
  // Cameras put anything in the caps of JPEG.
  if (format == "JPEG") return {"1:4:0:0", "bt709"};
  if (format.find("RGB") != std::string::npos || format.starts_with("BGR")) return {"sRGB"};
  return {"bt601", "bt709", "bt2020", "1:4:0:0", "1:3:0:0"};
}

// Grey shows only the luma of a colour.
Colour as_seen_in(const std::string& format, const Colour& colour) {
  const double luma = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
  return is_grey(format) ? Colour{luma, luma, luma} : colour;
}

void check_colours(const types::Transform& transform, const std::string& from,
                   const CapsPtr& target, Verdict& verdict) {
  const std::unique_ptr<Converter> converter = make_converter(transform, share(target));
  for (const std::string& colorimetry : colorimetries_of(from)) {
    for (const Colour& colour : kColours) {
      const Sample input = paint(video(from, 16, 8, ",colorimetry=" + colorimetry), flat(colour));
      verdict.note(input, convert(*converter, input), flat(as_seen_in(from, colour)));
    }
  }
}

TEST_CASE(every_video_edge_keeps_black_white_and_the_primaries) {
  const MapPtr map = load_map("video");
  Verdict verdict;
  std::set<std::string> done;
  for (const types::Edge& edge : map->parts().edges) {
    const types::Transform& transform = map->parts().transforms[edge.transform];
    const types::Family& to = map->family(edge.to);
    if (transform.function == types::kDecodeFunction) continue;  // It has tests/coded.
    const bool coded = !transform.element.empty();
    for (const std::string& from : formats_of(map->family(edge.from))) {
      for (const std::string& format : formats_of(to)) {
        if (!done.insert(from + ">" + (coded ? to.name : format) + transform.element).second)
          continue;
        check_colours(transform, from, coded ? to_caps(to.type) : video(format, 16, 8), verdict);
      }
    }
  }
  CHECK_GE(done.size(), 400U);
  CHECK_EQ(verdict.wrong(), 0);
}

// Each 2 by 2 cell has its pixels in the order that the format names.
Sample mosaic(const std::string& format, const Colour& colour) {
  constexpr gsize kSide = 16;
  std::array<guint8, kSide * kSide> samples{};
  for (gsize i = 0; i < samples.size(); ++i) {
    const char filter = format[i / kSide % 2 * 2 + i % 2];
    samples.at(i) = static_cast<guint8>(colour.at(std::string_view("rgb").find(filter)));
  }
  return {BufferPtr(gst_buffer_new_memdup(samples.data(), samples.size())),
          parse_caps("video/x-bayer,width=16,height=16,framerate=30/1,format=" + format)};
}

TEST_CASE_WITH("bayer2rgb", every_edge_from_a_mosaic_keeps_its_colour) {
  const MapPtr map = load_map("video");
  Verdict verdict;
  int edges = 0;
  for (const types::Edge& edge : map->parts().edges) {
    if (map->family(edge.from).type.domain != "video/x-bayer") continue;
    ++edges;
    const std::unique_ptr<Converter> converter =
        make_converter(map->parts().transforms[edge.transform], to_caps(map->family(edge.to).type));
    for (const char* format : {"bggr", "gbrg", "grbg", "rggb"}) {
      const Sample input = mosaic(format, kOrange);
      verdict.note(input, convert(*converter, input), flat(kOrange));
    }
  }
  CHECK_EQ(edges, 5);
  CHECK_EQ(verdict.wrong(), 0);
}

TEST_CASE(last_adjustment_changes_matrix_and_range) {
  const MapPtr map = load_map("video");
  Verdict verdict;
  for (types::FamilyId id = 0; id < map->parts().families.size(); ++id) {
    if (map->family(id).type.domain != "video/x-raw") continue;
    for (const std::string& format : formats_of(map->family(id))) {
      std::vector<std::string> wishes = colorimetries_of(format);
      if (wishes.front() == "sRGB") wishes = {"2:1:7:1"};
      for (const std::string& wish : wishes)
        check_colours(*map->finisher(id), format, video(format, 16, 8, ",colorimetry=" + wish),
                      verdict);
    }
  }
  CHECK_EQ(verdict.wrong(), 0);
}

TEST_CASE(grey_jpeg_is_full_range_whatever_its_caps_say) {
  for (const Colour& colour : {kBlack, kWhite}) {
    Sample jpeg = through("jpegenc", paint(video("GRAY8", 16, 8), flat(colour)));
    jpeg.caps = video("JPEG", 16, 8, ",colorimetry=bt709");
    CHECK_LE(error_of(through("typebroker ! video/x-raw,format=RGB", jpeg), flat(colour)), kLevels);
  }
}

TEST_CASE(every_size_adjustment_keeps_levels_at_extreme_ratios) {
  const MapPtr map = load_map("video");
  Verdict verdict;
  using Sizes = std::array<int, 4>;
  for (const auto& [width, height, to_width, to_height] : {Sizes{600, 520, 1, 1},
                                                           {600, 520, 5, 4},
                                                           {600, 520, 37, 31},
                                                           {8000, 2, 3, 2},
                                                           {2, 4000, 2, 3},
                                                           {1, 1, 300, 200},
                                                           {3, 2, 4000, 2},
                                                           {900, 2, 2, 900}}) {
    for (types::FamilyId id = 0; id < map->parts().families.size(); ++id) {
      if (map->family(id).type.domain != "video/x-raw") continue;
      for (const std::string& from : formats_of(map->family(id))) {
        const Colour colour = as_seen_in(from, {250, 250, 180});
        const Sample input = paint(video(from, width, height), flat(colour));
        for (const types::Adjustment& move : map->moves_from(id)) {
          const std::string to = move.to == id ? from : formats_of(map->family(move.to)).front();
          const auto converter = make_converter(map->parts().transforms[move.transform],
                                                video(to, to_width, to_height));
          verdict.note(input, convert(*converter, input), flat(colour), 3);
        }
      }
    }
  }
  CHECK_EQ(verdict.wrong(), 0);
}

TEST_CASE(light_meter_sees_the_whole_picture) {
  // A white frame of a quarter of the area, which no filter around the centre meets.
  const Scene framed = [](int x, int y) {
    return x < 50 || x >= 750 || y < 42 || y >= 546 ? kWhite : kBlack;
  };
  Verdict verdict;
  for (const char* format : {"I420", "NV12", "YUY2", "BGRx", "RGB", "GRAY8", "GRAY16_LE"}) {
    const Sample input = paint(video(format, 800, 588), framed);
    verdict.note(input, convert(*make_video_converter(video(format, 1, 1)), input),
                 flat({63.75, 63.75, 63.75}), 12);
  }
  CHECK_EQ(verdict.wrong(), 0);
}

TEST_CASE(borders_are_black_in_every_range) {
  const Scene boxed = [](int, int y) {
    if (y < 14 || y >= 50) return kBlack;
    return y >= 18 && y < 46 ? kOrange : Colour{NAN, NAN, NAN};
  };
  Verdict verdict;
  for (const std::string format :
       {"I420", "NV12", "YUY2", "Y444", "RGB", "BGRA", "GRAY8", "P010_10LE"}) {
    for (const std::string& colorimetry : colorimetries_of(format)) {
      const std::string fields = ",pixel-aspect-ratio=1/1,colorimetry=" + colorimetry;
      const Sample input = paint(video(format, 128, 64, fields), flat(kOrange));
      verdict.note(input, convert(*make_video_converter(video(format, 64, 64, fields)), input),
                   boxed);
    }
  }
  CHECK_EQ(verdict.wrong(), 0);
}

TEST_CASE(fields_that_no_conversion_touches_stay) {
  // GStreamer leaks the factory of a type that it has to look up by name.
  g_type_ensure(GST_TYPE_VIDEO_MULTIVIEW_FLAGSET);
  const std::string fields =
      ",mastering-display-info=(string)35400:14600:8500:39850:6550:2300:15635:16450:10000000:1"
      ",content-light-level=(string)1000:400,interlace-mode=interleaved,field-order=bottom-field-"
      "first"
      ",multiview-mode=side-by-side,multiview-flags=(GstVideoMultiviewFlagsSet)4000:ffffffff,lens="
      "wide";
  const Sample input =
      paint(video("P010_10LE", 64, 32, fields + ",colorimetry=bt2100-pq"), flat(kOrange));
  const Sample output = through("typebroker ! video/x-raw,format=I420_10LE,width=32", input);
  const CapsPtr right =
      video("I420_10LE", 32, 16, fields + ",colorimetry=bt2100-pq,pixel-aspect-ratio=1/1");
  if (!gst_caps_is_subset(output.caps.get(), right.get()))
    CHECK_EQ(to_text(output.caps.get()), to_text(right.get()));
  CHECK_LE(error_of(output, flat(kOrange)), 1);
}

// Sound

std::string sound(const std::string& format, int rate = 8000, int channels = 1) {
  return (format.ends_with("law") ? "audio/x-" + format
                                  : "audio/x-raw,layout=interleaved,format=" + format) +
         ",rate=" + std::to_string(rate) + ",channels=" + std::to_string(channels);
}

template <class To, class From>
std::vector<To> run(const types::Transform& transform, const std::vector<From>& samples,
                    const std::string& from, const std::string& to) {
  const Sample input{
      BufferPtr(gst_buffer_new_memdup(samples.data(), samples.size() * sizeof(From))),
      parse_caps(from)};
  input.buffer->pts = 0;
  const std::unique_ptr<Converter> converter = make_converter(transform, parse_caps(to));
  Samples outputs;
  converter->convert(input, outputs);
  converter->drain(outputs);
  std::vector<To> result;
  for (const Sample& output : outputs) {
    const std::size_t before = result.size();
    const gsize bytes = gst_buffer_get_size(output.buffer.get());
    result.resize(before + bytes / sizeof(To));
    gst_buffer_extract(output.buffer.get(), 0, result.data() + before, bytes);
  }
  return result;
}

// ITU-T G.711, on a scale of 16 bits.
int g711(const std::string& law, unsigned code) {
  const unsigned bits = code ^ (law == "mulaw" ? 0xffU : 0xd5U);
  const unsigned segment = bits >> 4U & 7U;
  const unsigned step = 2 * (bits & 15U) + 1;
  unsigned level = ((step + 32) << (segment + 2)) - (law == "mulaw" ? 132 : 0);
  if (law == "alaw" && segment == 0) level = 8 * step;
  return (bits & 0x80U) != 0 ? -static_cast<int>(level) : static_cast<int>(level);
}

TEST_CASE(every_audio_edge_follows_g711) {
  const MapPtr map = load_map("audio");
  std::vector<guint8> codes(256);
  std::iota(codes.begin(), codes.end(), 0);
  for (const types::Edge& edge : map->parts().edges) {
    const types::Transform& transform = map->parts().transforms[edge.transform];
    const std::string& from = map->family(edge.from).name;
    const std::string& to = map->family(edge.to).name;
    std::vector<gint16> levels;
    levels.reserve(codes.size());
    for (const guint8 code : codes)
      levels.push_back(static_cast<gint16>(g711(from == "raw" ? to : from, code)));
    if (to == "raw") {
      CHECK(run<gint16>(transform, codes, sound(from), sound(GST_AUDIO_NE(S16))) == levels);
      continue;
    }
    const std::vector<guint8> coded =
        from == "raw" ? run<guint8>(transform, levels, sound(GST_AUDIO_NE(S16)), sound(to))
                      : run<guint8>(transform, codes, sound(from), sound(to));
    CHECK_EQ(coded.size(), levels.size());
    // From one law to the other, a level falls within a step of a 16th of it.
    for (std::size_t i = 0; i < coded.size(); ++i)
      CHECK_LE(std::abs(g711(to, coded[i]) - levels[i]),
               from == "raw" ? 0 : 16 + std::abs(levels[i]) / 16);
  }
}

const types::Transform& adjustment(const types::TypeMap& map, const std::string& scale) {
  const auto& all = map.parts().adjustments;
  const auto found = std::ranges::find_if(all, [&](const types::Adjustment& each) {
    return (each.scale ? map.parts().scales[*each.scale].name : "") == scale;
  });
  CHECK(found != all.end());
  return map.parts().transforms[found->transform];
}

TEST_CASE(resampled_tone_keeps_its_level_phase_and_length) {
  const MapPtr map = load_map("audio");
  const auto tone = [](std::size_t index, int rate) {
    return 0.5 * std::sin(2 * std::numbers::pi * 40 * static_cast<double>(index) / rate);
  };
  for (const auto& [from, to] : {std::pair(44100, 48000), {384000, 1000}, {1000, 384000}}) {
    std::vector<float> input(from / 2);
    for (std::size_t i = 0; i < input.size(); ++i) input[i] = static_cast<float>(tone(i, from));
    const std::vector<float> output =
        run<float>(adjustment(*map, "rate"), input, sound(GST_AUDIO_NE(F32), from),
                   sound(GST_AUDIO_NE(F32), to));
    CHECK_LE(std::abs(std::ssize(output) - to / 2), 1 + to / from);
    double peak = 0;
    for (std::size_t i = output.size() / 4; i < output.size() * 3 / 4; ++i) {
      // The filter may be a fraction of a sample late.
      CHECK_LE(std::abs(output[i] - tone(i, to)), 0.03);
      peak = std::max<double>(peak, output[i]);
    }
    CHECK_LE(std::abs(peak - 0.5), 0.005);
  }
}

TEST_CASE(channels_depth_and_layout_keep_their_levels) {
  const MapPtr map = load_map("audio");
  const std::string s16 = GST_AUDIO_NE(S16);
  using Words = std::vector<gint16>;
  const types::Transform& channels = adjustment(*map, "channels");
  CHECK(run<gint16>(channels, Words{1000, 3000, -32768, -32768}, sound(s16, 8000, 2), sound(s16)) ==
        Words({2000, -32768}));
  CHECK(run<gint16>(channels, Words{7, 32767}, sound(s16), sound(s16, 8000, 2)) ==
        Words({7, 7, 32767, 32767}));

  const types::Transform& depth = adjustment(*map, "depth");
  CHECK(run<double>(depth, std::vector<guint8>{0, 128, 192}, sound("U8"),
                    sound(GST_AUDIO_NE(F64))) == std::vector<double>({-1, 0, 0.5}));
  const std::vector<guint8> bytes =
      run<guint8>(depth, std::vector<double>{-2, 0, 0.5, 2}, sound(GST_AUDIO_NE(F64)), sound("U8"));
  const std::array right{0, 128, 192, 255};
  // Dither adds up to one level.
  for (std::size_t i = 0; i < right.size(); ++i) CHECK_LE(std::abs(bytes.at(i) - right.at(i)), 1);

  CHECK(run<gint16>(adjustment(*map, ""), Words{1, 2, 3, 4}, sound(s16, 8000, 2),
                    "audio/x-raw,layout=non-interleaved") == Words({1, 3, 2, 4}));
}

TEST_CASE(every_text_edge_keeps_the_words) {
  const MapPtr map = load_map("text");
  const std::string plain = "1 < 2 & \"é\" <b>";
  const std::string escaped = "1 &lt; 2 &amp; &quot;é&quot; &lt;b&gt;";
  for (const types::Edge& edge : map->parts().edges) {
    const bool strips = map->family(edge.to).name == "plain";
    const std::string input = strips ? "<span color='red'><i>" + escaped + "</i></span>" : plain;
    const std::vector<char> output =
        run<char>(map->parts().transforms[edge.transform], std::vector(input.begin(), input.end()),
                  to_text(to_caps(map->family(edge.from).type).get()),
                  to_text(to_caps(map->family(edge.to).type).get()));
    CHECK_EQ(std::string(output.begin(), output.end()), strips ? plain : escaped);
  }
}

}  // namespace
}  // namespace jit::test

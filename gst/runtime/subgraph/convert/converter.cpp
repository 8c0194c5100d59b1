// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/converter.hpp"

#include <gst/audio/audio.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "gst/base/text.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/stream/transform_registry.hpp"
#include "gst/runtime/subgraph/convert/gl_video.hpp"
#include "gst/runtime/subgraph/convert/memory_reader.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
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

// In quotes. A description may hold a whole shader.
std::string first_line(const std::string& text) {
  const std::size_t end = text.find('\n', text.find_first_not_of(" \n"));
  return "\"" + (end == std::string::npos ? text : text.substr(0, end) + "...") + "\"";
}

ObjectPtr<GstElement> build_transform(const std::string& text) {
  Description parser("transform", Description::Role::kFilter);
  parser.set(text.c_str());
  ObjectPtr<GstElement> bin = parser.build();
  if (!bin) throw CannotConvert(first_line(text) + ": " + parser.cause());
  return bin;
}

// Runs the transform's `element` outside the pipeline, so that its errors concern only the
// consumers behind it.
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
    return first_line(text_) + ": " + (posted.empty() ? fallback : posted);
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

class FunctionConverter : public Converter {
 public:
  FunctionConverter(RegisteredFunction function, CapsPtr target)
      : function_(std::move(function)), target_(std::move(target)) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (input.caps != input_caps_) {
      output_caps_ = nearest_caps(input.caps.get(), target_.get());
      input_caps_ = share(input.caps);
    }
    BufferPtr result(function_.call(input.buffer.get(), input_caps_.get(), output_caps_.get(),
                                    function_.data.get()));
    if (!result) return;
    if (result != input.buffer) {
      result.reset(gst_buffer_make_writable(result.release()));
      gst_buffer_copy_into(result.get(), input.buffer.get(), GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    }
    outputs.push_back({std::move(result), share(output_caps_)});
  }

 private:
  RegisteredFunction function_;
  CapsPtr target_;
  CapsPtr input_caps_;
  CapsPtr output_caps_;
};

bool has_boxes(const BufferPtr& buffer) {
  return gst_buffer_get_meta(buffer.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) != nullptr;
}

GstBuffer* writable(BufferPtr& buffer) {
  buffer.reset(gst_buffer_make_writable(buffer.release()));
  return buffer.get();
}

void remove_meta(BufferPtr& buffer, GType api) {
  if (gst_buffer_get_meta(buffer.get(), api) == nullptr) return;
  GstMeta* meta = gst_buffer_get_meta(writable(buffer), api);
  if (meta != nullptr && !GST_META_FLAG_IS_SET(meta, GST_META_FLAG_LOCKED))
    gst_buffer_remove_meta(buffer.get(), meta);
}

void remove_stale_layout(Sample& output) {
  remove_meta(output.buffer, GST_VIDEO_CROP_META_API_TYPE);
  const GstVideoMeta* meta = gst_buffer_get_video_meta(output.buffer.get());
  if (meta == nullptr) return;
  const std::optional<GstVideoInfo> info = picture_info(output.caps.get());
  if (!info || meta->format != info->finfo->format ||
      std::cmp_not_equal(meta->width, info->width) ||
      std::cmp_not_equal(meta->height, info->height))
    remove_meta(output.buffer, GST_VIDEO_META_API_TYPE);
}

// A transform gives the same picture in another type, so one of another shape has borders. Codecs
// copy boxes well, but videoscale loses their parameters and forgets its borders.
void restore_boxes(Sample& output, const Sample& input) {
  if (!has_boxes(input.buffer)) return;
  const std::optional<GstVideoInfo> from = picture_info(input.caps.get());
  const std::optional<GstVideoInfo> to = picture_info(output.caps.get());
  if (!from || !to || (size_of(*from) == size_of(*to) && has_boxes(output.buffer))) return;
  remove_boxes(writable(output.buffer));
  copy_boxes(output.buffer.get(), input.buffer.get(),
             {picture::Rect::of(size_of(*from)), area_in(*to, *from, size_of(*from))});
}

// A device's frame cannot be packed. gldownload gives it new caps, and its strides and crop hold.
bool is_relabelled(const Sample& output, const Sample& input) {
  return is_device_memory(input.caps.get()) && gst_buffer_n_memory(input.buffer.get()) > 0 &&
         gst_buffer_n_memory(output.buffer.get()) > 0 &&
         gst_buffer_peek_memory(output.buffer.get(), 0) ==
             gst_buffer_peek_memory(input.buffer.get(), 0);
}

// Wraps an element or an application's function, which may know nothing of metas. It is given raw
// video with default strides and no crop, and its results lose the layout metas that it has merely
// copied. Unless it is `stateful`, a result is of the frame just given, and gets that frame's
// boxes.
class PictureAdapter : public Converter {
 public:
  PictureAdapter(std::unique_ptr<Converter> inner, bool stateful)
      : inner_(std::move(inner)), stateful_(stateful) {}

  void convert(const Sample& input, Samples& outputs) override {
    const Sample packed{packer_.pack(share(input.buffer), input.caps), share(input.caps)};
    const std::size_t before = outputs.size();
    inner_->convert(packed, outputs);
    for (Sample& output : std::span(outputs).subspan(before)) {
      if (is_relabelled(output, packed)) continue;
      remove_stale_layout(output);
      if (!stateful_) restore_boxes(output, packed);
    }
  }

  void drain(Samples& outputs) override {
    const std::size_t before = outputs.size();
    inner_->drain(outputs);
    for (Sample& output : std::span(outputs).subspan(before)) remove_stale_layout(output);
  }

 private:
  std::unique_ptr<Converter> inner_;
  bool stateful_;
  Packer packer_;
};

// Subtitle parsers may end their text with a NUL.
std::string valid_text(GstBuffer* buffer) {
  std::string bytes(gst_buffer_get_size(buffer), '\0');
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return valid_utf8(bytes.substr(0, bytes.find('\0')));
}

GstBuffer* text_buffer(const std::string& text) {
  return text.empty() ? gst_buffer_new() : gst_buffer_new_memdup(text.data(), text.size());
}

// Markup that is not well formed is passed on as it is.
GstBuffer* strip_markup(GstBuffer* input, GstCaps* /*from*/, GstCaps* /*to*/, gpointer /*data*/) {
  GMarkupParser parser{};
  parser.text = [](GMarkupParseContext*, const gchar* text, gsize length, gpointer plain,
                   GError**) { static_cast<std::string*>(plain)->append(text, length); };
  const std::string markup = valid_text(input);
  const std::string document = "<markup>" + markup + "</markup>";
  std::string plain;
  const std::unique_ptr<GMarkupParseContext, Releaser<g_markup_parse_context_free>> context(
      g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &plain, nullptr));
  const bool parsed =
      g_markup_parse_context_parse(context.get(), document.data(), std::ssize(document), nullptr) &&
      g_markup_parse_context_end_parse(context.get(), nullptr);
  return text_buffer(parsed ? plain : markup);
}

GstBuffer* escape_markup(GstBuffer* input, GstCaps* /*from*/, GstCaps* /*to*/, gpointer /*data*/) {
  return text_buffer(StringPtr(g_markup_escape_text(valid_text(input).c_str(), -1)).get());
}

std::unique_ptr<Converter> make_function_converter(const std::string& name, CapsPtr target) {
  RegisteredFunction function = find_function(name);
  if (name == "jit-strip-markup") function.call = strip_markup;
  if (name == "jit-escape-markup") function.call = escape_markup;
  if (function.call == nullptr)
    throw CannotConvert("the application has registered no transform named '" + name + "'");
  return std::make_unique<FunctionConverter>(std::move(function), std::move(target));
}

}  // namespace

std::unique_ptr<Converter> make_converter(const types::Transform& transform, CapsPtr target,
                                          GstElement* owner) {
  if (transform.function == "jit-video") return make_video_converter(std::move(target), owner);
  if (transform.function == "jit-gl") return make_gl_converter(std::move(target), owner);
  if (transform.function == "jit-read") return make_memory_reader(std::move(target));
  return std::make_unique<PictureAdapter>(
      transform.function.empty()
          ? std::make_unique<ElementConverter>(transform, std::move(target), owner)
          : make_function_converter(transform.function, std::move(target)),
      transform.stateful);
}

CapsPtr nearest_caps(const GstCaps* input, const GstCaps* target) {
  CapsPtr result(gst_caps_copy_nth(target, 0));
  const GstStructure* from = gst_caps_get_structure(input, 0);
  GstStructure* to = gst_caps_get_structure(result.get(), 0);
  // Fields mean nothing in another domain.
  const gint inherited =
      gst_structure_has_name(to, gst_structure_get_name(from)) ? gst_structure_n_fields(from) : 0;
  for (gint n = 0; n < inherited; ++n) {
    const gchar* name = gst_structure_nth_field_name(from, n);
    const GValue* value = gst_structure_get_value(from, name);
    const GValue* allowed = gst_structure_get_value(to, name);
    if (allowed == nullptr || gst_value_intersect(nullptr, value, allowed))
      gst_structure_set_value(to, name, value);
  }
  return CapsPtr(gst_caps_fixate(result.release()));
}

}  // namespace jit

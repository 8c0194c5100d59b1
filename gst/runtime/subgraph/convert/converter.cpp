// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/converter.hpp"

#include <utility>

#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/transform_registry.hpp"
#include "gst/runtime/subgraph/convert/element_converter.hpp"
#include "gst/runtime/subgraph/convert/markup.hpp"
#include "gst/runtime/subgraph/convert/picture_adapter.hpp"
#include "gst/runtime/subgraph/convert/video_converter.hpp"

namespace jit {
namespace {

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

}  // namespace

std::unique_ptr<Converter> make_converter(const types::Transform& transform, CapsPtr target) {
  const std::string& name = transform.function;
  if (name.empty())
    return adapt_pictures(make_element_converter(transform.element, std::move(target)),
                          transform.stateful);
  if (name == "jit-video") return make_video_converter(std::move(target));
  RegisteredFunction function = find_function(name);
  if (name == "jit-strip-markup") function.call = strip_markup;
  if (name == "jit-escape-markup") function.call = escape_markup;
  if (function.call == nullptr)
    throw CannotConvert("the application has registered no transform named '" + name + "'");
  return adapt_pictures(std::make_unique<FunctionConverter>(std::move(function), std::move(target)),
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

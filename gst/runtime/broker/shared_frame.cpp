// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/shared_frame.hpp"

#include <exception>

#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

Sample share(const Sample& sample) { return {jit::share(sample.buffer), jit::share(sample.caps)}; }

Samples share(const Samples& samples) {
  Samples copies;
  copies.reserve(samples.size());
  for (const Sample& sample : samples) copies.push_back(share(sample));
  return copies;
}

// A wish may state fields that the frame's caps merely lack.
Sample relabel(const Sample& input, const GstCaps* target) {
  if (!gst_caps_can_intersect(input.caps.get(), target)) {
    throw CannotConvert("nothing in the type map turns " + to_text(input.caps.get()) + " into " +
                        to_text(target));
  }
  return {jit::share(input.buffer), nearest_caps(input.caps.get(), target)};
}

// Consumers need frames in different orders, and a decoder would make their timestamps monotonic.
void restore_times(BufferPtr& output, const GstBuffer* input) {
  if (output->pts == input->pts || !make_editable(output)) return;
  output->pts = input->pts;
  output->dts = input->dts;
  output->duration = input->duration;
}

}  // namespace

Samples SharedFrame::at(const std::shared_ptr<Step>& step, FrameSupply* supply) {
  if (!step) {
    Samples samples;
    if (source_.buffer) samples.push_back(share(source_));
    return samples;
  }
  if (std::optional<Samples> result = known(step)) return std::move(*result);
  if (step->consumers != 1) supply = nullptr;
  const Samples inputs = at(step->parent, supply);
  const std::scoped_lock converting(step->mutex);
  if (std::optional<Samples> result = known(step)) return std::move(*result);

  Samples outputs;
  std::exception_ptr damage;
  try {
    convert(*step, inputs, outputs, supply);
  } catch (const BadFrame&) {
    damage = std::current_exception();
    step->converter.reset();  // An element that has failed stays so.
  }
  const std::scoped_lock lock(mutex_);
  // A consumer's buffer must not wait here for the slowest of the others.
  if (supply == nullptr) results_.emplace(step, share(outputs));
  if (damage) std::rethrow_exception(damage);
  return outputs;
}

Samples SharedFrame::stored_at(const std::shared_ptr<Step>& step, const Store& store) {
  Samples results = at(step);
  const std::scoped_lock lock(storing_);
  for (Sample& result : results) {
    BufferPtr& stored = stored_[result.buffer.get()];
    if (!stored) stored = store(result);
    result.buffer = jit::share(stored);
  }
  return results;
}

std::optional<Samples> SharedFrame::known(const std::shared_ptr<Step>& step) {
  const std::scoped_lock lock(mutex_);
  const auto found = results_.find(step);
  return found != results_.end() ? std::optional(share(found->second)) : std::nullopt;
}

void SharedFrame::convert(Step& step, const Samples& inputs, Samples& outputs,
                          FrameSupply* supply) const {
  for (const Sample& input : inputs) {
    if (step.finishes && gst_caps_is_subset(input.caps.get(), step.target.get())) {
      outputs.push_back(share(input));
    } else if (step.transform == nullptr) {
      outputs.push_back(relabel(input, step.target.get()));
    } else {
      if (!step.converter)
        step.converter =
            make_converter(*step.transform, jit::share(step.target), step.conversions->broker);
      const std::size_t before = outputs.size();
      if (supply != nullptr) {
        step.converter->convert_into(*supply, input, outputs);
      } else {
        step.converter->convert(input, outputs);
      }
      const bool single = outputs.size() == before + 1;
      if (!single || outputs.back().buffer != input.buffer) ++step.conversions->count;
      if (single && !step.transform->stateful)
        restore_times(outputs.back().buffer, input.buffer.get());
    }
  }
  if (!source_.buffer && step.converter && step.transform->stateful) {
    step.converter->drain(outputs);
    step.converter.reset();
  }
}

}  // namespace jit

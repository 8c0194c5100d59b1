// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/core/time.hpp"
#include "gst/runtime/stream/map_format.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// What the steps of one broker share.
struct Conversions {
  GstElement* broker;  ///< Gives the steps' elements their contexts.
  std::atomic<std::uint64_t> count = 0;
  std::atomic<std::uint64_t> decoded = 0;  ///< Frames that have gone into a decoder.
};

/// One conversion in a broker's tree, shared by every consumer behind it.
struct Step {
  std::shared_ptr<Step> parent;  ///< Null if it takes the source's frames.
  MapPtr map;
  const types::Transform* transform = nullptr;
  CapsPtr target;
  /// It is a consumer's last, and passes on what fits already. Only such a one may have no
  /// transform.
  bool finishes = false;
  std::shared_ptr<Conversions> conversions;
  std::atomic<std::size_t> consumers = 0;  ///< Behind it, in the latest plan.

  std::mutex mutex;
  std::unique_ptr<Converter> converter;  ///< Made for the first frame that needs it.
};

/// Puts a result where a consumer needs it, as in memory that other processes can read. All of one
/// broker must do the same.
using Store = std::function<BufferPtr(const Sample&)>;

/// A source's frame, and all that has been made of it so far. A conversion is done when the first
/// consumer needs it, in that consumer's thread, and the others get the same result.
class SharedFrame {
 public:
  /// With no buffer, it stands for whatever stateful steps still hold at the end of a stream.
  explicit SharedFrame(Sample source) : source_(std::move(source)) {}

  /// Null for the source's own. Throws CannotConvert, or BadFrame to the first who meets it. Steps
  /// that serve only the caller may write to buffers of its `supply`.
  Samples at(const std::shared_ptr<Step>& step, FrameSupply* supply = nullptr);
  /// The same, once they have been through a store. Only the first consumer's is called.
  Samples stored_at(const std::shared_ptr<Step>& step, const Store& store);

 private:
  std::optional<Samples> known(const std::shared_ptr<Step>& step);
  void convert(Step& step, const Samples& inputs, Samples& outputs, FrameSupply* supply) const;

  Sample source_;
  std::mutex mutex_;
  std::map<std::shared_ptr<Step>, Samples> results_;
  std::mutex storing_;
  std::map<const GstBuffer*, BufferPtr> stored_;  ///< By the results, which the frame keeps alive.
};

}  // namespace jit

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"

namespace jit {

/// The pool that the peer of a src pad has offered, for conversions that serve only that peer. When
/// the pool is empty a conversion uses its own memory, so a consumer that keeps all its buffers
/// holds up nobody. For the pad's streaming thread.
class ConsumerPool : public FrameSupply {
 public:
  explicit ConsumerPool(LayoutSupport& consumer) : consumer_(consumer) {}
  ~ConsumerPool() override { reset(); }
  ConsumerPool(const ConsumerPool&) = delete;
  ConsumerPool& operator=(const ConsumerPool&) = delete;

  /// Before each conversion. A pool is foreign code, so this is outside any lock.
  void prepare();
  BufferPtr take(const CapsPtr& caps) override;
  /// Once the pad has the caps of a result, and before that is pushed: later, the ALLOCATION query
  /// would wait behind a sink's preroll. It is sent only if take() was called for that result.
  void follow(const CapsPtr& result_caps);
  void reset();

 private:
  void start_pool(GstQuery* answer);

  LayoutSupport& consumer_;
  CapsPtr wanted_;                 ///< By the last call of take() since prepare().
  CapsPtr caps_;                   ///< Of the results that the pool is for.
  std::optional<unsigned> query_;  ///< The number of the one whose answer has been followed.
  ObjectPtr<GstBufferPool> pool_;
  BufferPtr spare_;
};

}  // namespace jit

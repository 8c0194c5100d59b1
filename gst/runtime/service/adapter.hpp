// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <list>
#include <memory>

#include "gst/runtime/broker/routing.hpp"
#include "gst/runtime/service/ends.hpp"
#include "gst/runtime/stream/catalog.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"

namespace jit::service {

/// What is kept of a frame that has been sent, to bring its results back.
struct Sent {
  CapsPtr caps;
  Results results;  ///< Those that it had already.
};

/// Converts a caller's frames to what its servers take, as a broker would for a consumer. Not
/// thread-safe.
class Adapter {
 public:
  /// The conversions get their contexts by way of `owner`.
  explicit Adapter(GstElement* owner) : conversions_(new Conversions{owner}) {}

  /// The buffer is null if the conversion has made nothing of the frame. Throws CannotConvert or
  /// BadFrame.
  Sample convert(const Sample& frame, const CapsPtr& wish);

 private:
  struct Way {
    CapsPtr from;
    Wishes wishes;
    std::unique_ptr<Routing> routing;
  };

  Catalog catalog_{""};
  std::shared_ptr<Conversions> conversions_;
  std::list<Way> ways_;  ///< The latest first.
  Packer packer_;
};

/// The caller's own frame with the results that a server has found in what was `sent` of it.
BufferPtr with_results(Sample own, const Sent& sent, Results results);

/// Gives a server's output the times and the frame meta of the caller's `own` frame.
void date_as(BufferPtr& output, GstBuffer* own);

}  // namespace jit::service

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>

#include "gst/jit/gstjittransform.h"

namespace jit {

/// A transform that an application has registered. Its data is released with the last holder.
struct RegisteredFunction {
  GstJitTransformFunc call;
  std::shared_ptr<void> data;
};

/// `call` is null if none has that name.
RegisteredFunction find_function(const std::string& name);

}  // namespace jit

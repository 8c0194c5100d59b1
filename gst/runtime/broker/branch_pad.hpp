// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A source pad that stands for a broker's branch, and has the branch's properties.

#include <gst/gst.h>

#include <memory>

#include "gst/runtime/broker/branch.hpp"

namespace jit {

GType branch_pad_type();

/// The pad does not keep the branch alive, since the branch has references to the pad.
void attach_branch(GstPad* pad, const std::shared_ptr<Branch>& branch);
/// Null once the pad has been released.
std::shared_ptr<Branch> branch_of(GstPad* pad);

}  // namespace jit

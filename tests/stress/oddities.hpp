// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <string>

#include "tests/stress/dice.hpp"

namespace jit::stress {

/// Does something odd to the next few buffers that leave a source pad, and says what.
std::string disturb(GstPad* pad, Dice& dice);
/// Ends all disturbances so far.
void end_disturbances();
/// Keeps timestamps below zero from a stock sink. At double speed it would spin on one for ever.
void shield(GstPad* sink);

}  // namespace jit::stress

// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Whether a stream is recorded, here or behind further links.

#include <gst/gst.h>

#include <functional>

namespace jit::net {

/// Whether the pad leads to a muxer or a file, or to a brokersink with a subscriber that records,
/// and to no join. It sends a
/// query.
bool is_recorded(GstPad* src_pad);
/// Answers that query for as long as the pad lasts.
void answer_recording_query(GstPad* sink_pad, std::function<bool()> records);

}  // namespace jit::net

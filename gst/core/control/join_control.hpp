// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What a join tells the stages that feed it.
//
// Each input is asked for its next frame at the time when the join's stage wants the set or the
// other inputs will have theirs, whichever is later. So a source on a short path starts later.
//
// A source that feeds several paths cannot start late for one and early for another, and asking it
// to would slow it down without end. Each source therefore serves its longest path to a sink, and
// an input on a shorter one gets a lead: it asks early, and its frames wait at the join.

#include <optional>
#include <utility>
#include <vector>

#include "gst/core/control/join.hpp"

namespace jit {

/// Messages, each with the input that it is for.
using Syncs = std::vector<std::pair<unsigned, Sync>>;

/// What a set has to go, as JoinInput::to_go() is for a frame.
std::optional<Duration> least_to_go(const Join& join);

/// Works out the leads. Call after each arrival has been observed.
void assign_leads(Join& join);

/// `arrived` is the input whose frame is the occasion, if one is.
Syncs forecasts(Join& join, Time now, const Outlet& outlet, std::optional<unsigned> arrived);

/// For a frame that has been observed and not yet stored, under the reactive policy.
std::optional<Sync> report_congestion(JoinInput& input, const Outlet& outlet);
/// For a congestion that the join's own stage has passed on.
Syncs relay_congestion(Join& join, const Sync& congestion);

/// Whether gates must agree on the instants that they admit, for the sake of this join.
bool aligns_gates(const Join& join);

}  // namespace jit

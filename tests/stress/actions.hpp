// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What an application may do to a pipeline at any time. Each action notes what it does.

#include "tests/stress/scene.hpp"

namespace jit::stress {

/// One action of any kind, for the thread that owns the scene.
void act(Scene& scene, Dice dice);
/// One that any other thread may take meanwhile: on properties, caps or queries.
void meddle(Scene& scene, Dice dice);
/// Takes back whatever may rightly keep data from flowing.
void calm(Scene& scene);

void set_state(GstElement* pipeline, GstState state);

}  // namespace jit::stress

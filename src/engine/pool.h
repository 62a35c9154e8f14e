// Connections to an engine's instances, for this folder alone.
#pragma once

#include "engine/duck.h"
#include "engine/engine.h"

// For statements that stream, and so bound their own memory. They can read a feed.
MUST_USE tarn_error *engine_connect(engine *e, connection **out);
// For sorts, which share a limit and spill past it.
MUST_USE tarn_error *engine_connect_to_sort(engine *e, connection **out);

// A pipeline's run: its steps in order, up to the first that fails.
#pragma once

#include "run/core/journal.h"
#include "run/core/load.h"

MUST_USE tarn_error *pipeline_run(const runner *r, journal *log, const pipeline_def *pipeline);

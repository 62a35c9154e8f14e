// Runs an export: a transaction of the target for each of its datasets.
#pragma once

#include "project/transform/export.h"
#include "run/core/perform.h"

// A dataset that fails does not stop the others.
MUST_USE tarn_error *export_run(const runner *r, journal *log, const export_def *e);

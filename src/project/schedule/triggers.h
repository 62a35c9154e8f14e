// For building a project: `when` and `stale_after`, and the ids and globs that they match.
#pragma once

#include "project/builder.h"
#include "project/globs.h"
#include "project/schedule/schedule.h"

// Fills in a schedule from its options, wherever they stand.
void schedule_read(project *p, schedule_def *s, tarn_error **faults);
// Reads the TRIGGER_KEYS of every definition that takes them, and refuses cycles.
void triggers_link(project *p);

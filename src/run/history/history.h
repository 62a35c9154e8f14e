// Brings the history of a dataset, or those of all a source's tables, up to date.
#pragma once

#include "project/ingest/history.h"
#include "run/core/journal.h"
#include "run/core/load.h"

// For a whole source, each table that is behind is a step of the run.
MUST_USE tarn_error *history_run(const runner *r, journal *log, const history_def *h,
                                 run_record *record);

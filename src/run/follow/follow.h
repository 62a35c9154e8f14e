// Follows a source: streams its log, and about once a second commits the tables that changed and
// records the cut. From its start to its end it is one run.
//
// The run's own thread only watches over the others, and tells the state database how they do:
//
//   stream.c      makes passes over the log, and has tables.c commit them
//   side_reads.c  reads tables completely, by their cursors and for sweeps, beside the stream
//   flusher.c     flushes their tails
#pragma once

#include "project/ingest/source.h"
#include "run/core/journal.h"
#include "run/core/load.h"

// It lasts until the run is cancelled, and then commits what the log has. Faults that may pass, and
// those of single tables, do not end it. A run that a signal to the command has stopped succeeds.
MUST_USE tarn_error *follow_run(const runner *r, journal *log, const source_def *source,
                                run_record *record);
MUST_USE tarn_error *follow_check_options(const definition *d, const run_options *asked);

// Stands in for a plain run of a source that another process follows, or else leaves `*out` NULL.
// It reads nothing and enters no history, and succeeds once the follower has all that the source
// held when it began.
MUST_USE tarn_error *follow_await(workspace *w, const source_def *source, const run_options *asked,
                                  run_record **out);

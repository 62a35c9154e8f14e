// A Singer tap as a source.
//
// The tap's state is opaque and covers all streams, so it lives in the source's memory and not with
// a table. One pass of the tap, from that state, serves the tables that follow their changes.
// Another, without it, serves those that are read completely. The state moves only after the
// tables have committed, so a crash makes the tap repeat records, which merge to the same rows.
#pragma once

#include "connectors/singer/tap.h"

typedef struct tap_mirror tap_mirror;

// Runs the tap. A pass that fails is reported when its tables are read.
MUST_USE tarn_error *tap_mirror_begin(job *j, tap *t, source_session *session, bool cdc,
                                      tap_mirror **out);
MUST_USE tarn_error *tap_mirror_read(tap_mirror *m, table_read_request *request, batch_sink *sink);
// Moves the state in the session's memory.
void tap_mirror_finish(const tap_mirror *m);
void tap_mirror_free(tap_mirror *m); // Accepts NULL.

// Turns pgoutput's messages, however they were fetched, into the records of a backlog, and those
// into rows.
#pragma once

#include "connectors/common/backlog.h"
#include "connectors/postgres/capture/pgoutput.h"

typedef struct pg_changes pg_changes;

pg_changes *pg_changes_new(job *j);
void pg_changes_free(pg_changes *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pg_changes, pg_changes_free)
backlog *pg_changes_backlog(const pg_changes *c); // Borrowed.

// Keeps the table's selected columns, from the transactions that commit at `from` or later.
void pg_changes_keep(pg_changes *c, const table_plan *plan, lsn from);
// Whether pg_changes_keep() was called for this table with this `from`.
bool pg_changes_keeps(const pg_changes *c, const table_plan *plan, lsn from);
MUST_USE tarn_error *pg_changes_add(pg_changes *c, const log_message *m);

// Fills one lane with the changes of a table that it keeps. TARN_CURSOR_GAP if the log does not
// account for all that happened to the table.
MUST_USE tarn_error *pg_changes_replay(pg_changes *c, const table_plan *plan, batch_sink *sink);

// The changes that a source's log has given and that are not yet committed, grouped by table.
//
// The log is decoded once for all tables, which are committed one by one, so their changes wait in
// scratch files. A record's format is the connector's own. For one thread.
#pragma once

#include "base/job/spill.h"
#include "connectors/common/source.h"

// One table's part. It belongs to the backlog.
typedef struct table_backlog table_backlog;

backlog *backlog_new(job *j);
void backlog_free(backlog *b); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(backlog, backlog_free)

table_backlog *backlog_add_table(backlog *b, const table_plan *plan); // Unless it has it already.
table_backlog *backlog_find(const backlog *b,
                            const table_plan *plan); // NULL if it or `b` is absent.
// Tables that are empty now put their next records in a new file. A file goes once all its tables
// have been cleared.
void backlog_change_file(backlog *b);
int64_t backlog_count_gaps(const backlog *b); // That were ever set.

// Adds whole records. It drops them if the table has a gap.
MUST_USE tarn_error *backlog_append(table_backlog *t, const GString *records);
// Says why the log does not account for all that happened to the table, which must therefore be
// read completely. The first cause stays. NULL does nothing.
void backlog_set_gap(table_backlog *t, const char *why);
const char *backlog_gap(const table_backlog *t); // Or NULL.
bool backlog_is_empty(const table_backlog *t);   // It has neither records nor a gap.
// Hands over the records in their order, and keeps them. TARN_CURSOR_GAP if the table has a gap.
MUST_USE tarn_error *backlog_read(const table_backlog *t, spill_reader read, void *context);
void backlog_clear(table_backlog *t); // Forgets the records and the gap.

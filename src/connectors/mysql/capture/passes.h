// Passes over the binary log for some tables: the first from their positions, and each further one
// from where the last ended.
//
// A position has the mark in the `log` before which the table has every change, and its
// `fingerprint` and `edition`. A complete read begins after its position was taken, so the changes
// that follow may be in it already; applying them again in order ends in the same rows. It holds
// only while the server has those too, so until the next pass the position also has a mark `beyond`
// them.
#pragma once

#include "connectors/mysql/capture/changes.h"
#include "connectors/mysql/capture/marks.h"

typedef struct log_passes log_passes;

// `discovered` is a mark from before the tables were listed, if the passes are to tell whether that
// is outdated. Else it is NULL. All arguments, and the tables, must outlive it.
log_passes *log_passes_new(const mysql_server *s, const log_settings *settings,
                           const json *discovered);
void log_passes_free(log_passes *p); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(log_passes, log_passes_free)

// Before the first pass. Without a position, the table is kept only from the end of that on.
MUST_USE tarn_error *log_passes_add_table(log_passes *p, const logged_table *t,
                                          const json *position);
// Where the log fails a table, that gets a gap.
MUST_USE tarn_error *log_passes_make_first(log_passes *p, log_pass *out);
// After a fault, there can be no further pass.
MUST_USE tarn_error *log_passes_make_next(log_passes *p, log_pass *out);

mysql_changes *log_passes_changes(const log_passes *p);
log_finder *log_passes_finder(const log_passes *p);
json *log_passes_position(const log_passes *p, const logged_table *t); // After the last pass.

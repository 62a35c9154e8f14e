// The change feed: the one way to ask what changed between two versions of a dataset.
//
// It is computed, not stored, in bounded memory. If only flushes and commits to the tail lie
// between the two, their tails tell which keys changed. Otherwise the files that differ are
// compared, which serves any two stored versions.
#pragma once

#include "lake/table/table.h"

typedef enum {
    CHANGES_NEW_ROWS, // Only `added`: the rows that the later version has and the earlier lacks.
    CHANGES_ALL_ROWS, // Also `removed`, the reverse. So an update is one row of each.
    // For a consumer that first deletes the keys of `removed`, and then upserts `added`. Where
    // tails serve, this reads no stored row. A change may then change nothing, `removed` has only
    // keys, and a row that a mirror has marked as deleted may come as either.
    CHANGES_BY_KEY,
} changes_form;

typedef struct {
    changes_form form;
    // For CHANGES_NEW_ROWS: the value that a new column first got in an old row is no change.
    bool ignores_filled_columns;
    // For changes_each_version(): a version adds all its rows, unless it was an append or went to
    // the tail. For a consumer to which the order of unchanged rows matters.
    bool rereads_rewrites;
    // For CHANGES_BY_KEY: no stored row is read for a mirror's retired columns either.
    bool leaves_out_retired;
    // For a consumer that must hold just what a reader sees: a row has changed also if only Tarn's
    // SYNCED_AT_COLUMN has. Where tails serve, a change may then change nothing.
    bool is_strict;
    // TARN_REFUSED if finding the changes would read more of the stored rows. 0 for no limit.
    int64_t most_bytes;
} changes_options;

// Each is read like any table, and has the columns of its own version.
typedef struct {
    table *added, *removed;
    // The columns that `added` leaves null, and in which each key keeps its values. Or NULL.
    char **retired;
} changed_rows;

// `from` is NULL for no rows. It is the earlier of the two, except with CHANGES_ALL_ROWS.
MUST_USE tarn_error *changes_open(const table *from, const table *to, changes_options options,
                                  changed_rows *out);
void changed_rows_clear(changed_rows *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(changed_rows, changed_rows_clear)

// Visits each version after `since` in turn, up to `to`, with what it changed. If the one before is
// not kept, `before` is NULL and all its rows are added.
typedef tarn_error *(*changes_visitor)(void *context, const table *before, const table *version,
                                       const changed_rows *c);
MUST_USE tarn_error *changes_each_version(const table *to, int64_t since, changes_options options,
                                          changes_visitor visit, void *context);

// Why a consumer may have to start again from all rows, and not apply changes to what it has.
typedef enum {
    RESET_NONE,
    RESET_KEY,   // Only a consumer that goes by the key has to.
    RESET_TYPE,  // A column has another kind of type, or another SQL type.
    RESET_TABLE, // The dataset was dropped and made again.
} changes_reset;

// `*column_name` is set for RESET_TYPE, and borrowed from `to`. It names a column whose stored
// type has changed, if there is one.
changes_reset changes_find_reset(const table *from, const table *to, const char **column_name);

// One commit to a mirrored table: its rows, and the checkpoint that goes with them.
#pragma once

#include "model/batch/relay_sink.h"
#include "run/source/survey.h"

typedef enum {
    COMMIT_READ,   // From the connector.
    COMMIT_COPY,   // The stored rows, for a rebuild.
    COMMIT_REVEAL, // No rows.
    COMMIT_IDLE,   // No rows, and the same checkpoint. It writes only a changed definition.
    COMMIT_GIVEN,  // The rows of `give_rows`.
} commit_kind;

typedef struct {
    const survey *survey;
    mirrored_table *table;
    commit_kind kind;
    read_method method;
    pending_use pending;
    int64_t chunk_rows;
    repeat_rule repeats; // Of a COMMIT_COPY. Any other sets it.
    int64_t made_us;     // As in commit_of_series.
    bool skips_outline;  // And so the dataset's checks.

    void *context;       // Of the next two.
    relay_step see_rows; // Is shown the rows as they are to be stored. May be NULL.
    tarn_error *(*give_rows)(void *context, const survey *s, const mirrored_table *t,
                             batch_sink *sink);
    const json *pass_position; // Which the table moves to with the rows that are given.

    // The commit sets these.
    read_coverage coverage;
    bool has_fetched; // As in patches_options.

    // Private.
    mirror_options mirror;
    const table *start;
    batch_sink *sink; // The transaction's.
    json *next_checkpoint;
} table_commit;

// Brings the table's checkpoint, position and version up to date, and adds to the record's result.
MUST_USE tarn_error *table_commit_run(table_commit *c, run_record *record);
void table_commit_add_result(txn_result *total, const txn_result *part);

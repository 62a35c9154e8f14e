// A transaction's sink: it checks each batch, writes its rows to new files, and notes its keys.
//
// Nothing here depends on the stored rows, so a write that loses a race stages nothing again.
#pragma once

#include "lake/keys/key_buckets.h"
#include "lake/stage/erased.h"
#include "lake/table/data_file.h"
#include "model/batch/sink.h"

typedef struct {
    file_layout layout;
    write_mode mode;
    bool quarantine;
    conflict_observer conflicts;
    bool is_complete; // The rows replace the stored ones, so a refused row must show its key.
    // The keys are probably all new, so key_hashes may be enough in place of key_buckets.
    bool expects_new_keys;
    const erased *erased; // Whose rows are left out. Borrowed, and may be NULL.
} stage_options;

typedef struct {
    GPtrArray *files; // Every upsert, in order, and not yet split by partition.
    uint128 digest;   // Of those.
    // Set if all changes are known to be upserts with distinct keys.
    bool has_distinct_upserts;
    int64_t rows_read, rejected;
    int64_t erased;          // How many rows were left out for that.
    bool deletes_for_erased; // Their keys are among the deletes.
    int64_t seen;            // How many of the changes are CHANGE_SEEN.
    char *rejects_path;      // The quarantined rows. NULL if there are none.
} staged_changes;

typedef struct stage stage;

MUST_USE tarn_error *stage_new(const stage_options *options, stage **out);
void stage_free(stage *s); // Accepts NULL.
batch_sink *stage_sink(stage *s);
// See txn_end_read(). Afterwards the result is complete, or after a failure has `rows_read`.
MUST_USE tarn_error *stage_finish(stage *s, tarn_error *read_error);
const staged_changes *stage_result(const stage *s);
// The keys of all changes, borrowed. NULL if the dataset has no key. With `expects_new_keys`, call
// it only after stage_finish(); the first call then reads the staged files.
MUST_USE tarn_error *stage_keys(stage *s, const key_buckets **out);
// Where one of those changes was read, for a message.
char *stage_describe_place(const stage *s, const key_entry *change);

// A row's sequence, whether its column is an integer or a timestamp.
static inline int64_t sequence_of_row(const batch *b, size_t row) {
    return b->schema->sequence < 0 ? 0 : ((int64_t *)b->columns[b->schema->sequence].cells)[row];
}

// A dataset as it is stored, pinned at one version. Later commits do not change it.
//
// What its accessors return is borrowed from the table. Each commit stores a "state": a JSON file
// with the dataset's definition, files, version and writers' checkpoints.
#pragma once

#include "engine/duckdb/version_files.h"
#include "engine/parquet/parquet.h"
#include "lake/table/lake.h"
#include "model/checkpoint.h"
#include "model/result/version.h"

typedef struct table table;

// The current version. A dataset that is not stored opens too, with no schema and no version.
// `l` must outlive the table.
MUST_USE tarn_error *table_open(lake *l, const char *dataset_id, table **out);
// The same, but a branch does not look in the lake under it. What a write starts from.
MUST_USE tarn_error *table_open_own(lake *l, const char *dataset_id, table **out);
// TARN_INVALID if there is no such version, or no longer.
MUST_USE tarn_error *table_open_version(lake *l, const char *dataset_id, int64_t number,
                                        table **out);
// The same, looking back from `head`. Also TARN_INVALID if the version has lost a file.
MUST_USE tarn_error *table_find_version(const table *head, int64_t number, table **out);
// Changes when compaction reorders a version's rows. Page cursors store it.
int64_t table_row_order_id(const table *t);
// The version with that table_row_order_id(). TARN_INVALID if either is no longer kept.
MUST_USE tarn_error *table_open_in_order(lake *l, const char *dataset_id, int64_t number,
                                         int64_t row_order_id, table **out);
// What was current at that instant, which may be no version. TARN_INVALID if it has expired.
MUST_USE tarn_error *table_open_at(lake *l, const char *dataset_id, int64_t instant_us,
                                   table **out);
void table_forget_version(table *t); // It then reads as it did before its first.
// The version just before. `*out` is NULL if there is none, or if retention has passed it.
MUST_USE tarn_error *table_open_previous(const table *t, table **out);
// The same, but it goes on to the single versions that are kept for consumers of the change feed.
MUST_USE tarn_error *table_open_older(const table *t, table **out);
// The pending rows (see lake/write/txn.h), as a table with no version. `*out` is NULL if there are
// none.
MUST_USE tarn_error *table_open_pending(const table *t, table **out);
// False if there are none, or if another engine's vacuum has removed one of their files.
MUST_USE tarn_error *table_pending_is_whole(const table *t, bool *out);
void table_free(table *t); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

lake *table_lake(const table *t);
const char *table_id(const table *t);
// The Delta table's UUID, which is new after a drop. NULL if nothing is stored.
const char *table_identity(const table *t);
// Whether the dataset has that id, in any case, or had it before a rename.
bool table_answers_to(const table *t, const char *dataset_id);
// The ids that it has had before, the latest first. An array, or NULL.
const json *table_former_ids(const table *t);
// Its key in an object by datasets' ids: `dataset_id`, unless only one of its former ids is there.
// `t` may be NULL.
const char *table_key_in(const table *t, const char *dataset_id, const json *by_id);

// The last version whose rows a reshape rewrote, or that a restore took back behind one.
typedef struct {
    int64_t version; // NO_VERSION if there is none.
    // The version that holds the same rows in their old shape. NO_VERSION after a restore.
    int64_t rows_of;
    const char *recipe; // txn_options.recipe. NULL after a restore.
} reshape_info;
reshape_info table_last_reshape(const table *t);

const schema *table_schema(const table *t); // NULL if nothing is stored.
// The columns that a reader sees: its version's, or before the first those that are declared, or
// else those stored. NULL if none are known. Both arguments may be NULL.
const schema *table_columns(const table *t, const schema *declared);
const version_info *table_version(const table *t);
// These two leave out the tail.
int64_t table_size_bytes(const table *t);
size_t table_file_count(const table *t);
tail_info table_tail(const table *t);

// Local copies of its files, for a query. lake/read/table_reader.h gives its rows as batches.
MUST_USE tarn_error *table_files(const table *t, version_files **out);

bool table_has_writer(const table *t, const producer *writer); // Whether it has ever committed.
// Fills the empty `out` with what a writer last committed. `writer` needs no run.
MUST_USE tarn_error *table_checkpoint(const table *t, const producer *writer, checkpoint *out);
// The input versions of a writer's last commit, as in version_info. Borrowed; may be NULL.
const json *table_writer_inputs(const table *t, const producer *writer);
// The txn_options.provenance of its last commit. Borrowed; may be NULL.
const json *table_writer_provenance(const table *t, const producer *writer);
// Whether the rows are those that the writer left, with no part in them from a write, a restore or
// another engine. Always false for a writer that stores no provenance.
bool table_is_as_writer_left(const table *t, const producer *writer);
// What an erasure has noted in the state: see lake/write/erasure_fence.h. Borrowed; may be NULL.
const json *table_erased(const table *t);
// The ids of the datasets that any of its writers last read, as owned texts.
GPtrArray *table_input_ids(const table *t);
// Whether this run of the writer has committed, within the last seven days.
MUST_USE tarn_error *table_has_run(const table *t, const producer *writer, bool *out);
// A local JSON Lines file of the rows that a run quarantined, or NULL. Each line has `place`,
// `column`, `cause` and `row`.
MUST_USE tarn_error *table_rejects(const table *t, const char *run_id, char **path);

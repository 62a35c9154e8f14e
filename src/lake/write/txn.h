// The one way that rows enter a dataset.
//
// Rows and checkpoint appear together or not at all. A run cannot commit if another run of the same
// writer has committed since it began: this is the "fence". Only the sink's lanes may be used from
// other threads.
#pragma once

#include "lake/merge/mirror.h"
#include "lake/table/table.h"
#include "model/batch/sink.h"

// An advisory lock that keeps a write which has lost a race from starving. Correctness does not
// depend on it, so its calls cannot fail.
typedef struct {
    void *context;
    void (*acquire)(void *context, const char *dataset_id); // Gives up after a bounded time.
    void (*release)(void *context, const char *dataset_id);
    void (*await)(void *context, const char *dataset_id); // Until free, for a bounded time.
} commit_lock;

// Checks the version that a commit would make. An error stops the commit.
typedef tarn_error *(*staged_check)(void *context, const schema *s, const version_files *files);

// A long read saves its progress as pending rows, which no reader sees, and which have a schema of
// their own. Each such commit carries the writer's checkpoint like any other.
typedef enum {
    PENDING_NONE,   // An ordinary write. Its commit discards any pending rows.
    PENDING_START,  // Writes to new pending rows.
    PENDING_ADD,    // Writes to those that there are.
    PENDING_REVEAL, // The same, and then makes them the dataset's next version.
    // Starts and reveals them in one commit, as the stored rows in a new shape. No key may have two
    // rows, whatever their sequences, and a delete only leaves a tombstone where its key has none.
    // The commit is TARN_TRANSIENT if another has made a version since the transaction began.
    PENDING_RESHAPE,
} pending_use;

// All is borrowed, and must outlive the transaction.
typedef struct {
    const char *dataset_id;
    const schema *schema;    // As declared.
    bool columns_may_change; // They came from a query, so a snapshot may replace the stored ones.
    write_mode mode;
    producer producer;
    const json *inputs; // As in version_info.
    // What else the rows are made from, for the writer's record. May be NULL.
    const json *provenance;
    checkpoint_type checkpoint;
    // What the checkpoint is valid for, such as the connector that made it, as an object of texts.
    // If it differs from the stored one, txn_begin() fails unless `full`.
    const json *binding;
    bool full, allow_shrink;
    bool quarantine;
    conflict_observer conflicts;
    const GPtrArray
        *taken_ids; // For the writer's id_set. May be NULL, and may grow until the commit.
    bool dry_run;   // Finds the result, and commits nothing.
    bool empty_makes_version; // A first write makes a version even with no rows.
    const mirror_options
        *mirror; // May be NULL. For a merge; `full` then only clears the checkpoint.
    // A merge goes to the tail where it can: see can_use_tail() in txn.c. Any other write puts the
    // tail into the base first.
    bool tail;
    pending_use pending;
    const char *recipe; // For PENDING_RESHAPE: a text by which it can be recognised. May be NULL.
    bool expects_version;
    int64_t expected_version; // May be NO_VERSION.
    const commit_lock *lock;  // May be NULL.
    staged_check check;       // May be NULL.
    void *check_context;
} txn_options;

typedef struct txn txn;

// As schema_evolve(), with the id of the dataset in the commands that its hints name.
MUST_USE tarn_error *txn_evolve_schema(const table *stored, const schema *declared, schema **out);
// TARN_INVALID if the schema cannot be written in that mode.
MUST_USE tarn_error *txn_check_mode(const txn_options *options);

// Fails if a version is expected, and `t` is at another.
MUST_USE tarn_error *txn_check_version(const txn_options *options, const table *t);

// Reads the dataset's state. From here on, a commit by another run of the same writer makes this
// one fail. `l` must outlive the transaction.
MUST_USE tarn_error *txn_begin(lake *l, const txn_options *options, txn **out);
// The same from a table_open() of the dataset, which it takes. The fence counts from that.
MUST_USE tarn_error *txn_begin_from(table *start, const txn_options *options, txn **out);
batch_sink *txn_sink(txn *t);       // Borrowed. Its columns are in the stored order.
checkpoint *txn_checkpoint(txn *t); // Borrowed.
// For a mirror: declares that the read gave every key of the source, so any other is deleted.
void txn_declare_complete(txn *t);
// For a merge, which otherwise lets a key's last row win. Under REPEATS_FAIL with PENDING_ADD, a
// key that the pending rows already have is TARN_CURSOR_GAP: parts that were read at different
// times cannot show whether it is one row or two.
void txn_set_repeat_rule(txn *t, repeat_rule rule);
// As missing_rows_read(), for the changes so far. All their lanes must be closed, or still empty.
MUST_USE tarn_error *txn_read_missing(const txn *t, const schema *wanted, batch_handler handler,
                                      void *context);

// Takes what the reader returned, and returns what to report: the first refused rows with their
// places, the reader's own error, or NULL. Call it once, before txn_commit().
MUST_USE tarn_error *txn_end_read(txn *t, tarn_error *read_error);
// A TARN_TRANSIENT failure may have committed all the same: before the run is tried again under its
// id, table_has_run() tells.
MUST_USE tarn_error *txn_commit(txn *t);
const txn_result *txn_outcome(const txn *t); // After a failure, only `rows_read` and `version`.
void txn_free(txn *t);                       // Discards what is not committed. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(txn, txn_free)

// Finding datasets, pinning a version of one, and telling what it is.
#pragma once

#include "ops/context.h"

// The ids, as owned strings and sorted, of the stored and declared datasets that the caller may
// see.
MUST_USE tarn_error *ops_list_datasets(ops_context *ops, GPtrArray **out);
// Fails unless it is one of those.
MUST_USE tarn_error *ops_find_dataset(ops_context *ops, const char *id);

// Which version to pin. Zeroed, or NULL, for the current one.
typedef struct {
    const int64_t *number;
    // With `number`: its rows in the order that an earlier read had, so that paging can go on.
    const int64_t *row_order_id;
} version_choice;

// A dataset at one version, which later commits do not change. It must not outlive its context.
typedef struct {
    const char *id;
    const version_info *version; // Its number is NO_VERSION if there is none yet.
    const schema *schema;        // Its version's, or else as declared. NULL if neither is known.
    int64_t row_order_id;
    int64_t size_bytes, file_count; // Of the plain table.
    tail_info tail;
    struct table *table; // For operations alone.
} pinned_dataset;

MUST_USE tarn_error *ops_open_dataset(ops_context *ops, const char *id,
                                      const version_choice *choice, pinned_dataset **out);
// Replaces `*d` by the version before it, or by NULL after the oldest that is kept.
MUST_USE tarn_error *ops_step_back(ops_context *ops, pinned_dataset **d);
void pinned_dataset_free(pinned_dataset *d); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pinned_dataset, pinned_dataset_free)

// Its entry in a list of datasets: id, version, rows, and when it last changed and was last read.
MUST_USE tarn_error *ops_summarise_dataset(ops_context *ops, const pinned_dataset *d, json **out);
// The same by id. A dataset that cannot be opened has an `error` in its entry, and sets `*fault`.
MUST_USE tarn_error *ops_list_entry(ops_context *ops, const char *id, json **out,
                                    tarn_error **fault);
// Its shape and size. Only a local caller is told its writers and its location.
json *ops_describe_dataset(ops_context *ops, const pinned_dataset *d);
// Who made its version, and from which of the inputs that the caller may see.
json *ops_describe_version(const ops_context *ops, const pinned_dataset *d);

// The current version, and the one before it that is kept. TARN_INVALID if there are not two.
MUST_USE tarn_error *ops_open_last_two(ops_context *ops, const char *id, pinned_dataset **from,
                                       pinned_dataset **to);

// The dataset as the lake has it, and as the context's branch does.
MUST_USE tarn_error *ops_open_lake_and_branch(ops_context *ops, const char *id,
                                              pinned_dataset **from, pinned_dataset **to);

// One row that differs, as JSON text. `before` is NULL if it was added, `after` if it was removed.
typedef tarn_error *(*ops_difference_handler)(void *context, const char *before, const char *after);
MUST_USE tarn_error *ops_diff(const pinned_dataset *from, const pinned_dataset *to,
                              ops_difference_handler handler, void *context);
// Appends the object that `tarn diff --json` and the HTTP API give for such a row.
void difference_write_json(GString *out, const char *before, const char *after);

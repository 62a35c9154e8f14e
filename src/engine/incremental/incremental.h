// Works out, from a model's plain query and the changes of its inputs, which of its rows to compute
// again, and computes them.
//
// First it finds the "slice": the values that the rows which may have changed have, or had, in some
// columns of the model's key. Then it runs the query for just the slice. Since those columns are of
// the key, any two rows with one key are both in the slice or both outside it.
//
// After any failure here, the query is still to be run whole: only that says whether the model
// fails. TARN_INVALID names a construct that stands in the way, as in "it has LIMIT or OFFSET".
#pragma once

#include "engine/sql/sql.h"

typedef struct {
    const schema *schema; // As the query sees it, with its key.
    bool has_changed;     // incremental_plan() clears it if the query does not read the input.
    // Set by incremental_plan(). Without it, the keys of the changed rows are all that is needed of
    // `removed`, and an updated row need not be in it.
    bool needs_old_rows;
    // For incremental_find_slice(), if it has changed: its rows that have come and gone.
    version_files *added, *removed;
    bool removed_may_remain; // A key of `removed` may have a row that is not in `added`.
} incremental_input;

// All is borrowed, and must outlive the work.
typedef struct {
    incremental_input *inputs;
    size_t input_count;
    size_t (*find_input)(void *context, const sql_name *name); // For each name in the query.
    void *context;
    const schema *output;
} incremental_request;

typedef struct incremental incremental;

// `q` is the model's query over the new versions of its inputs. It must not have run, and must
// outlive the result. The calls below come in their order.
MUST_USE tarn_error *incremental_open(sql_query *q, const incremental_request *request,
                                      incremental **out);
void incremental_free(incremental *work); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(incremental, incremental_free)

// The names of the key's columns by which the slice is cut, then NULL. Borrowed.
const char *const *incremental_slice_columns(const incremental *work);

// Runs nothing, and may be called again for other inputs that have changed.
MUST_USE tarn_error *incremental_plan(incremental *work);
// `stored` has the model's rows before the changes. `*key_count` is about how many keys the slice
// has.
MUST_USE tarn_error *incremental_find_slice(incremental *work, const version_files *stored,
                                            int64_t *key_count);
// Fails if two of the slice's rows have one key.
MUST_USE tarn_error *incremental_compute(incremental *work);
// Gives the sink a delete for each key of the slice that has no row, and then the rows. With
// `deletes_all` every key gets one, so that a row which the sink sets aside leaves no old one.
MUST_USE tarn_error *incremental_load(incremental *work, bool deletes_all, batch_sink *sink);

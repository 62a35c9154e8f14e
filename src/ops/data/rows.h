// Rows on their way out, a batch at a time: those of a dataset, of a step's input or of a query.
#pragma once

#include "ops/data/datasets.h"
#include "project/ingest/code.h"

// It must not outlive its context, but needs nothing else that it was opened from.
typedef struct row_reader row_reader;

// Which rows to read, in their stored order.
typedef struct {
    const char *const *columns; // Only these, and then NULL. NULL for all.
    int64_t offset;
    int64_t limit; // Negative for none.
} row_range;

MUST_USE tarn_error *ops_read_rows(const pinned_dataset *d, const row_range *range,
                                   row_reader **out);
// An input of the step whose handler is being called.
MUST_USE tarn_error *ops_read_input(const code_input *input, const row_range *range,
                                    row_reader **out);
// The same for a step's program, which has another process. `input` is its entry in the `inputs` of
// the program's context.
MUST_USE tarn_error *ops_read_program_input(ops_context *ops, const json *input,
                                            const row_range *range, row_reader **out);

// Binds a query in this process. With `at_us`, each dataset is read as it was at that instant. For
// callers with fewer grants than admin, see ops/data/isolated_query.h.
MUST_USE tarn_error *ops_query(ops_context *ops, const char *sql, const int64_t *at_us,
                               row_reader **out);

const schema *row_reader_schema(const row_reader *r); // A query's may repeat a name.
// `*out` is NULL at the end, and never an empty batch. A failure lasts, lest it pass for the end.
MUST_USE tarn_error *row_reader_next(row_reader *r, batch **out);
void row_reader_free(row_reader *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(row_reader, row_reader_free)

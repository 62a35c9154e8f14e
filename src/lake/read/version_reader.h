// Reads a version's rows as batches, with its tail laid over its base.
//
// A stored version always gives its rows in the same order: those of the base that the tail leaves
// alone, as they lie, and then the tail's, by key.
#pragma once

#include "lake/keys/key_buckets.h"
#include "lake/table/table.h"

typedef struct version_reader version_reader;

// `wanted` is as for a parquet_scan. A negative `limit` is none.
// The reader needs the table's lake, but not the table.
MUST_USE tarn_error *table_open_reader(const table *t, const schema *wanted, int64_t offset,
                                       int64_t limit, version_reader **out);
// `*out` is NULL at the end, and never an empty batch.
MUST_USE tarn_error *version_reader_next(version_reader *r, batch **out);
void version_reader_free(version_reader *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(version_reader, version_reader_free)

// Hands over those rows.
MUST_USE tarn_error *table_read(const table *t, const schema *wanted, int64_t offset, int64_t limit,
                                batch_handler handler, void *context);
// Hands over the whole rows that have these keys, each an ENTRY_UPSERT. The base is read only for a
// key that the tail does not settle.
MUST_USE tarn_error *table_read_keys(const table *t, const key_buckets *keys, batch_handler handler,
                                     void *context);

// Reads a Parquet file that Tarn wrote, without DuckDB.
//
// Reading is half of a merge's work. Tarn's files use so little of the format that they decode
// straight into batches, in less than half the time.
#pragma once

#include "engine/duckdb/parquet_file.h"
#include "engine/parquet/format/footer.h"

typedef struct own_file own_file;

// NULL if DuckDB must read it: another engine wrote it, a wanted column is a file_ref or was stored
// in another type, or it has a fault, which DuckDB then reports. Either way this waits until there
// is memory for the file's rows. The schemas are as in a parquet_scan.
own_file *own_file_open(const job *j, const parquet_file *file, const schema *stored,
                        const schema *wanted);
// Before the first batch, passes over up to `*rows` rows, and subtracts those.
MUST_USE tarn_error *own_file_skip(own_file *f, int64_t *rows);
// `*out` is NULL at the end. A damaged page is TARN_FAILED.
MUST_USE tarn_error *own_file_next(own_file *f, batch **out);
void own_file_free(own_file *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(own_file, own_file_free)

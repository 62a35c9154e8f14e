// Parquet files to and from batches.
#pragma once

#include "engine/duckdb/engine.h"
#include "engine/duckdb/parquet_file.h"
#include "model/batch/bounds.h"

// Writes one file, holding one compressed row group at most. Columns' names must differ.
typedef struct parquet_writer parquet_writer;

MUST_USE tarn_error *parquet_writer_open(engine *e, const schema *s, const char *path,
                                         parquet_writer **out);
// Takes the batch, also when it fails. Every row is written, whatever its change.
MUST_USE tarn_error *parquet_writer_put(parquet_writer *w, batch *b);
// Completes the file. It is not yet durable.
MUST_USE tarn_error *parquet_writer_close(parquet_writer *w);
// Once it is closed, for each column. Only integers, dates, timestamps, and the strings of the key
// and the partitioning have any.
const bounds *parquet_writer_bounds(const parquet_writer *w);
void parquet_writer_free(parquet_writer *w); // Abandons a file that is not closed. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(parquet_writer, parquet_writer_free)

GArray *parquet_files_new(void); // Of parquet_file, which owns their members.

typedef struct {
    const schema *schema; // The dataset's.
    const parquet_file *files;
    size_t file_count;
    // Of the batches: some of the dataset's columns, matched by name. NULL for `schema`.
    const schema *wanted;
    const size_t *order_by; // Columns of `schema`. Without them, the files' own order. Sorts spill.
    size_t order_count;
    int64_t offset;
    bool through_duckdb; // Even Tarn's own files, to see them as queries do.
} parquet_scan;

// Streams the rows of a scan. It may be freed before its end.
typedef struct parquet_reader parquet_reader;

MUST_USE tarn_error *parquet_reader_open(engine *e, const parquet_scan *scan, parquet_reader **out);
// A file that Tarn did not write, in the types nearest to its own: see sql_result_schema(). Its
// columns' names may be empty or repeat. Faults of the file are TARN_REFUSED.
MUST_USE tarn_error *parquet_reader_open_external(engine *e, const char *path,
                                                  parquet_reader **out);
const schema *parquet_reader_schema(const parquet_reader *r);
// `*out` is NULL at the end, and never an empty batch.
MUST_USE tarn_error *parquet_reader_next(parquet_reader *r, batch **out);
void parquet_reader_free(parquet_reader *r); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(parquet_reader, parquet_reader_free)

// Nested data, for log checkpoints. `columns` maps names to DuckDB's types, and `rows` is an array
// of objects.
MUST_USE tarn_error *parquet_write_json(engine *e, const json *columns, const json *rows,
                                        const char *path);
// Each row of the file as an object.
MUST_USE tarn_error *parquet_read_json(engine *e, const char *path, json **rows);

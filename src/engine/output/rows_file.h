// Writes rows as a file for others to read, in the job's scratch folder.
#pragma once

#include "base/job/job.h"
#include "model/batch/batch.h"

typedef enum {
    OUTPUT_CSV,
    OUTPUT_JSONL,
    OUTPUT_PARQUET,
    OUTPUT_XLSX,
    OUTPUT_NONE,
} output_format;
#define OUTPUT_FORMAT_NAMES "csv", "jsonl", "parquet", "xlsx"

typedef struct {
    output_format format;
    bool is_gzipped;
    bool for_spreadsheet; // As in encode_csv().
} output_form;

// What a file's name promises. Its format is OUTPUT_NONE if the name does not say.
output_form output_form_of_name(const char *name);
// TARN_INVALID, without a subject, if the name promises bytes of another kind. Text may have any
// name where its format `is_given`.
MUST_USE tarn_error *output_form_check(output_form form, const char *name, bool is_given);

typedef struct rows_file rows_file;

// The columns' names must differ.
MUST_USE tarn_error *rows_file_open(job *j, const schema *s, output_form form, rows_file **out);
// A batch_handler. The batch may name its columns otherwise.
MUST_USE tarn_error *rows_file_put(void *self, batch *b);
// `*path` is borrowed, and the file lasts until it is freed.
MUST_USE tarn_error *rows_file_finish(rows_file *f, const char **path);
int64_t rows_file_count(const rows_file *f);
void rows_file_free(rows_file *f); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rows_file, rows_file_free)

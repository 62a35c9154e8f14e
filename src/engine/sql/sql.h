// Users' SQL: one query, in a locked DuckDB instance that sees the given tables and nothing else.
// It may use the variables and macros that are attached to the engine.
//
// SQL that does not bind is TARN_INVALID, and its message begins "line N of the SQL: " where the
// place is known. A failure while it runs is TARN_FAILED. Not thread-safe.
#pragma once

#include "engine/duckdb/version_files.h"
#include "engine/parquet/parquet.h"
#include "engine/parse/sql_name.h"
#include "model/batch/sink.h"

// What a name stands for: data files, or rows in memory.
typedef struct {
    schema *schema;
    version_files *files; // NULL for none.
    json *rows;           // If not NULL, an array of objects in place of the files.
} sql_table;

// Fills the zeroed `out`, whose members then belong to the caller, also after a failure.
typedef tarn_error *(*sql_resolver)(void *context, const sql_name *name, sql_table *out);

typedef struct sql_query sql_query;

// Checks and binds the query, and runs nothing. `resolve` is called only during this call, once for
// each name. `e` must outlive the query.
MUST_USE tarn_error *sql_open(engine *e, const char *text, sql_resolver resolve, void *context,
                              sql_query **out);
void sql_free(sql_query *q); // Stops it, if it is running. Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_query, sql_free)

// For a query whose parameters have no values yet: see sql_globals_set_parameters(). Appends to
// `parameter_types` a sql_type for each that has no type, and NULL for each other. `*columns` is as
// sql_result_schema().
MUST_USE tarn_error *sql_describe(engine *e, const char *text, sql_resolver resolve, void *context,
                                  GPtrArray *parameter_types, schema **columns);

// Runs a query that gives a few rows of one BIGINT, never null, and appends them. It is planned
// once, whereas DuckDB plans an open query over files again when it runs. Its faults name no line.
MUST_USE tarn_error *sql_list_numbers(engine *e, const char *text, sql_resolver resolve,
                                      void *context, GArray *numbers);

job *sql_job(const sql_query *q); // The one that it was opened with.
// Whether it or a subquery has ORDER BY. That of a window or an aggregate does not count.
bool sql_orders_rows(const sql_query *q);

// The result's columns, all nullable, under the query's own names, which may repeat. Borrowed.
//
//   BOOLEAN                                    boolean
//   integers of up to 64 bits, but UBIGINT     int64
//   UBIGINT, HUGEINT, UHUGEINT                 decimal(38,0); 39 digits are a failure
//   FLOAT, DOUBLE                              float64
//   DECIMAL(p,s)                               decimal(p,s)
//   DATE                                       date
//   TIMESTAMPTZ                                timestamp
//   TIMESTAMP, in any unit                     timestamp, zoneless; nanoseconds are cut
//   BLOB                                       binary
//   a struct of just a file_ref's five fields  file_ref
//   JSON, lists, arrays, structs, maps, unions json, with every digit of every number
//   all others                                 string: the value's text
//
// Each column's `sql_type` is as sql_type_of_column() gives it.
const schema *sql_result_schema(const sql_query *q);
// A join may yield `id` twice, and a reader of JSON would keep only one. The second becomes `id_1`.
schema *schema_with_distinct_names(const schema *result);

// Whether a result can fill a dataset of that schema. A chain of TARN_INVALID names each column
// that is unknown, repeated, required but missing, or of a type that needs a cast.
MUST_USE tarn_error *sql_check_columns(const schema *result, const schema *target);

// A query runs once, in one of these three ways.

// `*out` is NULL at the end, and never an empty batch.
MUST_USE tarn_error *sql_next(sql_query *q, batch **out);
// Checks the columns, then fills the sink. Refused rows are placed as "<origin_name>: row 7".
MUST_USE tarn_error *sql_load(sql_query *q, const char *origin_name, batch_sink *sink);
// The same, but `sources` is as for builder_add_batch(), and `edit` may first change each batch of
// the result, from any thread.
typedef tarn_error *(*sql_batch_edit)(const void *context, batch *b);
MUST_USE tarn_error *sql_load_edited(sql_query *q, const char *origin_name, batch_sink *sink,
                                     const int *sources, sql_batch_edit edit, const void *context);

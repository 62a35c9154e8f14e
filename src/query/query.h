// Turns the names in users' SQL into datasets, each pinned at one version.
//
// Both ways to open a query only bind it; engine/sql/sql.h has its result's schema and runs it.
#pragma once

#include "engine/sql/sql.h"
#include "lake/records/cut_pins.h"

// The datasets that a query may name: those stored, and those declared. All is borrowed, and needed
// only while the query opens.
typedef struct {
    lake *lake;
    const char *project_id;
    const char *const *declared_ids; // Ends with NULL. May be NULL.

    void *context; // Of the callbacks, each of which may be NULL.
    // For a dataset that is not stored, which is an empty table. Borrowed. NULL if its
    // columns are not known yet, which is a fault of a query that names it.
    const schema *(*declared_schema)(void *context, const char *dataset_id);
    // When a run last read the dataset's source, or 0. For `_tarn.datasets`.
    tarn_error *(*read_at)(void *context, const char *dataset_id, int64_t *instant_us);
    // A dataset that is not visible answers like one that does not exist.
    bool (*is_visible)(void *context, const char *dataset_id);

    cut_pins *cuts;   // NULL to pin the last ones for this query alone.
    GHashTable *pins; // Likewise for the versions: see query_pins_new().
    bool has_instant; // Each dataset is read as it was at `instant_us`.
    int64_t instant_us;

    // If `id` is set, these files stand for that dataset: see staged_check.
    struct {
        const char *id;
        const schema *schema;
        const version_files *files; // NULL for none.
    } staged;
} query_scope;

// Queries whose scopes share it read each dataset at the version that the first of them read. The
// lake must outlive it.
GHashTable *query_pins_new(void);

// The datasets of a scope, for those that resolve some names themselves. It borrows the scope.
typedef struct dataset_catalog dataset_catalog;
MUST_USE tarn_error *dataset_catalog_open(const query_scope *scope, dataset_catalog **out);
void dataset_catalog_free(dataset_catalog *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dataset_catalog, dataset_catalog_free)
// Of those that may exist: sorted, and then NULL.
const char *const *dataset_catalog_ids(const dataset_catalog *c);
// Pins one, and gives its columns as SQL sees them. `*columns` stays NULL for one that is damaged
// or has none yet.
MUST_USE tarn_error *dataset_catalog_look(dataset_catalog *c, const char *id, const table **t,
                                          schema **columns);
MUST_USE tarn_error *dataset_catalog_resolve(void *catalog, const sql_name *name, sql_table *out);

// A query that names datasets as `erp.invoices`, `"erp.invoices"` or, in the project acme,
// `acme.erp.invoices`, without regard to case. It may also name `_tarn.datasets`.
MUST_USE tarn_error *query_open(const query_scope *scope, const char *text, sql_query **out);
// Runs such a query as sql_list_numbers() does.
MUST_USE tarn_error *query_list_numbers(const query_scope *scope, const char *text,
                                        GArray *numbers);

// One of a step's tables. All is borrowed, and needed only while the query opens.
typedef struct {
    const char *name; // What the SQL calls it.
    const char *dataset_id;
    const table *table;         // Pinned. NULL to bind without rows.
    const schema *schema;       // Used where `table` is NULL or stores nothing. NULL if not known.
    const version_files *files; // Rows in the columns of `schema`, without a `table`. May be NULL.
    bool ignores_sql_types;     // It is seen in its stored types, whatever the lake's setting.
} query_input;

// An input's columns as `tarn check` binds them: also those that are declared but not yet stored,
// which read as null. `*out` must be NULL.
MUST_USE tarn_error *query_input_columns(const query_input *input, schema **out);

// A query that sees its inputs and nothing else.
MUST_USE tarn_error *query_open_step(lake *l, const char *project_id, const char *text,
                                     const query_input *inputs, size_t input_count,
                                     sql_query **out);

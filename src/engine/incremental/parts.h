// A model's query as a tree of parts: inputs, SELECTs and unions.
//
// A column of a part is "traced" if each row takes its value from single rows of the inputs, by
// row-wise expressions: no aggregate or window lies on the way. The values that changed rows have
// in traced columns can be found from the inputs' changes (changed_values.h), and the query can be
// run for just those values (narrow.h).
#pragma once

#include "engine/incremental/incremental.h"
#include "engine/incremental/parse_tree.h"

enum {
    NOWHERE = -1 // In place of an index.
};

// Over the "slots" of a SELECT: the columns of all that its FROM names, in one row.
typedef struct {
    const json *tree; // It names slot 3 as `s3`.
    bool *uses;       // By slot.
    int slot;         // If it is just that one, else NOWHERE.
    // Why it is not traced, such as "an aggregate". NULL if it is.
    const char *obstacle;
} expression;

typedef struct {
    const char *name;
    const char *type;     // As DuckDB spells it.
    const char *obstacle; // As in an expression.
} part_column;

typedef struct query_part query_part;

typedef struct {
    const expression *left, *right;
    bool matches_null;
} equality;

// A table in FROM, or a join of two sources.
typedef struct source {
    json *tree;
    size_t first_slot, end_slot;
    const query_part *part; // NULL for a join, which has the rest.
    struct source *left, *right;
    bool is_inner;      // Else a left row may come without a match.
    GArray *equalities; // That hold for every match. Only those of traced expressions.
} source;

typedef struct {
    const source *table;
    const char *name;
    const part_column *column; // Of the table's part.
} slot;

typedef enum {
    PART_INPUT,
    PART_SELECT,
    PART_UNION,
    PART_OPAQUE, // Anything else. It does no harm while its inputs stay as they are.
} part_kind;

struct query_part {
    part_kind kind;
    json *tree;       // A query, or for an input and a table function what stands in FROM.
    const char *text; // Of a query for its rows.
    part_column *columns;
    size_t column_count;
    bool *reads; // By input.
    // The inputs whose changes it cannot follow, and why.
    bool *obscures;
    const char *obstacle;

    size_t input; // Of PART_INPUT.

    // Of PART_SELECT.
    source *from;
    GArray *slots;
    GPtrArray *items; // An expression for each column.
    // For each of its windows, an array of the traced expressions that it is partitioned by. If all
    // have some in common, just one array of those.
    GPtrArray *partitions;

    // Of PART_UNION.
    const query_part *branches[2];
    int *branch_columns[2]; // For each column. NOWHERE if the branch lacks it.
};

// What the work on one query shares. It owns all parts.
typedef struct {
    sql_query *query;
    const incremental_request *request;
    tree_codec codec;
    arena *memory;
    GPtrArray *trees, *arrays, *lists; // Of json, GArray and GPtrArray.
    GHashTable *described;             // A query's text to a GArray of its part_column.
    int set_count;
} analysis;

void analysis_init(analysis *a, sql_query *q, const incremental_request *request);
void analysis_clear(analysis *a);
// These live as long as the analysis.
json *analysis_keep(analysis *a, json *tree);
GArray *analysis_new_array(analysis *a, size_t item_size);
GPtrArray *analysis_new_list(analysis *a);
bool *analysis_new_flags(analysis *a, size_t count);

// Reads the query itself. TARN_INVALID names a construct that stands in the way of all of it.
MUST_USE tarn_error *parts_read(analysis *a, const query_part **out);
// Reads a query, or what stands in FROM.
MUST_USE tarn_error *part_read(analysis *a, json *tree, const query_part **out);
// Sets the flag of each input that `tree` names.
void inputs_find(const analysis *a, const json *tree, bool *flags);
// The columns of a query, as DuckDB binds them.
MUST_USE tarn_error *columns_describe(analysis *a, const char *query, const GArray **out);

bool type_is_integer(const char *type);
// Whether two of its values are equal only if they are the same. 0.0 and -0.0 are not.
bool type_is_exact(const char *type);

static inline const slot *part_slot(const query_part *p, size_t index) {
    return &g_array_index(p->slots, slot, index);
}

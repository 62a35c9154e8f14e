// A dataset's shape: its columns, key, ordering, partitioning and checks.
//
// Counted by reference, and not changed once it is shared.
#pragma once

#include "base/json.h"
#include "model/schema/sql_type.h"

#define SYNCED_AT_COLUMN "_synced_at" // When a mirror last wrote the row.
#define DELETED_COLUMN "_deleted"     // A mirror's mark: a required boolean, false in every upsert.
// A mirror's nullable json. Declared as the last column, it is stored only once a row has a value
// there.
#define RAW_COLUMN "_raw"

typedef enum {
    MODE_SNAPSHOT,
    MODE_APPEND,
    MODE_MERGE
} write_mode;
extern const char *const write_mode_names[]; // By mode, then NULL.

typedef enum {
    TIE_FAIL,
    TIE_KEEP,
    TIE_REPLACE
} tie_rule;
extern const char *const tie_rule_names[]; // By rule, then NULL.

typedef struct {
    char *name;
    column_type type;
    bool nullable;
    sql_type *sql_type; // Set only in a query's result, and in a model's output that keeps it.
} column;

typedef struct {
    char *name;
    char *sql;
    bool is_query; // Else a condition on each row.
    bool only_warns;
} dataset_check;

typedef struct {
    column *columns;
    size_t column_count;
    size_t *key; // Indexes of columns, as is `partition`.
    size_t key_count;
    size_t *partition;
    size_t partition_count;
    int sequence; // The index of the `sequence_by` column, or -1.
    tie_rule on_tie;
    bool microseconds;
    bool has_own_synced_at;    // Its SYNCED_AT_COLUMN is Tarn's, and so no part of a row's hash.
    char *description;         // May be NULL. Freed with the schema.
    json *column_descriptions; // Texts by column name, in any case. May be NULL. Freed likewise.
    dataset_check *checks;
    size_t check_count;
} schema;

schema *schema_new(void);
schema *schema_copy(const schema *s); // One that may be changed.
schema *schema_ref(const schema *s);
void schema_unref(schema *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(schema, schema_unref)

// These copy what they are given, and check nothing.
void schema_add_column(schema *s, const char *name, column_type type, bool nullable);
void schema_copy_column(schema *s, const column *c, bool nullable); // With its `sql_type`.
void schema_set_sql_type(schema *s, size_t column_index, const sql_type *t);
void schema_add_key(schema *s, size_t column_index);
void schema_add_partition(schema *s, size_t column_index);
void schema_add_check(schema *s, const dataset_check *check);
// Replaces the descriptions of `s` and of its columns with those of `from`.
void schema_take_descriptions(schema *s, const schema *from);

int schema_find(const schema *s, const char *name); // By its exact name, or -1.
const char *schema_column_description(const schema *s, size_t column_index); // May be NULL.
bool schema_in_key(const schema *s, size_t column_index);
bool schema_in_partition(const schema *s, size_t column_index);
// The given columns alone, in that order, with no key, SQL types or anything else.
schema *schema_project(const schema *s, const size_t *column_indexes, size_t count);
// The key's columns alone, as its key.
schema *schema_of_key(const schema *s);

// All but its last column, which must be in no key or partition.
schema *schema_without_last(const schema *s);

bool schema_has_sql_types(const schema *s);
schema *schema_without_sql_types(const schema *s);
// The first column of `b` that `a` has with another `sql_type`, or NULL.
const column *schema_find_other_sql_type(const schema *a, const schema *b);

schema *schema_without_checks(const schema *s);

// Checks the rules for any dataset: valid and distinct names, the limit on columns, and usable key,
// sequence and partition columns. Faults are a chain of TARN_INVALID.
MUST_USE tarn_error *schema_validate(const schema *s);

// The schema to store when `declared` is written over `stored`: the stored columns in their order,
// then the new ones. Each gets the wider of its two SQL types. A change that a stored dataset
// cannot take is a chain of TARN_INVALID.
MUST_USE tarn_error *schema_evolve(const schema *stored, const schema *declared, schema **out);
// Compares names, types, SQL types, nullability and order.
bool schema_same_columns(const schema *a, const schema *b);

// The stored form, with the keys of a definition; `columns` is a list of {name, type}.
json *schema_to_json(const schema *s);
MUST_USE tarn_error *schema_from_json(const json *j, schema **out);

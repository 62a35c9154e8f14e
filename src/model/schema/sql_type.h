// The SQL type that a model's query gave a column, where its stored type does not say it: a list in
// a `json` column, an INTEGER in an `int64` one.
//
// It is a tree and not a text, so that nothing in the lake is ever run as SQL. Counted by
// reference, and not changed once it is shared. NULL stands for the SQL type of the stored type.
#pragma once

#include "base/json.h"
#include "model/value/value.h"

enum {
    SQL_TYPE_DEPTH = 32 // The most lists, structs and maps that lie in one another.
};

typedef enum {
    SQL_BOOLEAN,
    SQL_TINYINT,
    SQL_SMALLINT,
    SQL_INTEGER,
    SQL_BIGINT,
    SQL_HUGEINT,
    SQL_UTINYINT,
    SQL_USMALLINT,
    SQL_UINTEGER,
    SQL_UBIGINT,
    SQL_UHUGEINT,
    SQL_BIGNUM,
    SQL_FLOAT,
    SQL_DOUBLE,
    SQL_DECIMAL,
    SQL_DATE,
    SQL_TIMESTAMP_S,
    SQL_TIMESTAMP_MS,
    SQL_TIMESTAMP_NS,
    SQL_TIMESTAMP,
    SQL_TIMESTAMPTZ,
    SQL_TIME,
    SQL_TIME_NS,
    SQL_TIMETZ,
    SQL_INTERVAL,
    SQL_UUID,
    SQL_BIT,
    SQL_ENUM,
    SQL_VARCHAR,
    SQL_BLOB,
    SQL_JSON,
    // These have members.
    SQL_LIST,
    SQL_ARRAY,
    SQL_STRUCT,
    SQL_MAP, // Its members are the key and the value.
} sql_kind;

typedef struct {
    sql_kind kind;
    int size;           // An array's length, or a decimal's precision.
    int scale;          // Of a decimal.
    GPtrArray *members; // Of sql_type.
    GPtrArray *names;   // A struct's, one for each member, or an enum's values.
    // Only in a query's result: names a part that no stored value could be read back as, such as
    // "a UNION". Such a type is incomplete, and is never stored.
    const char *obstacle;
} sql_type;

sql_type *sql_type_new(sql_kind kind);     // With no members and no names.
sql_type *sql_type_ref(const sql_type *t); // NULL for NULL.
void sql_type_unref(sql_type *t);          // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_type, sql_type_unref)

static inline const sql_type *sql_type_member(const sql_type *t, size_t index) {
    return t->members->pdata[index];
}

static inline bool sql_type_is_nested(const sql_type *t) {
    return t && t->kind >= SQL_LIST;
}

type_kind sql_kind_stored_as(sql_kind kind);
// Whether SQL sees the stored type as this very type, which then needs no recording.
bool sql_kind_is_implied(sql_kind kind);

// Whether `t` or any type inside it passes the test.
bool sql_type_has(const sql_type *t, bool (*test)(const sql_type *));

bool sql_type_equal(const sql_type *a, const sql_type *b); // Accepts NULL.
// Whether every value that was stored from `narrow` reads unchanged as `wide`, with null for the
// fields that a struct has gained. Either may be NULL.
bool sql_type_holds(const sql_type *wide, const sql_type *narrow);
// Sets `*out` to the one that holds the other, and returns false if neither does.
bool sql_type_pick_wider(const sql_type *a, const sql_type *b, const sql_type **out);

// As SQL spells it, with every name in quotes.
void sql_type_write(GString *sql, const sql_type *t);
// The same for a column, whose `t` may be NULL.
char *sql_type_to_text(const sql_type *t, column_type stored);

json *sql_type_to_json(const sql_type *t);
// NULL unless `j` is a well-formed type of which a column of type `stored` can be made.
sql_type *sql_type_from_json(const json *j, column_type stored);

// Resolves the names in a SELECT's expressions to its slots, as DuckDB does, and writes them back.
#pragma once

#include "engine/incremental/parts.h"

// What a name without a table may stand for: first a slot, then an alias of the select list.
typedef struct {
    analysis *analysis;
    const query_part *select; // With all its slots.
    const GArray *visible;    // Of int: the slots that `*` gives, in its order.
} name_scope;

// Whatever cannot be resolved for certain gives an expression that is not traced.
const expression *expression_read(const name_scope *scope, const json *tree);
const expression *expression_of_slot(const name_scope *scope, int slot_index);
// NOWHERE unless just one of the slots in `among` has that name.
int slot_find(const query_part *select, const GArray *among, const char *name);

// Whether rows that agree in all of `others` agree in `e`.
bool expression_follows_from(const query_part *select, const expression *e,
                             const GPtrArray *others);
int expression_find(const GPtrArray *all, const expression *e); // Or NOWHERE.

// Both give null where the expression would fail, since they may meet rows that WHERE leaves out.
// For rows that have columns named after the slots.
MUST_USE tarn_error *expression_write(analysis *a, const expression *e, GString *sql);
// For the rows of the SELECT's own FROM.
MUST_USE tarn_error *expression_write_in(analysis *a, const query_part *select, const expression *e,
                                         GString *sql);

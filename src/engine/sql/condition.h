// Users' conditions on single rows, such as `amount >= 0`, evaluated on batches.
//
// They see nothing but the batch, and the engine's variables and macros. Thread-safe.
#pragma once

#include "engine/duckdb/engine.h"
#include "model/batch/batch.h"

typedef struct conditions conditions;

// Binds each of the schema's checks that is not a query. A fault is TARN_INVALID and names the
// check. `*out` is NULL if there are none.
MUST_USE tarn_error *conditions_open(engine *e, const schema *s, conditions **out);
// Tests them all at once. If this is false, conditions_test() tells which fail, if any. Accepts
// NULL.
bool conditions_surely_hold(conditions *c, const batch *b);
// Sets `violated[row]` for each upsert that makes the schema's check `check_index` false. Null is
// not false.
MUST_USE tarn_error *conditions_test(conditions *c, size_t check_index, const batch *b,
                                     bool *violated);
void conditions_free(conditions *c); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(conditions, conditions_free)

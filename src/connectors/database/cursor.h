// A cursor's low mark: every row that is inserted or updated from now on lies at or above it, or
// has a null cursor.
//
// A position is {"mark": VALUE, "held": [{"mark": VALUE, "open": [TRANSACTION...]}]}. A held mark
// takes over once its transactions have ended.
#pragma once

#include "connectors/database/statement.h"

typedef struct {
    const database *database;
    const database_select *select; // Of all the rows that count.
    source_column field;
    int64_t lookback_us;
} cursor;

// TARN_INVALID if the column cannot serve, or not with that lookback.
MUST_USE tarn_error *cursor_init(const database *d, const database_select *select,
                                 const source_column *field, const schema *into,
                                 int64_t lookback_us, cursor *out);
// The position that follows `before` (may be NULL). It holds for a read that begins after the call.
MUST_USE tarn_error *cursor_advance(const cursor *c, const json *before, json **out);
// The select's condition, narrowed to the rows that a read from `from` must see. With `until`, only
// those of them that a read from there will not see. `*out` may be NULL, for all rows.
MUST_USE tarn_error *cursor_condition(const cursor *c, const json *from, const json *until,
                                      char **out);
// Whether a read from `after` leaves out rows that one from `before` sees.
bool cursor_has_moved(const json *before, const json *after);

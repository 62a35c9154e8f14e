// A cursor's low mark: every row that is inserted or updated from now on lies at or above it, or
// has a null cursor.
//
// A position is {"mark": VALUE, "held": [{"mark": VALUE, "open": [TRANSACTION...]}]}. A held mark
// takes over once its transactions have ended. cursor_trust.h adds to it.
#pragma once

#include "connectors/database/sample.h"

typedef struct {
    const database *database;
    const database_select *select; // Of all the rows that count.
    source_column field;
    int64_t lookback_us;
    sampler *sampler;
} cursor;

// `select` fills `into`; `hidden` is as for sampler_new(). TARN_INVALID if the column cannot serve,
// or not with that lookback. `out` must start zeroed, and must not move.
MUST_USE tarn_error *cursor_init(const database *d, const database_select *select,
                                 const source_column *field, const schema *into,
                                 const char *const *hidden, int64_t lookback_us, cursor *out);
void cursor_clear(cursor *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cursor, cursor_clear)

// The position that follows `before` (may be NULL). It holds for a read that begins after the call.
// `*is_behind` says that no row lies at or above the old mark.
MUST_USE tarn_error *cursor_advance(const cursor *c, const json *before, json **out,
                                    bool *is_behind);
// The text of a position's mark, or NULL.
const char *cursor_mark(const json *position);
// The select's condition, narrowed to the rows that a read from `from` must see. With `until`, only
// those of them that a read from there will not see. `*out` may be NULL, for all rows.
MUST_USE tarn_error *cursor_condition(const cursor *c, const json *from, const json *until,
                                      char **out);
// The same for the rows in a range. TARN_INVALID if one of its ends does not fit the cursor.
MUST_USE tarn_error *cursor_range_condition(const cursor *c, cursor_range range, char **out);
// Whether a read from `after` leaves out rows that one from `before` sees.
bool cursor_has_moved(const json *before, const json *after);

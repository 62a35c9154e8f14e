// The part of a sync's cursor that a backfill reads again, as the user spelled it.
#pragma once

#include <stdbool.h>

// Borrowed. `from` is included and `to` is not. Either may be NULL, and both are in any other run.
typedef struct {
    const char *from, *to;
} cursor_range;

static inline bool cursor_range_is_given(cursor_range range) {
    return range.from || range.to;
}

// A step's input that reads only changes, as one table.
#pragma once

#include "lake/table/table.h"

#define CHANGE_COLUMN "_change" // "delete" for an old row, "insert" for a new one.

typedef struct {
    int64_t since;               // The version that the step last read, or NO_VERSION.
    bool has_old_rows;           // They come first, and the table has CHANGE_COLUMN.
    bool ignores_filled_columns; // As in changes_options.
} changed_input;

// As members of what a program is told of its input.
void changed_input_to_json(changed_input wanted, json *object);
changed_input changed_input_from_json(const json *object);

// The columns of `s`, none required, and CHANGE_COLUMN. TARN_INVALID if it has that already.
MUST_USE tarn_error *changed_input_columns(const schema *s, schema **out);

// `earlier` is version `since`, or NULL if there is none. TARN_REFUSED if old rows do not fit
// the columns of `t`.
MUST_USE tarn_error *changed_input_open(const table *earlier, const table *t, changed_input wanted,
                                        table **out);

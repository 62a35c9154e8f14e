// The columns of a dataset's history, which hold every state that its rows have had.
//
// Its key is the dataset's and VALID_FROM_COLUMN. Old states cannot follow every change of the
// dataset's key, so after one it is VALID_FROM_COLUMN and STATE_NUMBER_COLUMN.
#pragma once

#include "model/schema/schema.h"

#define VALID_FROM_COLUMN "_valid_from"
#define VALID_TO_COLUMN "_valid_to"
#define STATE_NUMBER_COLUMN "_state_number" // Tells apart the states that began together.

// What the history's columns, `stored` (NULL if it has none), become for a dataset of the columns
// `input`. The stored ones come first, in their order, and take the input's spelling and type.
//
// `is_inexact` may be NULL. It flags the stored columns whose values do not all survive their new
// type. Each of those gets a "former" column, with its old type; they follow the stored ones.
MUST_USE tarn_error *history_columns(const schema *stored, const schema *input,
                                     const bool *is_inexact, schema **out);

// For a former column, such as _was_1_amount, the name that it had. Else the name itself.
const char *history_original_name(const char *column_name);
int history_find_column(const schema *s, const char *name); // In any case. -1 if there is none.

// Rewrites a query so that it computes only the rows that have certain values in traced columns.
//
// The condition is handed down towards the inputs, through groups, windows, unions and the
// equalities of joins. A part that is narrowed gives all the rows that meet its condition, with
// the values that the whole query gives them. It may give other rows too, whose untraced columns
// are then of no worth, and whoever asked leaves those out.
#pragma once

#include "engine/incremental/value_set.h"

// `set_columns` has, for each column of the part, the column of `set` that it is to match, or
// NOWHERE. Appends a query for just those rows. It may run queries, to make further sets.
MUST_USE tarn_error *narrow_write(analysis *a, const query_part *p, const value_set *set,
                                  const int *set_columns, GString *sql);

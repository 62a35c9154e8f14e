// Writes the query that finds, from the inputs' changes, which rows of a part may have changed.
//
// It gives the values that those rows had or have in some traced columns, and may give more:
// filters are left out, and so are a join's conditions other than its equalities. It reads no old
// version of an input, since each row that has gone from one is among its changes.
#pragma once

#include "engine/incremental/parts.h"

// The views of an input's changes have these names, and then its index.
#define ADDED_ROWS "$added"
#define REMOVED_ROWS "$removed"

bool part_has_changed(const analysis *a, const query_part *p);

// Appends a query in brackets that gives each `wanted` column, the third as `c2`. The part must
// have changed. It sets the inputs' `needs_old_rows`. TARN_INVALID names what stands in the way.
MUST_USE tarn_error *changed_values_write(analysis *a, const query_part *p, const bool *wanted,
                                          GString *sql);

// Reads a SELECT's FROM: its tables, which give it its slots, and the equalities of its joins.
#pragma once

#include "engine/incremental/expression.h"

// Sets the part's `from` and `slots`, and gives each table an alias. TARN_INVALID names a construct
// that it cannot follow.
MUST_USE tarn_error *from_clause_read(analysis *a, query_part *select, name_scope *out);

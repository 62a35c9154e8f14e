// Writes a query's common table expressions out where they are used.
#pragma once

#include "base/json.h"

// In `*out` each subquery stands by itself, and each table's name is that of an input. TARN_INVALID
// names what prevents that.
MUST_USE tarn_error *common_tables_inline(const json *query, json **out);

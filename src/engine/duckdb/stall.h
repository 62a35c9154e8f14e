// Works around a deadlock of DuckDB's streamed results.
//
// A stream opens only once every pipeline but the last has ended. Over large inputs, though, the
// joins and groups in a later branch of a UNION ALL wait for the earlier branches, and those wait
// for the stream to be read.
#pragma once

#include "engine/duckdb/duck.h"

// Whether the plan of a query, which must bind, has such a union on the way to its result.
MUST_USE tarn_error *stall_is_possible(connection *c, const char *query, bool *out);
// Appended to a query, this has DuckDB collect the rows first, in their order, and spill if need
// be.
#define STALL_GUARD " LIMIT 100%"

// A query for a remote caller, answered by a child process that can be killed whatever it is doing.
#pragma once

#include "base/json.h"
#include "ops/context.h"

typedef struct {
    const char *sql;
    const json *variables; // NULL, or an object of texts, numbers and booleans, as for --var.
    bool as_csv;           // For a spreadsheet. Else a JSON object with `columns` and `items`.
    int64_t most_rows;
    bool may_truncate; // Else a result with more rows is refused.
    int64_t timeout_us;
} isolated_query;

// Appends the result to the empty `out`. The query sees only the datasets that the caller may.
MUST_USE tarn_error *ops_query_isolated(ops_context *ops, const isolated_query *query,
                                        GString *out);

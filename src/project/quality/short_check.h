// Writes the SQL of the short checks: `unique`, `not_null`, `in`, `min` and `max`, `references` and
// `within`. Only a `where` is taken as SQL; names and values are quoted.
//
// None of it sees the rows of a source's table that are marked as deleted.
#pragma once

#include "project/quality/checks.h"

// Gives the check its `query`, and what else the form implies. After a fault it has no query.
void short_check_read(project *p, check_def *check, const options *entry, tarn_error **faults);
// Makes it a check of each row by that condition: sets its `rows`, `test` and `query`.
void check_set_test(project *p, check_def *check, const char *condition);

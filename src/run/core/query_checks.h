// Runs checks as queries over a whole version, and words what they find.
//
// In all of these, the scope's `staged` is the version that is checked.
#pragma once

#include "project/quality/checks.h"
#include "query/query.h"

typedef struct {
    const check_def *check;
    int64_t count;     // Of the rows that fail it.
    bool has_more;     // It stopped counting there.
    json *rows;        // An array of the first of them.
    tarn_error *fault; // Why it could not run, or NULL.
} check_finding;

// Gives an array with a check_finding for each of `checks`, which are all of one dataset. It fails
// only if the job is stopped.
MUST_USE tarn_error *query_checks_run(const query_scope *scope, const GPtrArray *checks,
                                      GArray **out);
// Only binds them. A check that does not bind has a `fault`.
MUST_USE tarn_error *query_checks_bind(const query_scope *scope, const GPtrArray *checks,
                                       GArray **out);

// "found 12 rows, beginning with:", and a line for each row that is shown.
char *check_finding_describe(const check_finding *f);
// Warns of the findings that only warn, and returns a chain of TARN_REFUSED for the others, or the
// fault of a check that could not run. `of_dataset` is named in the messages unless it is NULL.
MUST_USE tarn_error *check_findings_report(job *j, const GArray *findings, const char *of_dataset);

// Appends a row as messages show it: on a line of its own, and cut if it is long.
void shown_row_append(GString *text, const json *row);
// Any message or line of a log, without the rows that a finding shows.
char *shown_rows_remove(const char *text);

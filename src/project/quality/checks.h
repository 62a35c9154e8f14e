// Datasets' checks: the SQL of each, and what it reads.
#pragma once

#include "project/builder.h"

// A check as it is run on a whole version. The dataset's schema has it as it is stored.
typedef struct {
    const dataset_def *dataset;
    const char *name;
    bool only_warns;
    bool is_condition; // A write tests each row as it is staged, and runs no query.
    bool is_short;

    const char *query; // Gives the rows that fail it. A condition has one too.
    // Where each row is judged alone: the query's FROM and WHERE clauses without the test, and the
    // test, which is false for a row that fails. Else NULL.
    const char *rows, *test;
    GPtrArray *tested_columns; // The names of those that a short check lists.
    const char *users_sql;     // Its `sql`, or its `where` as a query. May be NULL.
    bool is_unparsed;          // That has a fault, which is reported when the check is bound.
    bool uses_time;            // Apart from `users_sql`.

    GPtrArray *reads;     // The other datasets that it names.
    bool reads_undefined; // It also names a table that no definition writes.
    // The steps that write some of `reads` and can only run after its dataset is written, in their
    // order. With any it is a "late" check, which cannot stop its dataset's commit.
    GPtrArray *later_steps;
} check_def;

// Once the steps are built: adds each dataset's checks to its schema, and fills its `checks`,
// `compared` and `compared_by`.
void checks_read(project *p);

// The dataset of that id, or a source's table in whatever case, if it is defined. Else NULL.
const dataset_def *checks_find_dataset(const project *p, const char *dataset_id);

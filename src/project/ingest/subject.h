// A subject's definition: a kind of person, and the columns that tell whose a row is.
#pragma once

#include "project/project.h"

typedef struct {
    const dataset_def *dataset;
    // A row is a person's if any of them has their value. Ends with NULL, and is empty for a
    // dataset that is declared to hold nobody's data.
    const char *const *columns;
} subject_entry;

typedef struct {
    definition def;
    const subject_entry *entries;
    size_t entry_count;
} subject_def;

const subject_entry *subject_find(const subject_def *subject, const char *dataset_id); // Or NULL.

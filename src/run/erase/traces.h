// The places outside any table where a person may have left something.
#pragma once

#include "run/core/load.h"
#include "run/erase/person.h"

// Counts the inboxes' files that name them. With `unreached` it also removes those that a crash has
// cut short, and tells of the others, which no run has taken.
MUST_USE tarn_error *traces_search_inboxes(lake *l, const person *who, json *unreached,
                                           int64_t *count);

// Joins their blobs with those that an unfinished erasure of them has noted, and notes all. `name`
// is the same for each erasure of one person.
MUST_USE tarn_error *traces_note_blobs(lake *l, const char *name, person *who);
// Removes those that no stored version names, and then the note.
MUST_USE tarn_error *traces_remove_blobs(const runner *r, const char *name, const person *who,
                                         json *unreached, int64_t *count);

// Adds the names of the branches to an array.
MUST_USE tarn_error *traces_list_branches(const project *p, json *names);
// Removes what only repeats the lake, all of it: branches, Trino's copies, the cache of a bucket,
// and the scratch files of processes that have died.
MUST_USE tarn_error *traces_remove_copies(const project *p, lake *l);

// Finds a version's rows by their keys. Each set of `keys` has entries of the kind ENTRY_UPSERT.
#pragma once

#include "lake/keys/row_set.h"
#include "lake/table/content.h"
#include "lake/tail/replay.h"
#include "lake/tail/slice.h"

// The rows of `files` that have one of the keys. It reads only key columns.
MUST_USE tarn_error *by_key_find(const file_layout *layout, const GPtrArray *files,
                                 const key_buckets *keys, row_set **out);

// Adds to `r` all that decides the rows which `c` has for the keys; with NULL, for the keys in its
// tail. The base is read only for a key that the tail does not settle.
MUST_USE tarn_error *by_key_gather(const file_layout *layout, const content *c,
                                   const key_buckets *keys, replay *r);

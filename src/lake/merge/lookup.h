// Finds the stored rows and tombstones of changed keys.
#pragma once

#include "lake/keys/key_buckets.h"
#include "lake/merge/mirror.h"
#include "lake/merge/retired_values.h"
#include "lake/table/data_file.h"

typedef struct {
    const key_buckets *changes; // Whose keys to find. NULL for every key.
    bool only_seen;             // Only the keys of its ENTRY_SEEN entries.
    bool needs_content;         // Whether to hash whole rows. Else only the keys are read.
    // With `needs_content`: hash only where an upsert may have the stored row's sequence. Other
    // entries may have CONTENT_NOT_READ, and no handle.
    bool defers_content;
    entry_kind kind; // Of the entries to add.
    // May be NULL. With it, the content is that of mirror_neutral_columns(), and a row that is
    // marked as deleted has the sequence MARKED_SEQUENCE.
    const mirror_options *mirror;
    // May be NULL. With it, each row's retired values are saved, and the entry's `place` is their
    // handle.
    retired_values *retired_values;
} lookup;

enum {
    MARKED_SEQUENCE = 1,
    CONTENT_NOT_READ = 0,
};

// Adds an entry to `found`, which must be `detailed`, for each row of `files` that has a wanted
// key, and perhaps for others. Reads only files whose key range holds such a key, and whole rows
// only from files that do hold one whose content is needed.
MUST_USE tarn_error *lookup_keys(const lookup *wanted, const file_layout *layout,
                                 const GPtrArray *files, key_buckets *found);
// The size of the files that a lookup of these keys may read.
MUST_USE tarn_error *lookup_measure(const key_buckets *keys, const file_layout *layout,
                                    const GPtrArray *files, int64_t *size_bytes);

// What an entry has from the whole of its stored row.
typedef struct {
    uint128 hash;
    int64_t handle; // For its retired values, or 0.
} stored_content;

// Fills in `out` for each row whose flag is set. `mirror` and `retired` are as in a lookup.
MUST_USE tarn_error *lookup_content(const mirror_options *mirror, retired_values *retired,
                                    const batch *b, const bool *flags, stored_content *out);

// The checkpoint that a source commits with a table's rows. This is the only code that knows its
// stored JSON, but for the member that lake/records/cut_pins.h names.
#pragma once

#include "base/json.h"

// All is borrowed.
typedef struct {
    const char *shape; // The table's when it was made: see mirrored_table.
    // Columns whose stored values are hashed, and those that were made null. Each ends with NULL.
    const char *const *hashed, *const *emptied;
    const char *key_mark; // A short digest of the secret key. NULL if no column is hashed.
    const json *position; // From which the connector follows changes. May be NULL.
    bool is_unfinished;   // A long first read has saved rows that are not shown yet.
    const json *chunk;    // Where that goes on. NULL once only catching up is left.
    bool is_followed;     // A follower made it, and then the next is as FOLLOWED_SINCE.
    int64_t followed_since;
} mirror_checkpoint;

// The result borrows from `stored`, which may be NULL, and from `memory`. Its lists are not NULL.
mirror_checkpoint mirror_checkpoint_parse(const json *stored, arena *memory);
json *mirror_checkpoint_to_json(const mirror_checkpoint *c);

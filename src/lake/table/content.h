// What a version holds: its files of rows (its "base") and of tombstones, the digest of those rows,
// and the tail that lies over them.
#pragma once

#include "lake/table/tail.h"
#include "model/batch/row_hash.h"

typedef struct {
    GPtrArray *files, *tombstones; // Lists of data_file.
    uint128 digest;
    bool digest_omits_synced_at; // It differs from the schema's rule only until content_rehash().
    stored_tail tail;
} content;

content content_empty(void);
content content_copy(const content *c);
bool content_is_empty(const content *c);
void content_clear(content *c);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(content, content_clear)

// Local copies of all its files, for a query.
MUST_USE tarn_error *content_fetch(const content *c, const file_layout *layout,
                                   version_files **out);
// Reads all its base, and gives their digest by the rule of the stored one, and their number.
MUST_USE tarn_error *content_measure(const content *c, const file_layout *layout, uint128 *digest,
                                     int64_t *rows);
// Brings the digest to the hash rule of the layout's schema. `*has_read` says that this took a read
// of all rows, as it does if they have a SYNCED_AT_COLUMN that the two rules treat differently.
MUST_USE tarn_error *content_rehash(content *c, const file_layout *layout, bool *has_read);
// A hasher that follows the rule of the stored digest.
row_hasher *content_hasher(const content *c, const schema *s);

// The next state of a dataset, while a commit is being planned.
#pragma once

#include "lake/table/segment.h"

// It starts as a copy of the base's, and the commit's plan edits it.
typedef struct {
    const table *base;
    json *state; // The commit fills in the entry, content, definition, version and runs.
    schema *schema;
    content content;
    GPtrArray *hidden_files; // Keeps the pending rows' local files on disk until they are uploaded.
    commit_files *commit_files;
    const char *version_mode; // NULL if it is no new version.
    const json *inputs;       // Of the version.
    bool is_in_tail;          // The version's changes went to the tail.
    bool was_rehashed;        // Its digest was worked out again, which is worth a commit by itself.
} draft;

draft draft_of(const table *base);
void draft_clear(draft *d);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(draft, draft_clear)

// Makes the draft's schema and rows those of `rows`, or with NULL, none.
void draft_take_content(draft *d, const table *rows);
// Moves the draft's schema and rows to the state's pending rows, and restores the base's.
MUST_USE tarn_error *draft_hide_content(draft *d);

// Gives the draft another schema. If it had none, this chooses the columns that get bounds.
void draft_set_schema(draft *d, const schema *s);
file_layout draft_layout(const draft *d);

// Whether it has the base's version, and has put changes from its tail into the plain table.
bool draft_is_flush(const draft *d);

// Its version becomes the table_last_reshape(). `recipe` is NULL for a restore.
void draft_note_reshape(draft *d, const char *recipe);

// Brings the digest to the hash rule of the draft's schema, before rows are added to it.
MUST_USE tarn_error *draft_rehash(draft *d);

// Fills in the rest of the state for a commit by `by`, and adds its files to those to upload.
MUST_USE tarn_error *draft_complete(draft *d, const producer *by, int64_t state_id, int64_t now_us);

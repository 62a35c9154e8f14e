// A dataset kept in the plainest way, in memory, to say what the lake should hold.
//
// It shares no code with the lake: it follows the documented rules, one change at a time.
#pragma once

#include "model/batch/batch.h"

enum {
    MODEL_WRITERS = 2
};

typedef struct {
    int key_columns; // 0, 1 or 2.
    bool sequenced, partitioned;
    tie_rule on_tie;
    int keys;    // Each key is below this.
    bool tailed; // Merges go to a tail.
} model_shape;

// The columns are `shelf` and `bin` (from the key), `at`, `amount`, `zone` (from the amount), and
// the added ones, `added1` and so on.
typedef struct {
    int key, sequence, amount;
    int added; // The one added column that is not null, or 0.
} model_row;

typedef struct {
    model_row row;
    bool deletes, is_bad;
} model_change;

typedef struct {
    write_mode mode;
    const model_change *changes;
    size_t count;
    int added_columns; // As declared.
    bool quarantine;
    int writer;
    int position; // The checkpoint to set, or 0. All up to it also count as files read.
    size_t lanes; // 0 is one.
    bool skips_tail;
} model_write;

typedef struct {
    int64_t number; // -1 before the first.
    const char *mode;
    GArray *rows;      // Of model_row.
    int *tombstones;   // For each key a sequence, or 0.
    bool is_ordered;   // The rows' order is promised.
    int added_columns; // -1 while nothing is stored.
    int positions[MODEL_WRITERS];
    int64_t changes_in_tail; // How many this version put there.
    int64_t unflushed_rows;  // How many more it has than the plain table had while it was current.
} model_version;

typedef struct {
    model_shape shape;
    GPtrArray *versions; // Those that are kept, oldest first. Never empty.
    int64_t entry;       // The newest in the log.
    GPtrArray *tail;     // The version that the plain table shows, and all later ones. Or empty.
} model;

typedef struct {
    bool is_refused, new_version;
    int64_t inserted, updated, deleted, rejected;
} model_outcome;

model *model_new(model_shape shape);
model *model_copy(const model *m);
void model_free(model *m);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(model, model_free)

model_version *model_current(const model *m);
model_outcome model_apply(model *m, const model_write *w);
void model_restore(model *m, const model_version *old);
// What other engines read.
const model_version *model_plain(const model *m);
int64_t model_tail_changes(const model *m);
// Brings the plain table to that version, unless it is there already. The caller sets `entry`.
void model_flush(model *m, int64_t number);
// `entry` is the log's newest afterwards, which depends on how the rows lay in files.
void model_maintain(model *m, bool expires_versions, int64_t entry);

char *model_shelf(int key);
int64_t model_bin(const model_shape *shape, int key);
const char *model_zone(int amount); // May be NULL.
char *model_row_to_text(const model_shape *shape, const model_version *v, model_row row);
// A line "before -> after" for each row that differs, with "-" for none, in no order.
GPtrArray *model_diff(const model_shape *shape, const model_version *from, const model_version *to);

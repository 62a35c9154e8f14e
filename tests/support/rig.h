// Does to a real lake what a model is told, and compares the two.
#pragma once

#include "lake/history/history.h"
#include "lake/upkeep/upkeep.h"
#include "support/model.h"
#include "support/unit.h"

#define RIG_DATASET "stock"

// TARN_TEST_EFFORT, by which seeded tests multiply their work. 1 unless set.
int rig_effort(void);
// The lake in the folder `name` of the sandbox.
lake *rig_open_lake(const sandbox *s, job *j, const char *name, int64_t file_rows);

// An empty lake and its model, on a job with one thread.
typedef struct {
    job *job;
    lake *lake;
    model *model;
} rig;

rig rig_open(const sandbox *s, model_shape shape);
void rig_clear(rig *r);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rig, rig_clear)
// Moves the second writer's checkpoint until the log's newest entry is this one.
void rig_advance_log(lake *l, model *m, int64_t entry);

// One whose plain table has the keys 1 to 6, and whose tail has so many commits of one change. The
// first writer's checkpoint is at 1.
rig rig_open_tailed(const sandbox *s, int commits);

// A write of the model_changes that follow, by the first writer.
#define WRITE_OF(write_mode, to_position, ...)                                                     \
    ((model_write){.mode = (write_mode),                                                           \
                   .changes = (model_change[]){__VA_ARGS__},                                       \
                   .count = sizeof((model_change[]){__VA_ARGS__}) / sizeof(model_change),          \
                   .quarantine = true,                                                             \
                   .position = (to_position)})
#define UPSERT(key, sequence)                                                                      \
    {                                                                                              \
        .row = {(key), (sequence), (key) + (sequence), 0 }                                         \
    }
#define DELETE(key, sequence)                                                                      \
    { .row = {(key), (sequence), 0, 0}, .deletes = true }
#define BAD_ROW(key)                                                                               \
    { .row = {(key), 1, 0, 0}, .is_bad = true }

// A run of a sync. Like a source with a cursor, it reads nothing if its checkpoint is at the
// write's position already.
typedef struct {
    schema *schema;
    char *run_id;
    txn *txn;
} rig_run;

// Begins and reads. `id` and `lock` may be NULL.
MUST_USE tarn_error *rig_read(lake *l, const model_shape *shape, const model_write *w,
                              const char *id, const commit_lock *lock, rig_run *out);
void rig_run_clear(rig_run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rig_run, rig_run_clear)
MUST_USE tarn_error *rig_write(lake *l, const model_shape *shape, const model_write *w);
// With no grace. Keeps every version, or only the current one.
MUST_USE tarn_error *rig_maintain(lake *l, bool expires_versions);
// Likewise. If it keeps every version, only the first flush is followed by a clean-up.
MUST_USE tarn_error *rig_flush(lake *l, bool expires_versions);
MUST_USE tarn_error *rig_clean_up(lake *l); // With no grace. Keeps only the current version.
int64_t rig_entry(lake *l);                 // The log's newest.

// Each does it to both, and compares what they report.
void rig_write_both(lake *l, model *m, const model_write *w);
void rig_maintain_both(lake *l, model *m, bool expires_versions);
void rig_restore_both(lake *l, model *m, const model_version *old);
// Tells the model how far upkeep has come: the log's length, and the version of the plain table.
void rig_follow_upkeep(lake *l, model *m);
// Drops the dataset, and empties the model.
void rig_drop_both(lake *l, model *m);

// For table_read(): adds each row to the GPtrArray `lines`, as JSON text.
MUST_USE tarn_error *rig_collect_rows(void *lines, batch *taken);
// The number, mode, rows and checkpoints of one version.
void rig_check_version(const table *t, const model_shape *shape, const model_version *v);
// That of the current one, the plain table's rows, the log's length, and with `thoroughly` also
// verify and the list of versions.
void rig_check(lake *l, const model *m, bool thoroughly);
// For when upkeep may have expired some: verify, and each version that is still listed.
void rig_check_versions_left(lake *l, const model *m);
void rig_check_diff(const table *from, const table *to, GPtrArray *expected);

// The plan of a source's run: the tables that its connector shows, compared with what the source
// remembers and with what its definition asks for. Shared by the files that run a source.
#pragma once

#include "lake/records/cut.h"
#include "project/ingest/source.h"
#include "run/core/load.h"
#include "run/source/mirror_checkpoint.h"
#include "run/source/source_record.h"

#define OWN_COLUMNS NAMES(DELETED_COLUMN, SYNCED_AT_COLUMN, RAW_COLUMN, ROW_KEY_COLUMN)

typedef struct {
    const source_column *source;
    column_entry *entry;
    const char *name; // In the dataset.
    bool is_excluded, is_hashed;
    bool is_held; // It is new, and is left out until its schema change is accepted.
    bool has_chosen_type;
    column_type type; // In which it is read.
} mirrored_column;

typedef struct {
    table_plan plan;
    table_entry *entry;
    const char *dataset_id;
    bool is_selected;

    // The rest is for one that is selected.
    const table_override *override; // May be NULL.
    mirrored_column *columns;       // One for each of the source's.
    tarn_error *fault;              // Why it cannot be read now, or NULL.
    table *stored;                  // Its dataset before the run.
    schema *input;                  // The plan's. NULL if a fault has kept it from being planned.
    schema *schema;                 // Its dataset's, as it is to be.
    const char **hashed, **retired; // Names of columns, then NULL.
    const char **emptied;           // Likewise, of stored columns that are now excluded.
    bool needs_rebuild;             // The stored rows do not fit that schema.
    // A digest of all that decides which rows and values a read gives. A checkpoint that was made
    // under another shape is not used.
    const char *shape;
    json *stored_checkpoint;      // As last committed, or NULL.
    mirror_checkpoint checkpoint; // The same, parsed.
    arena *checkpoint_memory;
    json *position;  // The plan's.
    int64_t version; // As last committed.
    // The position of a pass that had no change for it, so that a plain run has left its checkpoint
    // as it was. Else NULL.
    json *idle_at;
} mirrored_table;

// The commits of one follower in one process: see commit_of_series. Thread-safe.
typedef struct {
    const char *id;
    _Atomic int64_t commits;
} commit_series;

typedef struct {
    const runner *runner;
    const source_def *source;
    bool changes_nothing;  // A dry run or a listing.
    commit_series *series; // NULL unless it is a follower's.
    bool is_rebound;       // This run has bound it to another server.
    source_request request;
    const source_ops *ops;
    void *connector;
    GPtrArray *accounts;      // Its one oauth_connection, or NULL.
    const char *connected_at; // That connection's, where nothing else tells accounts apart.
    arena *memory;
    source_catalog catalog;
    source_record *record;
    cut *cut; // NULL where no table's position is wanted, as in a listing.
    source_session *session;
    GPtrArray *tables; // Of mirrored_table, as in the catalog.
    char *secret_key;  // NULL unless a column is hashed.
} survey;

// Connects, discovers and plans. Unless it `changes_nothing`, what has changed is then in the list
// of schema changes and in the source's record. `r` must outlive the survey.
MUST_USE tarn_error *survey_open(const runner *r, const source_def *source, bool changes_nothing,
                                 survey **out);
MUST_USE tarn_error *survey_open_followed(const runner *r, const source_def *source,
                                          commit_series *series, survey **out);
void survey_disconnect(survey *s); // The plans stay.
survey *survey_ref(survey *s);
void survey_unref(survey *s); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(survey, survey_unref)
// Opens the cut, finds where each table stands, and makes the `session`, which has not begun.
MUST_USE tarn_error *survey_prepare_session(survey *s);

// These find each table's, or each column's, entry in the record, and add and name those that are
// new. The entries of what the source no longer has are added to `gone`.
void names_match_tables(survey *s, GPtrArray *gone);
void names_match_columns(const survey *s, mirrored_table *t, GPtrArray *gone);

// These add to the list of schema changes, and bring the record's entries up to date. A change that
// must wait holds its column, or becomes the table's fault.
MUST_USE tarn_error *changes_of_tables(survey *s, const GPtrArray *gone);
MUST_USE tarn_error *changes_of_columns(survey *s, mirrored_table *t, const GPtrArray *gone);
bool changes_hold_table(const mirrored_table *t); // Whether one is its fault.

// TARN_INVALID for an override that does not fit the table. The first comes before its changes are
// judged, the second after.
MUST_USE tarn_error *layout_apply_overrides(mirrored_table *t);
MUST_USE tarn_error *layout_plan(survey *s, mirrored_table *t);
bool layout_needs_rebuild(const mirrored_table *t);
// Whether those columns of its input may be stored, and shown to the source, as they are.
bool layout_is_plain(const mirrored_table *t, const size_t *columns, size_t count);

// Sets the plan's position and method from its checkpoint and the cut.
MUST_USE tarn_error *mirroring_prepare(const survey *s, mirrored_table *t);
MUST_USE tarn_error *mirroring_reload(const survey *s, mirrored_table *t); // Opens it again first.
// Whether its dataset is no longer as this run has left it.
MUST_USE tarn_error *mirroring_is_overtaken(const survey *s, const mirrored_table *t, bool *out);
void mirroring_take_checkpoint(mirrored_table *t, json *stored);
bool mirroring_knows_checkpoint(const mirrored_table *t, const json *stored);
bool mirroring_checkpoint_holds(const survey *s, const mirrored_table *t);
void mirroring_find_position(const survey *s, mirrored_table *t);
void mirroring_set_position(mirrored_table *t, const json *position); // Copies it. Accepts NULL.
// A copy with the members of a log_pass's position. Both may be NULL.
json *position_moved(const json *position, const json *pass_position);
// An instant, which is INT64_MAX for never.
MUST_USE tarn_error *mirroring_find_next_sweep(const survey *s, const mirrored_table *t,
                                               int64_t *out);
// A short digest of the secret key, to notice that it has changed. NULL if no column is hashed.
char *mirroring_key_mark(const survey *s, const mirrored_table *t);
// A copy for another thread, which borrows the layout, and needs mirroring_reload().
mirrored_table mirrored_table_without_stored(const mirrored_table *t);
void mirrored_table_forget_stored(mirrored_table *t);

MUST_USE tarn_error *mirroring_run(const survey *s, mirrored_table *t, run_record *record);
// Fills a sink for the new schema with the stored rows, converted.
MUST_USE tarn_error *rebuild_copy_rows(const survey *s, const mirrored_table *t, batch_sink *sink);

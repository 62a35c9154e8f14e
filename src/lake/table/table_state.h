// A table's members, private to lake/. docs/internals/storage.md describes the state file.
#pragma once

#include "delta/log.h"
#include "lake/table/content.h"
#include "lake/table/table.h"

enum {
    STATE_FORMAT = 2
};
#define STATE_FOLDER "_delta_log/_tarn/"

// Each of Tarn's entries has a `txn` action of this `appId`, whose version is its state's id.
#define STATE_APP_ID "tarn-state"
// That of format 1. Later formats give it the version GUARD_STATE_ID, whose state file holds only
// the format, so that release 0.1.0 refuses the dataset and does not take it for its last own
// state.
#define FORMAT_1_APP_ID "tarn"
#define GUARD_STATE_ID INT64_MAX

// The `hash` of a state: which columns the hashes in its digest cover.
#define HASH_OF_ALL "all_columns"
#define HASH_WITHOUT_SYNCED_AT "without_synced_at"

struct table {
    lake *lake;
    char *id;
    // Its log entry, or -1. Later than its state's entry if another engine has written since.
    int64_t entry;
    int64_t horizon; // The oldest entry whose files are kept.
    json *kept; // The versions before that which are kept too, as in the newest state. Or NULL.
    int64_t state_id;
    json *state; // NULL if nothing is stored.
    schema *schema;
    content content;
    version_info version;
    delta_table *foreign; // The replayed log, if its newest entry is not the state's.
    // The content's files are those of `foreign`, which differ from the state's. Nothing has shown
    // yet that they hold the same rows: see foreign_check_rows().
    bool has_foreign_files;
    // Only table_open_for_repair() sets these.
    bool has_damaged_log; // It cannot be replayed.
    bool is_past_damage;  // The entries after its state may be Tarn's own.
};

table *table_new(lake *l, const char *dataset_id); // One that is not stored.
// The same version with only these files as its rows, and with `columns` unless that is NULL.
table *table_with_files(const table *t, const schema *columns, const GPtrArray *files);
delta_log table_log(lake *l, const char *dataset_id);
file_layout table_layout(const table *t);

// A new state's id. It rises with the entry, since some engines' log checkpoints keep the highest
// version of an `appId` and not the newest. Its low bits are random, so racing writers' differ.
int64_t state_id_new(int64_t entry);
char *state_file_name(int64_t state_id); // Relative to the dataset's folder.
// The id of the state that one of Tarn's entries names, or -1.
int64_t entry_state_id(const json *entry);
char *digest_to_text(uint128 digest);

// The dataset exactly as that state left it.
MUST_USE tarn_error *table_open_state(lake *l, const char *dataset_id, int64_t state_id,
                                      table **out);
// The same for an older state of `later`, which knows better what is still kept.
MUST_USE tarn_error *table_open_earlier(const table *later, int64_t state_id, table **out);
// The state whose tail the last flush took, if nothing but flushes and commits to the tail have
// changed the rows since. Else, and once that state is gone, `*out` is NULL.
MUST_USE tarn_error *table_open_flushed(const table *t, table **out);

// Fails if something has removed a file of the version. Those that `whole` has too are not looked
// for; it may be NULL.
MUST_USE tarn_error *table_check_files(const table *t, const table *whole);

// An immutable JSON file of the dataset's, which must be there.
MUST_USE tarn_error *table_read_json(const table *t, const char *name, json **out);

// Its key in the state's `runs`.
char *producer_run_key(const producer *p);
char *producer_run_record(const producer *p, int64_t now_us);     // The value there.
const json *table_writer(const table *t, const producer *writer); // Its record, or NULL.

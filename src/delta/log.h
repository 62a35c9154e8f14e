// The Delta protocol's log: entries, their replay, and log checkpoints.
//
// It knows nothing of Tarn's versions or state. An action is the JSON that the protocol defines,
// and an entry is an array of them: [{"txn": {...}}, {"add": {...}}].
#pragma once

#include "base/json.h"
#include "engine/duckdb/engine.h"
#include "store/store.h"

enum {
    LOG_CHECKPOINT_INTERVAL = 100
};

// All is borrowed.
typedef struct {
    job *job;
    store *store;
    engine *engine;
    const char *folder; // The table's key, with no "/" at its end.
} delta_log;

// The newest entry and its number; NULL and -1 if there is no table. Takes a few requests however
// long the log is, and is right while another process cleans it.
MUST_USE tarn_error *delta_read_head(const delta_log *log, int64_t *number, json **entry);
// The newest entry's number by a listing alone, for a log whose head cannot be read. -1 if none.
MUST_USE tarn_error *delta_list_head(const delta_log *log, int64_t *number);
// `*entry` is NULL if there is no such entry.
MUST_USE tarn_error *delta_read_entry(const delta_log *log, int64_t number, json **entry);
// Puts the entry unless the number is taken. After a put of unknown outcome it puts the same bytes
// again, a few times, until an entry is there; `*won` says whether that is this one. If it fails,
// the entry may still have landed.
MUST_USE tarn_error *delta_write_entry(const delta_log *log, int64_t number, const json *entry,
                                       bool *won);
MUST_USE tarn_error *delta_remove_entry(const delta_log *log, int64_t number);
// Removes the table's folder. Where that takes many steps, the first marks the table: from then on
// it has no head, and the caller must put no first entry, until a drop has come to its end.
MUST_USE tarn_error *delta_drop(const delta_log *log);
MUST_USE tarn_error *delta_is_dropping(const delta_log *log, bool *out);

// A table is copied under the mark of a drop, so that no part of it is read or written. The mark
// names the original's folder.
//
// `*original` is NULL unless there is such a mark. `*is_marked` is also true for that of a drop.
MUST_USE tarn_error *delta_read_copy_mark(const delta_log *log, bool *is_marked, char **original);
// `*claimed` is false, and no mark stays, if the folder holds a table or the mark of something
// else.
MUST_USE tarn_error *delta_claim_for_copy(const delta_log *log, const char *original,
                                          bool *claimed);
// Makes a marked folder equal to the original's, whose log must not grow, and then lifts the mark.
// It goes on from an attempt that was cut short.
MUST_USE tarn_error *delta_copy(const delta_log *original, const delta_log *copy);

// The body of the entry's `txn` action for `app_id`, or NULL.
const json *delta_entry_txn(const json *entry, const char *app_id);

// A table as of one entry. Each member holds the bodies of actions.
typedef struct {
    json *protocol, *metadata;
    json *transactions; // An object, by `appId`.
    json *adds;         // An array, oldest first.
    json *removes;      // An array of those that have not expired.
} delta_table;

// From the newest log checkpoint at or before `number`, another engine's too.
MUST_USE tarn_error *delta_replay(const delta_log *log, int64_t number, delta_table **out);
void delta_table_free(delta_table *t); // Accepts NULL.
G_DEFINE_AUTOPTR_CLEANUP_FUNC(delta_table, delta_table_free)
// Each fails, naming the feature, if the table uses one that Tarn does not implement. A feature
// that the protocol only lists is no obstacle, where Tarn can tell that it is not in use.
MUST_USE tarn_error *delta_check_readable(const delta_table *t);
MUST_USE tarn_error *delta_check_writable(const delta_table *t);

// Writes the log checkpoint for entry `number`, and names it in `_last_checkpoint` unless that
// names a later one.
MUST_USE tarn_error *delta_write_log_checkpoint(const delta_log *log, int64_t number);
// The same from an entry that states the whole table, so that no reader needs those before it.
MUST_USE tarn_error *delta_restart_log(const delta_log *log, int64_t number, const json *entry);
// The keys that the log no longer needs if `oldest_kept` is the oldest entry to stay readable:
// entries and log checkpoints below the newest log checkpoint at or before it. Remove them in this
// order, oldest first: delta_read_head() relies on that. An array of store_object.
MUST_USE tarn_error *delta_list_expired(const delta_log *log, int64_t oldest_kept, GPtrArray **out);

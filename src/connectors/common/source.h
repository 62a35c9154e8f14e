// What a connector gives to serve a source, which mirrors every table that a credential can see.
//
// A run opens the connector once and calls, from one thread: discover, review for each selected
// table, begin, read for each table that is due, finish and confirm. `tarn tables` and
// `tarn check --connect` stop before begin, so nothing up to there may change the server.
// Names, schema changes, `_deleted`, hashing, sweeps and commits are not the connector's concern.
//
// A database's log is read in passes: see log_pass. A plain run makes one, in `begin`. A follower
// goes on with `next_pass`, `read` for each table that changed, and `confirm`, about once a second,
// and never calls `finish`, but stores the memory once a minute. After any fault of these but
// `read`, and when the tables may have changed, it closes the connector and starts again from
// `open`. It reads tables completely on other threads, each through a connector of its own that was
// only opened: see `start` in table_plan. The plans, and all that `discover` gave, are then shared,
// and must not change.
#pragma once

#include "base/job/job.h"
#include "base/options.h"
#include "model/batch/sink.h"

typedef struct {
    const char *name;
    const char *id;          // One that survives a rename, or NULL to go by the name.
    column_type type;        // What holds its values without loss.
    const char *source_type; // As the source calls it, for people. May be NULL.
    const void *detail;      // The connector's own.
} source_column;

typedef struct {
    const char *schema; // NULL in the default schema, or where there are none.
    const char *name;
    const char *id; // As a column's.
    // Changes when the table is made anew or rewritten, which voids its position. May be NULL.
    const char *edition;
    bool is_view;
    const source_column *columns;
    size_t column_count;
    const size_t *key; // Indexes of columns.
    size_t key_count;

    int64_t estimated_rows; // Negative if not known.
    bool is_slow;           // A first read is long whatever its size, as from an API.
    bool can_resume;        // It can be read in chunks: see `chunk_rows`.

    bool has_log;                 // A change log or events tell its changes.
    const char *cursor;           // A column that is its cursor unless the user names another.
    const char *suggested_cursor; // One that `tarn tables` only suggests.
    int64_t lookback_us;          // Unless the user sets it.
    const char *note;             // Why it is read as it is, or what that cannot see. May be NULL.
    const char *fetched_by;       // A column that `fetch` needs in place of the key. May be NULL.
    const char *unreadable;       // If not NULL, why it is left out with a warning.
    const void *detail;           // The connector's own.
} source_table;

const char **source_column_names(const source_table *table, arena *memory); // Ends with NULL.

typedef struct {
    // Tells this server's data from another's behind the same address. NULL if nothing does.
    const char *identity;
    // For a server with no lasting id: facts about it, of which it keeps at least one from each run
    // to the next, and of which another server shares none. The list ends with NULL, and may be
    // NULL.
    const char *const *traces;
    GPtrArray *tables; // Of source_table, in a stable order. Made by the caller.
} source_catalog;

// A table that the source showed in its last run.
typedef struct {
    const char *schema, *name, *id;
    bool is_mirrored;
    bool has_key; // Of its own. Known only if it is mirrored.
} known_table;

typedef struct {
    const char *source_id;
    const options *definition; // The source's own, for the keys that `source_ops` lists.
    // Whether the source selects a table of that name, where describing one costs requests. A table
    // that it does not may be listed without columns, as unreadable.
    bool (*selects)(const void *context, const char *name);
    const void *context;
    // With these, a connector that may not list some tables for now can report them as unreadable,
    // where leaving them out would mean that they were dropped.
    const known_table *known;
    size_t known_count;
    bool is_followed; // The caller is a follower, or checks the rights for one.
} source_request;

typedef enum {
    READ_COMPLETE,
    READ_CURSOR,
    READ_LOG,
} read_method;

// How one table is mirrored. It lasts until the connector is closed.
typedef struct {
    const source_table *table;
    const char *name; // Its dataset's, without the prefix.
    // Those that are selected: columns[i] fills column i of every sink for this table.
    const source_column *const *columns;
    size_t column_count;
    // The schema of those sinks: the columns under their datasets' names, in the types that the
    // user asked for, with the key if there is one. Then comes a last one, which the builder fills.
    const schema *schema;
    const char *const *hashed;   // Names in it, then NULL. No position may hold their values.
    bool has_own_key;            // The key is the table's, in the table's types.
    const source_column *cursor; // May be NULL, and need not be selected.
    int64_t lookback_us;
    const char *where; // The user's condition, in the source's language. May be NULL.

    read_method follows; // How changes are found after the first complete read.
    const char *note;    // For `tarn tables`. It starts as the table's own.

    // The rest is set before `begin`.
    bool is_due;        // False if this run leaves it out. It still needs its position.
    read_method method; // Of this run's first read of it.
    // Where its changes are followed from, or NULL. Kept up to date as reads are committed, so it
    // is borrowed only until the table's next read has ended.
    const json *position;
    bool has_succeeded; // In this run.

    // These are for a follower. The table has every change up to the end of the last pass, although
    // `position` may name an earlier one: only the members of its own still count.
    bool is_in_step;
    // Set for a read beside the stream of a table that follows the log: what `start_position` gave.
    // The read's `next_position` is a copy of it, to which it may add members.
    const json *start;
} table_plan;

typedef enum {
    SAW_PART,   // Changes, a chunk, or a table whose rows may be hidden. Nothing counts as gone.
    SAW_ALL,    // Every row that there is, so any other is deleted.
    SAW_LISTED, // All that the source lists. Any other is deleted unless `fetch` finds it.
} read_coverage;

// The log of a table may leave cells out. Its sink then has this nullable json column between the
// selected ones and the last. In an upsert, {"kept": [NAME...]} names the sink's columns that keep
// the value which the row had, and "moved": true says that this row is the one whose key the change
// just before it deleted.
#define PATCH_COLUMN "$patch"

// One read of a table, which is one commit.
typedef struct {
    const table_plan *plan;
    read_method method;
    // For a cursor or a log, where to go on. A complete read gets it too, if there is one.
    const json *position;
    // If not 0, a complete read stops after about so many rows, in an order that lets it go on.
    int64_t chunk_rows;
    const json *resume; // What the chunk before this one left in `next_chunk`, or NULL.

    // What a key that comes twice means. It starts as suits a log or a list in pages, where a row
    // may come again changed: REPEATS_REPLACE, or REPEATS_MUST_MATCH for a list whose key the user
    // chose. A connector sets REPEATS_FAIL if the read is one snapshot, and REPEATS_MUST_MATCH if
    // it may list a row again but only unchanged. Chunks under REPEATS_FAIL must not overlap.
    repeat_rule repeats;

    // The connector sets these, and the caller frees them, also after a failure.
    read_coverage coverage;
    // NULL keeps the old one. A complete read of a table that follows a cursor or a log takes it
    // before its first row. Only that of the first chunk counts; after the last chunk, the changes
    // since then are read in the same run.
    json *next_position;
    json *next_chunk; // NULL after the last.
} table_read_request;

#define ALARMING_RETENTION_BYTES (INT64_C(4) << 30) // Of log, which a run warns of.

typedef struct backlog backlog; // See backlog.h.

// The end of a pass over a database's log. A pass goes on from the one before, or from the lowest
// position, to where the log ended when the pass began, and stops only between transactions. A
// connector's first pass ends at or after every position that holds. All is the connector's.
typedef struct {
    // Has each table that is due and is read from the log, or for a follower each that is due and
    // follows it, with or without a position. Whatever casts doubt on a table's position is its
    // gap, so a table whose part is empty has not changed, and is not read. Only the caller clears
    // a part. NULL if no log was read, and then the rest is not set.
    backlog *changes;
    // The members that all tables' positions have in common. A table that has not changed gets its
    // new position by taking them over; a null removes the member.
    const json *position;

    // The rest is for a follower. `as_of_us` is an instant by clock_now_us(), up to which every
    // commit has been given, for the lag. It is 0 while none is known.
    int64_t as_of_us;
    // By g_get_monotonic_time(): no read that ended before it saw a change that is still to come.
    int64_t covers_us;
    int64_t retained_bytes; // Of log that the server keeps for this source. Negative if not known.
    // Discovery may find something else by now: a table, a column, a key. The pass is sound all the
    // same, as tables that were affected have gaps. A gap that outdated plans cause must set this.
    bool is_outdated;
} log_pass;

// All the tables of one run.
typedef struct source_session source_session;
struct source_session {
    const source_request *request;
    table_plan *const *plans; // Every selected table, due or not.
    size_t plan_count;
    bool full;    // The positions of the tables that are due were set aside. The memory was not.
    bool dry_run; // Nothing is stored and nothing confirmed: leave the server as it is.
    // An object that the connector may change, and that the lake keeps from run to run. It must
    // hold no secret. It is empty again if `full` has bound the source to another identity.
    json *memory;
    // Makes the memory durable now, for what must be on record before the server is changed.
    tarn_error *(*save_memory)(source_session *self);
    log_pass pass; // The last. The connector sets it.
};

// `self` is what the connector's `open` gave. All but `discover` and `read` may be NULL.
typedef struct {
    const char *const *keys; // Those of a source's definition that only this type takes.
    void (*check)(const options *definition, tarn_error **faults);
    bool takes_cursor, takes_where; // Whether a table's overrides may set them.
    bool sends_patches;             // Reads of its log need PATCH_COLUMN.

    // All that it hands back lives in `memory`, which outlives the connector.
    tarn_error *(*discover)(void *self, const source_request *request, arena *memory,
                            source_catalog *out);
    // Asked where the identity or the traces say that the server is another. Sets `*out` if it has
    // provably taken over from the one that the session's `memory` was kept for, as by a failover.
    // The source then stays bound as it is.
    tarn_error *(*has_taken_over)(void *self, const json *memory, bool *out);
    // May change `follows` and `note`, where the log cannot serve what the user has asked for.
    void (*review)(void *self, table_plan *plan);
    // Fails if the credential lacks a right that `begin` needs. For `tarn check --connect`.
    tarn_error *(*check_rights)(void *self);
    // May change a plan's `method` to READ_COMPLETE. The session lasts until the connector closes.
    tarn_error *(*begin)(void *self, source_session *session);
    // Fills a sink in merge mode, through builders. After a transient fault it is called again for
    // the same rows. TARN_CURSOR_GAP says why a cursor or log will not do (a gap, a truncation);
    // what was read is dropped, and the table is read completely at once.
    tarn_error *(*read)(void *self, table_read_request *request, batch_sink *sink);
    // Upserts those rows that exist. `keys` has just the columns of the plan's key, in its order,
    // or the one that the table is `fetched_by`.
    // It may be called many times with one sink, whose lanes it leaves to the caller: `lane` is
    // open, and stays so.
    tarn_error *(*fetch)(void *self, const table_plan *plan, const batch *keys,
                         const batch_sink *sink, batch_lane *lane);
    // After the last table, also if some failed. The memory is stored next.
    tarn_error *(*finish)(void *self, source_session *session);
    // Once it is stored: the server may now forget what the memory says that no table needs.
    // It may always forget what lies before both the end of the pass and the position of each table
    // that has one and is not `is_in_step`.
    tarn_error *(*confirm)(void *self, const source_session *session);

    // A connector that can be followed has these two, and `cdc` among its keys.
    // Makes the next pass, over the connection of the last one. It does not wait for changes. It
    // may end early if the log is slow to come. Its cost must not grow with the tables that are
    // idle.
    tarn_error *(*next_pass)(void *self, source_session *session);
    // A table's position at the end of the last pass, for a complete read that is about to begin.
    // That read may also see later changes, which are then applied again, in their order.
    json *(*start_position)(void *self, const table_plan *plan);
} source_ops;

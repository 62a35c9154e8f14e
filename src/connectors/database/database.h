// What the connectors to SQL databases share. Each supplies a dialect; `table` and `query`, the
// field options, cursors and paging by key exist once, here.
//
// A connector's `open` calls database_open(), and its other functions are those below:
//
//     static const source_ops source = {DATABASE_SOURCE_OPS};
//     const connector_ops x_connector = {
//         .type = "x", .check_config = check, .open = open_x, .source = &source, DATABASE_OPS};
#pragma once

#include "base/text.h"
#include "connectors/common/connector.h"
#include "connectors/common/cursor_rules.h"

// One SELECT. Its parts are SQL, already quoted.
typedef struct {
    const source_table *table;
    const char *origin; // What messages call the rows' source.
    // columns[i] fills column i of the sink, which may have another type, and further columns. A
    // NULL leaves its column out. At least one is not NULL.
    const source_column *const *columns;
    size_t column_count;
    const char *from;     // A table's name, or a query in brackets with an alias.
    const char *where;    // May be NULL.
    const char *order_by; // May be NULL. With it, all rows go into one lane.
    bool is_in_key_order; // That is what `order_by` says.
    int64_t limit;        // 0 for none.
    bool *hid_rows;       // Is set if row security may have hidden any. May be NULL.
} database_select;

typedef struct {
    const char *cause;  // Why rows below a cursor's mark may have changed, or NULL.
    bool may_add_rows;  // That cause may also have put rows there.
    bool has_restarted; // The server has, and so may have been restored or replaced.
} edition_change;

// `self` is what `connect` gave. No error may show a password.
typedef struct {
    tarn_error *(*connect)(const connector_context *context, const options *config, void **out);
    void (*close)(void *self);

    // Dates and timestamps may be zero, which sorts first. As cursors those count as nulls.
    bool has_zero_dates;
    char name_quote; // Doubled inside a name.
    // It has no type for times, so a cursor that is text, but is read as a time, is handed to the
    // two functions below as one.
    bool keeps_times_as_text;
    // Appends what a column is ordered and compared by. NULL if that is always its quoted name.
    void (*write_comparable)(GString *out, const source_column *field);
    // Appends a literal to compare that with. `v` was read from the column, and has its type.
    void (*write_literal)(GString *out, const source_column *field, value v);
    // Appends a discovered table's name for FROM. NULL if its schema and name, quoted, will do.
    void (*write_table)(GString *out, const source_table *table);

    // As in source_ops. Set `can_resume` where the key's literals compare as its values sort. The
    // suggested cursor is filled in afterwards.
    tarn_error *(*discover)(void *self, const source_request *request, arena *memory,
                            source_catalog *out);
    // The columns of `SELECT * FROM <from>`, for a sync. It fills `columns` and `column_count` of
    // `out`, whose name (NULL for a query) and schema are set, and may fill more.
    tarn_error *(*describe)(void *self, const char *from, arena *memory, source_table *out);
    // Opens lanes, fills them through builders, and closes them. It changes nothing on the server,
    // and sees all that was committed before the call. A connection that an earlier call lost is
    // made again.
    tarn_error *(*stream)(void *self, const database_select *select, batch_sink *sink);

    // Sets `*out` to why the column's values have no order that a cursor could follow, if so. May
    // be NULL, as may the next.
    tarn_error *(*find_cursor_flaw)(void *self, const database_select *select,
                                    const source_column *field, const char **out);
    // A value that changes when the table, or one that a query reads, may have been altered or made
    // again. It may leave `*out` NULL.
    tarn_error *(*find_edition)(void *self, const database_select *select,
                                const source_column *field, json **out);
    // What happened between two editions, of which the first goes with the cursor's `mark`. NULL if
    // the dialect knows only that they differ.
    edition_change (*compare_editions)(const json *before, const json *now, const char *mark);

    tarn_error *(*clock)(void *self, int64_t *now_us);
    // Adds to the array `out` a text for each other transaction that is open now and might yet
    // commit rows; each keeps its text while it lasts. A cursor's mark passes a value only once
    // those that were open when it was seen have ended. NULL if the server cannot tell.
    tarn_error *(*open_transactions)(void *self, json *out);
} database_dialect;

// Appends " FROM ...", and the rest of the statement, to a dialect's own "SELECT a, b".
void database_write_clauses(GString *out, const database_select *select);

// Whether a user's query has an ORDER BY, at any depth.
bool database_query_is_ordered(const char *query);

MUST_USE tarn_error *database_open(const database_dialect *dialect,
                                   const connector_context *context, const options *config,
                                   void **out);
// What the dialect's `connect` gave, for a connector that has functions of its own.
void *database_connection(void *self);
void database_close(void *self);

void database_check_read(const options *sync, const options *read, const schema *into,
                         write_mode mode, tarn_error **faults);
MUST_USE tarn_error *database_read(void *self, const read_request *request, batch_sink *sink);

#define DATABASE_OPS                                                                               \
    .check_read = database_check_read, .implies_checkpoint = cursor_implies_checkpoint,            \
    .reads_range = cursor_implies_checkpoint, .read = database_read, .close = database_close

MUST_USE tarn_error *database_discover(void *self, const source_request *request, arena *memory,
                                       source_catalog *out);
// Completely or by cursor. For a table that follows a log it leaves `next_position` alone.
MUST_USE tarn_error *database_read_table(void *self, table_read_request *request, batch_sink *sink);
MUST_USE tarn_error *database_fetch(void *self, const table_plan *plan, const batch *keys,
                                    const batch_sink *sink, batch_lane *lane);

#define DATABASE_SOURCE_OPS                                                                        \
    .takes_cursor = true, .takes_where = true, .discover = database_discover,                      \
    .read = database_read_table, .fetch = database_fetch

#include "state/redact.h"

#include "state/database/access.h"

#define REDACTED "(erased)"

typedef struct {
    const char *table, *column;
    const char *name, *number; // With the text itself, they find its row again.
    const char *condition;
} place;

static const place places[] = {
    // A run's last line has only counts, which a short number would match.
    {"log_lines", "line", "run_id", "number", "not (level = 'info' and line like 'succeeded: %')"},
    {"runs", "warnings", "run_id", "place", "true"},
    {"runs", "error", "run_id", "place", "true"},
    {"events", "detail", "id", "number", "true"},
    {"outbox", "body", "alert", "number", "true"},
    {"followers", "trouble", "id", "0", "true"},
};

// Keeps the shape of a document, which whatever reads it relies on.
static json *redact_json(const mentions *sought, const json *j) {
    if (json_kind_of(j) == JSON_STRING && mentions_in(sought, json_text(j)))
        return json_new_string(REDACTED);
    if (json_count(j) == 0)
        return json_copy(j);
    bool is_array = json_kind_of(j) == JSON_ARRAY;
    json *copy = is_array ? json_new_array() : json_new_object();
    for (size_t i = 0; i < json_count(j); i++) {
        json *member = redact_json(sought, json_at(j, i));
        if (is_array)
            json_push(copy, member);
        else
            json_add(copy, json_key_at(j, i), member);
    }
    return copy;
}

typedef struct {
    const mentions *sought;
    const place *place;
    arena *memory;
    GArray *changes; // Four db_value for each: the new text, and how to find the old one.
} redaction;

// NULL if it stays.
static char *redact_text(const redaction *r, const char *text) {
    if (!text || !mentions_in(r->sought, text))
        return NULL;
    g_autoptr(json) j = NULL;
    if (r->place != places && (*text == '[' || *text == '{'))
        error_free(json_parse(text, strlen(text), &j));
    if (!j)
        return g_str_equal(text, REDACTED) ? NULL : g_strdup(REDACTED);
    g_autoptr(json) redacted = redact_json(r->sought, j);
    return json_equal(j, redacted) ? NULL : json_to_text(redacted);
}

static tarn_error *note_change(void *context, const db_value *cells) {
    redaction *r = context;
    g_autofree char *next = redact_text(r, cells[2].text);
    if (!next)
        return NULL;
    db_value change[] = {
        DB_TEXT(arena_strdup(r->memory, next)), DB_TEXT(arena_strdup(r->memory, cells[0].text)),
        DB_NUMBER(cells[1].number), DB_TEXT(arena_strdup(r->memory, cells[2].text))};
    g_array_append_vals(r->changes, change, 1);
    return NULL;
}

static tarn_error *make_changes(db *d, void *context) {
    const redaction *r = context;
    const place *at = r->place;
    g_autofree char *sql =
        g_strdup_printf("update %s set %s = $1 where %s = $2 and %s = $3 and %s = $4", at->table,
                        at->column, at->name, at->number, at->column);
    for (size_t i = 0; i < r->changes->len; i++)
        TRY(db_execute(d, &(db_statement){sql, &g_array_index(r->changes, db_value, 4 * i), 4}));
    return NULL;
}

tarn_error *state_redact(state_db *s, const mentions *sought, bool dry_run, int64_t *count) {
    *count = 0;
    for (const place *at = places; at < places + G_N_ELEMENTS(places); at++) {
        g_autoptr(arena) memory = arena_new();
        g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, 4 * sizeof(db_value));
        redaction r = {sought, at, memory, changes};
        g_autofree char *sql = g_strdup_printf("select %s, %s, %s from %s where %s", at->name,
                                               at->number, at->column, at->table, at->condition);
        TRY(state_query(s, DB_SQL(sql), note_change, &r));
        *count += changes->len;
        if (changes->len > 0 && !dry_run)
            TRY(state_write_durably(s, make_changes, &r));
    }
    return NULL;
}

static tarn_error *compact_file(db *d, G_GNUC_UNUSED void *unused) {
    int64_t is_busy = 0;
    TRY(db_execute(d, DB_SQL("vacuum")));
    TRY(db_query_number(d, DB_SQL("pragma wal_checkpoint(truncate)"), &is_busy));
    return is_busy ? error_hint(error_new(TARN_TRANSIENT, "a reader keeps its old pages in use"),
                                "close whatever else has the file open")
                   : NULL;
}

static tarn_error *compact_server(db *d, G_GNUC_UNUSED void *unused) {
    return db_execute(d, DB_SQL("vacuum full log_lines, runs, events, outbox, followers"));
}

// Neither may run in a transaction.
tarn_error *state_compact(state_db *s) {
    return state_read(s, s->is_shared ? compact_server : compact_file, NULL);
}

bool state_is_shared(const state_db *s) {
    return s->is_shared;
}

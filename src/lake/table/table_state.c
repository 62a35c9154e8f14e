#include "lake/table/table_state.h"

#include <inttypes.h>

#include "base/text.h"
#include "lake/table/segment.h"

delta_log table_log(lake *l, const char *dataset_id) {
    return (delta_log){.job = l->job, .store = l->store, .engine = l->engine, .folder = dataset_id};
}

file_layout table_layout(const table *t) {
    return (file_layout){t->lake, t->id, t->schema, .bounded = json_get(t->state, "bounded")};
}

char *state_file_name(int64_t state_id) {
    return g_strdup_printf(STATE_FOLDER "state-%" PRId64 ".json", state_id);
}

int64_t state_id_new(int64_t entry) {
    enum {
        RANDOM_BITS = 31
    };
    g_autofree char *digits = text_random_hex(sizeof(uint32_t));
    return entry << RANDOM_BITS | (int64_t)(g_ascii_strtoull(digits, NULL, 16) >> 1);
}

int64_t entry_state_id(const json *entry) {
    const json *txn = delta_entry_txn(entry, STATE_APP_ID);
    return json_int(json_get(txn ? txn : delta_entry_txn(entry, FORMAT_1_APP_ID), "version"), -1);
}

char *digest_to_text(uint128 digest) {
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64, (uint64_t)(digest >> 64), (uint64_t)digest);
}

static bool digest_from_text(const char *text, uint128 *out) {
    enum {
        DIGITS = 32
    };
    if (!text || strspn(text, "0123456789abcdef") != DIGITS)
        return false;
    *out = 0;
    for (size_t i = 0; i < DIGITS; i++)
        *out = *out << 4 | g_ascii_xdigit_value(text[i]);
    return true;
}

table *table_new(lake *l, const char *dataset_id) {
    table *t = g_new0(table, 1);
    t->lake = l;
    t->id = g_strdup(dataset_id);
    t->entry = t->state_id = -1;
    t->content = content_empty();
    t->version.number = NO_VERSION;
    return t;
}

void table_free(table *t) {
    if (!t)
        return;
    delta_table_free(t->foreign);
    content_clear(&t->content);
    schema_unref(t->schema);
    json_free(t->state);
    json_free(t->kept);
    g_free(t->id);
    g_free(t);
}

// Takes the error that shows the damage.
static tarn_error *damaged(const table *t, const char *name, tarn_error *cause) {
    cause->kind = TARN_FAILED;
    cause->cause = CAUSE_DAMAGE;
    cause = error_wrap(cause, "%s/%s/%s is damaged", t->lake->store->location, t->id, name);
    return error_hint(cause, "bring it back from a backup");
}

tarn_error *table_read_json(const table *t, const char *name, json **out) {
    store *s = t->lake->store;
    g_autofree char *key = g_strconcat(t->id, "/", name, NULL);
    g_autoptr(GBytes) bytes = NULL;
    TRY(s->ops->get(s, key, &bytes));
    if (!bytes) {
        // With a grace period of 0, upkeep can remove the file just after its log entry was read.
        tarn_error *e = error_new(TARN_TRANSIENT, "%s/%s is missing", s->location, key);
        e->cause = CAUSE_DAMAGE;
        return error_hint(e, "try again; if it stays missing, bring it back from a backup");
    }
    tarn_error *e = json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), out);
    return e ? damaged(t, name, e) : NULL;
}

static void read_version(table *t) {
    const json *version = json_get(t->state, "version");
    if (json_kind_of(version) != JSON_OBJECT)
        return;
    const json *by = json_get(version, "producer"), *inputs = json_get(version, "inputs");
    t->version = (version_info){
        .number = json_int(json_get(version, "number"), 0),
        .mode = json_text_at(version, "mode"),
        .rows = data_files_rows(t->content.files),
        .is_in_tail = json_is_true(json_get(version, "in_tail")),
        .created_us = json_int(json_get(version, "created_us"), 0),
        .producer = {json_text_at(by, "kind"), json_text_at(by, "id"), json_text_at(by, "run_id")},
        .inputs = json_kind_of(inputs) == JSON_OBJECT ? inputs : NULL,
    };
}

table *table_with_files(const table *t, const schema *columns, const GPtrArray *files) {
    table *part = table_new(t->lake, t->id);
    part->state = json_copy(t->state);
    part->horizon = t->horizon;
    part->schema = columns || t->schema ? schema_ref(columns ? columns : t->schema) : NULL;
    data_files_extend(part->content.files, files);
    if (t->version.number != NO_VERSION)
        read_version(part);
    return part;
}

// Format 1 names no hash rule. It left `_synced_at` out of every hash, which was right only for
// what a source wrote: mirrors, and all pending rows.
static void read_hash_rule(table *t) {
    const char *rule = json_text_at(t->state, "hash");
    t->content.digest_omits_synced_at = !rule || g_str_equal(rule, HASH_WITHOUT_SYNCED_AT);
    const json *writers = json_get(t->state, "writers");
    bool is_mirror = !writers;
    for (size_t i = 0; i < json_count(writers); i++)
        is_mirror |= g_str_has_prefix(json_key_at(writers, i), "source:");
    t->schema->has_own_synced_at = rule ? t->content.digest_omits_synced_at : is_mirror;
}

static tarn_error *load_tail(table *t, const json *record) {
    stored_tail *into = &t->content.tail;
    into->base_version = json_int(json_get(record, "base_version"), -1);
    into->totals.changes = json_int(json_get(record, "changes"), -1);
    into->totals.marks = json_int(json_get(record, "marks"), -1);
    into->since_us = json_int(json_get(record, "since_us"), 0);
    if (into->base_version < 0 || into->totals.changes < 0 || into->totals.marks < 0 ||
        t->schema->key_count == 0 ||
        !digest_from_text(json_text_at(record, "digest"), &into->totals.digest))
        return error_new(TARN_REFUSED, "the record of the tail is incomplete");
    const json *retired = json_get(record, "retired");
    g_strfreev(into->retired);
    into->retired = g_new0(char *, json_count(retired) + 1);
    for (size_t i = 0; i < json_count(retired) && json_text(json_at(retired, i)); i++)
        into->retired[i] = g_strdup(json_text(json_at(retired, i)));
    return segment_list_load(t, json_get(record, "files"), into->files);
}

static tarn_error *load_content(table *t) {
    if (!digest_from_text(json_text_at(t->state, "digest"), &t->content.digest))
        return error_new(TARN_REFUSED, "the digest is missing");
    g_autoptr(tarn_error) unreadable =
        schema_from_json(json_get(t->state, "definition"), &t->schema);
    if (unreadable)
        return error_new(TARN_REFUSED, "%s", unreadable->message);
    read_hash_rule(t);
    if (json_get(t->state, "tail"))
        TRY(load_tail(t, json_get(t->state, "tail")));
    TRY(segment_list_load(t, json_get(t->state, "files"), t->content.files));
    return segment_list_load(t, json_get(t->state, "tombstones"), t->content.tombstones);
}

static tarn_error *load_state(table *t) {
    t->entry = json_int(json_get(t->state, "entry"), -1);
    t->horizon = json_int(json_get(t->state, "horizon"), -1);
    t->kept = json_copy(json_get(t->state, "kept"));
    if (t->entry < 0 || t->horizon < 0 || !json_text_at(t->state, "table_id") ||
        json_kind_of(json_get(t->state, "writers")) != JSON_OBJECT)
        return error_new(TARN_REFUSED, "a field is missing");
    return load_content(t);
}

tarn_error *table_open_state(lake *l, const char *dataset_id, int64_t state_id, table **out) {
    g_autoptr(table) t = table_new(l, dataset_id);
    t->state_id = state_id;
    g_autofree char *name = state_file_name(state_id);
    TRY(table_read_json(t, name, &t->state));
    int64_t format = json_int(json_get(t->state, "format"), 0);
    if (format > STATE_FORMAT) {
        tarn_error *e = error_new(TARN_FAILED,
                                  "%s has format %" PRId64 ", from a newer Tarn; this one "
                                  "reads up to format %d",
                                  dataset_id, format, STATE_FORMAT);
        return error_hint(e, "upgrade Tarn");
    }
    tarn_error *e = load_state(t);
    // A fault of the store, or of a segment, has named its own place.
    TRY(e && (e->kind == TARN_REFUSED || e->kind == TARN_INVALID) ? damaged(t, name, e) : e);
    read_version(t);
    *out = g_steal_pointer(&t);
    return NULL;
}

tarn_error *table_open_pending(const table *t, table **out) {
    *out = NULL;
    const json *record = json_get(t->state, "pending");
    if (!record)
        return NULL;
    g_autoptr(table) pending = table_new(t->lake, t->id);
    pending->state = json_copy(record);
    TRY_AS(load_content(pending), "%s: its pending rows", t->id);
    *out = g_steal_pointer(&pending);
    return NULL;
}

tarn_error *table_pending_is_whole(const table *t, bool *out) {
    g_autoptr(table) pending = NULL;
    TRY(table_open_pending(t, &pending));
    file_layout layout = table_layout(t);
    const char *missing = NULL;
    if (pending)
        TRY(data_files_find_missing(&layout, pending->content.files, &missing));
    *out = pending && !missing;
    return NULL;
}

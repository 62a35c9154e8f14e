#include "lake/records/cut.h"

#include "lake/records/entries.h"

#define CUTS_FOLDER ".tarn/cuts/"
enum {
    KEPT_ENTRIES = 16,
    LOAD_ATTEMPTS = 5, // An entry may be removed between the listing and its reading.
    DIGEST_DIGITS = 16,
};

// A table's record has its `table_id`, its `version` and a digest of its `checkpoint`, and a
// `position` if it was left behind. A null stands for a table that was removed.
struct cut {
    lake *lake;
    char *source_id, *folder;
    int64_t number, whole_number; // Of the last entry and the last whole one. 0 if there is none.
    json *position;
    GHashTable *whole, *changed; // From a dataset's id to its record.
    int64_t weight;              // Records written since the whole entry.
    bool is_saved;
};

static void free_record(void *record) {
    json_free(record);
}

static GHashTable *records_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_record);
}

void cut_free(cut *c) {
    if (!c)
        return;
    g_free(c->source_id);
    g_free(c->folder);
    json_free(c->position);
    g_hash_table_unref(c->whole);
    g_hash_table_unref(c->changed);
    g_free(c);
}

static void take_records(GHashTable *into, const json *entry) {
    const json *tables = json_get(entry, "tables");
    g_hash_table_remove_all(into);
    for (size_t i = 0; i < json_count(tables); i++)
        g_hash_table_insert(into, g_strdup(json_key_at(tables, i)), json_copy(json_at(tables, i)));
}

static tarn_error *load(cut *c) {
    int64_t number = 0;
    TRY(entry_find_newest(c->lake, c->folder, &number));
    if (number == c->number && c->is_saved)
        return NULL;
    g_autoptr(json) entry = NULL, whole = NULL;
    if (number)
        TRY(entry_get(c->lake, c->folder, number, &entry));
    int64_t whole_number = json_int(json_get(entry, "whole"), number);
    if (whole_number != c->whole_number && whole_number != number)
        TRY(entry_get(c->lake, c->folder, whole_number, &whole));
    if (whole_number != c->whole_number)
        take_records(c->whole, whole ?: entry);
    take_records(c->changed, whole_number == number ? NULL : entry);
    json_free(c->position);
    c->position = json_copy(json_get(entry, "position"));
    c->weight = json_int(json_get(entry, "weight"), 0);
    c->number = number;
    c->whole_number = whole_number;
    c->is_saved = true;
    return NULL;
}

tarn_error *cut_refresh(cut *c) {
    for (int attempt = 1;; attempt++) {
        g_autoptr(tarn_error) fault = load(c);
        if (!fault || fault->kind != TARN_TRANSIENT || attempt == LOAD_ATTEMPTS)
            return g_steal_pointer(&fault);
    }
}

tarn_error *cut_open(lake *l, const char *source_id, cut **out) {
    g_autoptr(cut) c = g_new(cut, 1);
    *c = (cut){.lake = l,
               .source_id = g_strdup(source_id),
               .folder = g_strconcat(CUTS_FOLDER, source_id, NULL),
               .whole = records_new(),
               .changed = records_new()};
    TRY(cut_refresh(c));
    *out = g_steal_pointer(&c);
    return NULL;
}

static const json *find_record(const cut *c, const char *dataset_id) {
    const json *record =
        g_hash_table_lookup(c->changed, dataset_id) ?: g_hash_table_lookup(c->whole, dataset_id);
    return json_kind_of(record) == JSON_OBJECT ? record : NULL;
}

static const json *record_of_table(const cut *c, const table *t) {
    const json *record = find_record(c, table_id(t)), *former = table_former_ids(t);
    for (size_t i = 0; !record && i < json_count(former); i++)
        record = find_record(c, json_text(json_at(former, i)) ?: "");
    return table_identity(t) && json_says(record, "table_id", table_identity(t)) ? record : NULL;
}

bool cut_is_stored(const cut *c) {
    return c->number > 0;
}

bool cut_has(const cut *c, const char *dataset_id) {
    const json *record = find_record(c, dataset_id);
    return record && !json_get(record, "position");
}

int64_t cut_version_of(const cut *c, const table *t) {
    return json_int(json_get(record_of_table(c, t), "version"), NO_VERSION);
}

static char *digest_checkpoint(const json *table_checkpoint) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_write_canonical(text, table_checkpoint);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    digest[DIGEST_DIGITS] = '\0';
    return digest;
}

const json *cut_position_of(const cut *c, const table *t, const json *table_checkpoint) {
    const json *record = table_checkpoint ? record_of_table(c, t) : NULL;
    g_autofree char *digest = record ? digest_checkpoint(table_checkpoint) : NULL;
    if (!record || !json_says(record, "checkpoint", digest))
        return NULL;
    return json_get(record, "position") ?: c->position;
}

// Takes the record.
static void set_record(cut *c, const char *dataset_id, json *record) {
    const json *in_whole = g_hash_table_lookup(c->whole, dataset_id);
    c->is_saved = false;
    if (in_whole ? json_equal(in_whole, record) : json_kind_of(record) == JSON_NULL) {
        g_hash_table_remove(c->changed, dataset_id);
        json_free(record);
    } else {
        g_hash_table_insert(c->changed, g_strdup(dataset_id), record);
    }
}

void cut_put(cut *c, const table *t, int64_t version, const json *table_checkpoint) {
    g_autofree char *digest = digest_checkpoint(table_checkpoint);
    json *record = json_new_object();
    json_add(record, "table_id", json_new_string(table_identity(t)));
    json_add(record, "version", json_new_int(version));
    json_add(record, "checkpoint", json_new_string(digest));
    set_record(c, table_id(t), record);
}

void cut_leave_at(cut *c, const char *dataset_id, const json *position) {
    if (!cut_has(c, dataset_id))
        return;
    json *record = json_copy(find_record(c, dataset_id));
    json_add(record, "position", json_copy(position));
    set_record(c, dataset_id, record);
}

void cut_leave_behind(cut *c, const char *dataset_id) {
    cut_leave_at(c, dataset_id, c->position);
}

static void add_id(void *id, G_GNUC_UNUSED void *record, void *ids) {
    g_hash_table_add(ids, g_strdup(id));
}

static GHashTable *list_ids(const cut *c) {
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_foreach(c->whole, add_id, ids);
    g_hash_table_foreach(c->changed, add_id, ids);
    return ids;
}

static void leave_behind(void *id, G_GNUC_UNUSED void *same, void *c) {
    cut_leave_behind(c, id);
}

void cut_leave_all_behind(cut *c) {
    g_autoptr(GHashTable) ids = list_ids(c);
    g_hash_table_foreach(ids, leave_behind, c);
}

void cut_remove(cut *c, const char *dataset_id) {
    if (find_record(c, dataset_id))
        set_record(c, dataset_id, json_new_null());
}

void cut_move(cut *c, const json *position) {
    if (c->position && json_equal(c->position, position))
        return;
    json_free(c->position);
    c->position = json_copy(position);
    c->is_saved = false;
}

static gboolean move_to_whole(void *id, void *record, void *whole) {
    if (json_kind_of(record) == JSON_OBJECT)
        g_hash_table_insert(whole, g_strdup(id), json_copy(record));
    else
        g_hash_table_remove(whole, id);
    return TRUE;
}

static void add_to_object(void *id, void *record, void *object) {
    json_add(object, id, json_copy(record));
}

// A whole entry comes once the others since the last have together been twice as large, so that
// idle tables add at most half to what is written.
static char *next_entry(cut *c) {
    c->weight += g_hash_table_size(c->changed);
    json *entry = json_new_object();
    json_add(entry, "format", json_new_int(ENTRY_FORMAT));
    json_add(entry, "position", json_copy(c->position));
    bool is_whole = !c->whole_number || c->weight >= 2 * (int64_t)g_hash_table_size(c->whole);
    if (is_whole) {
        g_hash_table_foreach_remove(c->changed, move_to_whole, c->whole);
        c->whole_number = c->number + 1;
        c->weight = 0;
    } else {
        json_add(entry, "whole", json_new_int(c->whole_number));
        json_add(entry, "weight", json_new_int(c->weight));
    }
    g_hash_table_foreach(is_whole ? c->whole : c->changed, add_to_object,
                         json_add(entry, "tables", json_new_object()));
    char *text = json_to_text(entry);
    json_free(entry);
    return text;
}

static tarn_error *remove_if_expired(const cut *c, int64_t number) {
    if (number < 1 || number > c->number - KEPT_ENTRIES || number == c->whole_number)
        return NULL;
    return entry_remove(c->lake, c->folder, number);
}

tarn_error *cut_save(cut *c) {
    if (c->is_saved)
        return NULL;
    int64_t whole_before = c->whole_number;
    g_autofree char *text = next_entry(c);
    TRY(entry_append(c->lake, c->folder, c->number + 1, text, c->source_id));
    c->number++;
    c->is_saved = true;
    TRY(remove_if_expired(c, whole_before));
    return remove_if_expired(c, c->number - KEPT_ENTRIES);
}

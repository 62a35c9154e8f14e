#include "run/erase/traces.h"

#include "base/job/scratch.h"
#include "base/text.h"
#include "lake/erase/purge.h"
#include "project/branch.h"
#include "run/core/erasures.h"
#include "run/erase/reach.h"
#include "run/upkeep.h"
#include "store/blob.h"
#include "store/file_ref.h"
#include "store/s3/cache.h"

#define INBOX_FOLDER ".tarn/inbox"
#define ENGINES_FOLDER ".tarn/engines"
#define EMPTIED_MARK "emptied"

static const char *key_at(const GPtrArray *objects, guint index) {
    return ((const store_object *)objects->pdata[index])->key;
}

tarn_error *traces_search_inboxes(lake *l, const person *who, json *unreached, int64_t *count) {
    store *s = l->store;
    g_autoptr(GPtrArray) objects = NULL;
    TRY(s->ops->list(s, INBOX_FOLDER, true, &objects));
    *count = 0;
    for (guint i = 0; i < objects->len; i++) {
        g_autoptr(GBytes) bytes = NULL;
        TRY(job_check(l->job));
        TRY(s->ops->get(s, key_at(objects, i), &bytes));
        if (!bytes || !mentions_in(who->value, g_bytes_get_data(bytes, NULL) ?: ""))
            continue;
        (*count)++;
        g_autofree char *folder = g_path_get_dirname(key_at(objects, i));
        if (unreached && g_str_has_suffix(key_at(objects, i), ".tmp"))
            TRY(s->ops->remove(s, key_at(objects, i)));
        else if (unreached)
            unreached_add(unreached,
                          "deliveries in the lake's %s mention the value: they came during the "
                          "erasure, or are for no dataset that the subject lists",
                          folder);
    }
    return NULL;
}

static char *note_key(const char *name) {
    return g_strconcat(ERASURES_FOLDER "/", name, ".blobs", NULL);
}

tarn_error *traces_note_blobs(lake *l, const char *name, person *who) {
    store *s = l->store;
    g_autofree char *key = note_key(name);
    g_autoptr(GBytes) noted = NULL;
    TRY(s->ops->get(s, key, &noted));
    g_auto(GStrv) lines = g_strsplit(noted ? g_bytes_get_data(noted, NULL) ?: "" : "", "\n", -1);
    for (char **line = lines; *line; line++)
        g_hash_table_add(who->blobs, g_strdup(*line));
    if (g_hash_table_size(who->blobs) == 0)
        return NULL;
    g_autofree char **digests = (char **)g_hash_table_get_keys_as_array(who->blobs, NULL);
    char *text = g_strjoinv("\n", digests);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    return s->ops->replace(s, key, bytes);
}

static bool reads_file_ref(G_GNUC_UNUSED const void *digests, const column *c) {
    return c->type.kind == TYPE_FILE_REF;
}

// NULL unless the cell is a `file_ref`.
static char *digest_at(const batch *b, size_t index, size_t row) {
    if (!reads_file_ref(NULL, &b->schema->columns[index]) || !batch_has(b, index, row))
        return NULL;
    value v = batch_get(b, index, row);
    g_autofree char *text = g_strndup(v.bytes.data, v.bytes.size);
    return file_ref_digest(text);
}

static bool flag_naming(const void *digests, const batch *b, bool *flags) {
    for (size_t i = 0; i < b->schema->column_count; i++) {
        for (size_t row = 0; row < b->count; row++) {
            g_autofree char *digest = digest_at(b, i, row);
            flags[row] |= digest && g_hash_table_contains((GHashTable *)digests, digest);
        }
    }
    return memchr(flags, true, b->count) != NULL;
}

static void note_named(void *named, const batch *b, const bool *flags) {
    for (size_t i = 0; i < b->schema->column_count; i++) {
        for (size_t row = 0; row < b->count; row++) {
            char *digest = flags[row] ? digest_at(b, i, row) : NULL;
            if (digest)
                g_hash_table_add(named, digest);
        }
    }
}

static tarn_error *find_named(const runner *r, GHashTable *digests, GHashTable *named) {
    g_autoptr(GPtrArray) ids = NULL;
    TRY(upkeep_list_tables(r->lake, &ids));
    for (guint i = 0; i < ids->len; i++) {
        purge p = {.table = {.lake = r->lake, .dataset_id = ids->pdata[i]},
                   .rows = {reads_file_ref, flag_naming, digests, note_named, .observer = named}};
        tarn_error *e = purge_search(&p, &(purge_findings){0});
        row_search_clear(&p.rows);
        TRY(e);
    }
    return NULL;
}

tarn_error *traces_remove_blobs(const runner *r, const char *name, const person *who,
                                json *unreached, int64_t *count) {
    *count = 0;
    if (g_hash_table_size(who->blobs) == 0)
        return NULL;
    store *s = r->lake->store;
    g_autoptr(GHashTable) named = text_set_new();
    TRY(find_named(r, who->blobs, named));
    g_autofree char **digests = (char **)g_hash_table_get_keys_as_array(who->blobs, NULL);
    for (char **digest = digests; *digest; digest++) {
        if (g_hash_table_contains(named, *digest)) {
            unreached_add(unreached, "blobs of theirs that other rows name too");
            continue;
        }
        TRY(blob_remove(s, *digest));
        (*count)++;
    }
    g_autofree char *key = note_key(name);
    return s->ops->remove(s, key);
}

tarn_error *traces_list_branches(const project *p, json *names) {
    g_autoptr(GPtrArray) all = NULL;
    TRY(branches_list(p, &all));
    for (guint i = 0; i < all->len; i++)
        json_push(names, run_text_to_json(all->pdata[i]));
    return NULL;
}

// The folder of each run stays, since it is how a later run finds the schema to drop.
static tarn_error *empty_engines(store *s) {
    g_autoptr(GPtrArray) objects = NULL;
    TRY(s->ops->list(s, ENGINES_FOLDER, true, &objects));
    g_autoptr(GBytes) nothing = g_bytes_new_static("", 0);
    for (guint i = 0; i < objects->len; i++) {
        g_auto(GStrv) parts = g_strsplit(key_at(objects, i) + strlen(ENGINES_FOLDER "/"), "/", 3);
        if (g_strv_length(parts) < 3 || g_str_equal(parts[2], EMPTIED_MARK))
            continue;
        g_autofree char *mark =
            g_strjoin("/", ENGINES_FOLDER, parts[0], parts[1], EMPTIED_MARK, NULL);
        bool created = false;
        TRY(s->ops->put_if_absent(s, mark, nothing, &created));
        TRY(s->ops->remove(s, key_at(objects, i)));
    }
    return NULL;
}

tarn_error *traces_remove_copies(const project *p, lake *l) {
    g_autoptr(GPtrArray) branches = NULL;
    TRY(branches_list(p, &branches));
    for (guint i = 0; i < branches->len; i++)
        TRY(branch_remove(p, branches->pdata[i]));
    branches_remove_abandoned(p);
    TRY(empty_engines(l->store));
    scratch_remove_abandoned(project_settings_of(p)->scratch_root);
    scratch_remove_abandoned(g_get_tmp_dir());
    return l->store->cache_folder ? cache_empty(l->store->cache_folder) : NULL;
}

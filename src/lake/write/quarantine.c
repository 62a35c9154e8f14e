#include "lake/write/quarantine.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

// An entry's text is the time of its commit, a space, and the file's name.
static const char *entry_file_name(const char *text) {
    return text + strspn(text, "0123456789 ");
}

static tarn_error *store_map(draft *d, const json *map, GHashTable *changes) {
    json *updated = NULL;
    TRY(segment_map_update(d->base, map, changes, NULL, d->commit_files, &updated));
    json_set(d->state, "rejects", updated);
    return NULL;
}

// Returns its entry's text.
static char *add_file(draft *d, const char *path, int64_t at_us) {
    const char *name = commit_files_add_file(d->commit_files, path, STATE_FOLDER, "-rejects.jsonl");
    return g_strdup_printf("%" PRId64 " %s", at_us, name);
}

tarn_error *quarantine_add(draft *d, const char *run_id, const char *path) {
    g_autoptr(GHashTable) run = texts_new();
    g_hash_table_insert(run, g_strdup(run_id), add_file(d, path, clock_now_us()));
    return store_map(d, json_get(d->state, "rejects"), run);
}

static gboolean is_up_to(G_GNUC_UNUSED void *run_id, void *text, void *until_us) {
    return g_ascii_strtoll(text, NULL, 10) <= *(int64_t *)until_us;
}

tarn_error *quarantine_expire(draft *d, int64_t until_us, bool *changed) {
    g_autoptr(GHashTable) runs = texts_new();
    TRY(segment_map_load(d->base, json_get(d->state, "rejects"), runs));
    *changed = g_hash_table_foreach_remove(runs, is_up_to, &until_us) > 0;
    return *changed ? store_map(d, NULL, runs) : NULL;
}

typedef struct {
    const table *table;
    reject_test test;
    void *context;
    int64_t count;
} sifting;

// `to` may be NULL.
static tarn_error *sift_lines(sifting *s, FILE *from, FILE *to, const char *name) {
    g_autofree char *line = NULL;
    size_t room = 0;
    for (ssize_t size; (size = getline(&line, &room, from)) > 0;) {
        TRY(job_check(s->table->lake->job));
        g_autoptr(json) reject = NULL;
        TRY_AS(json_parse(line, (size_t)size, &reject), "%s is damaged", name);
        if (s->test(s->context, reject))
            s->count++;
        else if (to && fwrite(line, (size_t)size, 1, to) != 1)
            return error_from_errno("cannot copy %s", name);
    }
    return ferror(from) ? error_from_errno("cannot read %s", name) : NULL;
}

// `copy_path` may be NULL.
static tarn_error *sift_file(sifting *s, const char *name, const char *copy_path) {
    store *objects = s->table->lake->store;
    g_autofree char *key = g_strconcat(s->table->id, "/", name, NULL), *path = NULL;
    TRY(objects->ops->fetch(objects, key, &path));
    FILE *from = fopen(path, "re");
    if (!from)
        return error_from_errno("cannot read %s", key);
    FILE *to = copy_path ? fopen(copy_path, "we") : NULL;
    tarn_error *e = copy_path && !to ? error_from_errno("cannot create %s", copy_path)
                                     : sift_lines(s, from, to, key);
    if (to && fclose(to) != 0 && !e)
        e = error_from_errno("cannot write %s", copy_path);
    (void)fclose(from);
    return e;
}

tarn_error *quarantine_sift(const table *t, reject_test test, void *context, draft *d,
                            int64_t *count) {
    g_autoptr(GHashTable) runs = texts_new();
    TRY(segment_map_load(t, json_get(t->state, "rejects"), runs));
    *count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, runs);
    for (void *text; g_hash_table_iter_next(&each, NULL, &text);) {
        sifting s = {t, test, context, 0};
        TRY(sift_file(&s, entry_file_name(text), NULL));
        *count += s.count;
        if (!d || s.count == 0)
            continue;
        g_autofree char *path = NULL;
        TRY(job_scratch_path(t->lake->job, ".jsonl", &path));
        TRY(sift_file(&s, entry_file_name(text), path));
        g_hash_table_iter_replace(&each, add_file(d, path, g_ascii_strtoll(text, NULL, 10)));
    }
    return d && *count > 0 ? store_map(d, NULL, runs) : NULL;
}

static void add_file_name(G_GNUC_UNUSED void *run_id, void *text, void *names) {
    g_hash_table_add(names, g_strdup(entry_file_name(text)));
}

tarn_error *quarantine_file_names(const table *t, GHashTable *names) {
    g_autoptr(GHashTable) runs = texts_new();
    TRY(segment_map_load(t, json_get(t->state, "rejects"), runs));
    g_hash_table_foreach(runs, add_file_name, names);
    return NULL;
}

tarn_error *table_rejects(const table *t, const char *run_id, char **path) {
    *path = NULL;
    g_autoptr(GHashTable) runs = texts_new();
    TRY(segment_map_load(t, json_get(t->state, "rejects"), runs));
    const char *text = g_hash_table_lookup(runs, run_id);
    if (!text)
        return NULL;
    g_autofree char *key = g_strconcat(t->id, "/", entry_file_name(text), NULL);
    return t->lake->store->ops->fetch(t->lake->store, key, path);
}

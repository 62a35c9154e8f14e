#include "lake/write/writer.h"

#include <inttypes.h>

#include "base/clock.h"
#include "lake/write/id_set.h"

static char *producer_writer_key(const producer *p) {
    return g_strconcat(p->kind, ":", p->id ? p->id : "", NULL);
}

// A model that is named like its dataset keeps its first key through renames, so that its records
// in older versions stay its own.
static char *writer_key_in(const table *t, const producer *p) {
    char *key = producer_writer_key(p);
    const char *first = json_text_at(json_get(t->state, "writer_aliases"), key);
    if (!first)
        return key;
    g_free(key);
    return g_strdup(first);
}

char *producer_run_key(const producer *p) {
    g_autofree char *writer = producer_writer_key(p);
    return g_strconcat(writer, "/", p->run_id, p->series.id ? "/" : NULL, p->series.id, NULL);
}

const json *table_writer(const table *t, const producer *writer) {
    g_autofree char *key = writer_key_in(t, writer);
    return json_get(json_get(t->state, "writers"), key);
}

bool table_has_writer(const table *t, const producer *writer) {
    return table_writer(t, writer) != NULL;
}

int64_t writer_counter(const table *t, const producer *writer) {
    return json_int(json_get(table_writer(t, writer), "counter"), 0);
}

tarn_error *table_checkpoint(const table *t, const producer *writer, checkpoint *out) {
    const json *record = table_writer(t, writer);
    out->value = json_copy(json_get(record, "checkpoint"));
    return segment_map_load(t, json_get(record, "seen"), out->seen);
}

const json *table_writer_inputs(const table *t, const producer *writer) {
    return json_get(table_writer(t, writer), "inputs");
}

const json *table_writer_provenance(const table *t, const producer *writer) {
    return json_get(table_writer(t, writer), "provenance");
}

// Every other change of the rows makes a version. So does a restore, which brings back a record
// that names an older one.
bool table_is_as_writer_left(const table *t, const producer *writer) {
    const json *left = json_get(table_writer_provenance(t, writer), "output_version");
    return left && json_int(left, NO_VERSION) == t->version.number && !t->foreign;
}

json *writer_next_provenance(const draft *d, const txn_options *options, bool are_own) {
    json *next = json_copy(options->provenance);
    if (next && are_own)
        json_add(next, "output_version",
                 json_new_int(d->version_mode ? d->base->entry + 1 : d->base->version.number));
    return next;
}

bool writer_is_repeatable(const draft *d, const producer *writer) {
    g_autofree char *key = producer_writer_key(writer);
    const json *record = json_get(json_get(d->state, "writers"), key);
    return json_is_true(json_get(json_get(record, "provenance"), "repeatable"));
}

char *producer_run_record(const producer *p, int64_t now_us) {
    return p->series.id ? g_strdup_printf("%" PRId64 " %" PRId64, now_us, p->series.number)
                        : g_strdup_printf("%" PRId64, now_us);
}

static bool record_covers(const char *record, const producer *p) {
    const char *number = record ? strchr(record, ' ') : NULL;
    return record && (number ? g_ascii_strtoll(number, NULL, 10) : 0) >= p->series.number;
}

tarn_error *table_has_run(const table *t, const producer *writer, bool *out) {
    g_autofree char *key = producer_run_key(writer);
    const json *runs = json_get(t->state, "runs");
    const char *recent = json_text_at(json_get(runs, "recent"), key);
    *out = record_covers(recent, writer);
    if (recent)
        return NULL;
    g_autoptr(GHashTable) all = texts_new();
    TRY(segment_map_load(t, runs, all));
    *out = record_covers(g_hash_table_lookup(all, key), writer);
    return NULL;
}

tarn_error *writer_check_binding(const table *t, const producer *writer, const json *binding) {
    const json *stored = json_get(table_writer(t, writer), "binding");
    if (!stored || !binding || json_equal(stored, binding))
        return NULL;
    g_autofree char *was = json_to_text(stored), *now = json_to_text(binding);
    tarn_error *e = error_new(
        TARN_FAILED, "its checkpoint was made for %s, and the sync now reads %s", was, now);
    return error_hint(e,
                      "rebuild with --full, read again from the beginning after "
                      "tarn checkpoint reset %s, or give the sync a new id",
                      writer->id);
}

static bool same_json(const json *a, const json *b) {
    // Compared as text, since a checkpoint is handed back exactly as it was set.
    g_autofree char *x = a ? json_to_text(a) : NULL, *y = b ? json_to_text(b) : NULL;
    return g_strcmp0(x, y) == 0;
}

// The entries of `after` that `before` lacks or has otherwise.
static GHashTable *changed_texts(GHashTable *before, GHashTable *after) {
    GHashTable *changed = texts_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, after);
    for (void *name, *text; g_hash_table_iter_next(&each, &name, &text);)
        if (g_strcmp0(g_hash_table_lookup(before, name), text) != 0)
            g_hash_table_insert(changed, g_strdup(name), g_strdup(text));
    return changed;
}

// A writer without a checkpoint has no binding. A run that does not use the checkpoint keeps the
// stored binding.
static const json *next_binding(const table *t, const txn_options *options,
                                const checkpoint *position) {
    if (!position->value && g_hash_table_size(position->seen) == 0)
        return NULL;
    bool uses_it = position->type.any || position->type.fields;
    return uses_it ? options->binding : json_get(table_writer(t, &options->producer), "binding");
}

bool writer_is_unchanged(const table *t, const txn_options *options, const checkpoint *stored,
                         const checkpoint *position) {
    const json *record = table_writer(t, &options->producer);
    g_autoptr(GHashTable) changed = changed_texts(stored->seen, position->seen);
    return same_json(stored->value, position->value) && g_hash_table_size(changed) == 0 &&
           g_hash_table_size(stored->seen) == g_hash_table_size(position->seen) &&
           same_json(json_get(record, "inputs"), options->inputs) &&
           same_json(json_get(record, "provenance"), options->provenance) &&
           same_json(json_get(record, "binding"), next_binding(t, options, position));
}

static gboolean is_missing_from(void *name, G_GNUC_UNUSED void *text, void *texts) {
    return !g_hash_table_contains(texts, name);
}

bool checkpoint_forgets(const checkpoint *stored, const checkpoint *position) {
    return g_hash_table_find(stored->seen, is_missing_from, position->seen) != NULL;
}

tarn_error *writer_advance(draft *d, const txn_options *options, const checkpoint *stored,
                           const checkpoint *position) {
    const producer *writer = &options->producer;
    g_autoptr(json) record = json_new_object();
    json_add(record, "counter", json_new_int(writer_counter(d->base, writer) + 1));
    if (options->inputs)
        json_add(record, "inputs", json_copy(options->inputs));
    if (options->provenance)
        json_add(record, "provenance", json_copy(options->provenance));
    if (position->value)
        json_add(record, "checkpoint", json_copy(position->value));
    if (g_hash_table_size(position->seen) > 0) {
        // A map only grows, so one that loses a name is written anew.
        bool anew = checkpoint_forgets(stored, position);
        const json *map = anew ? NULL : json_get(table_writer(d->base, writer), "seen");
        g_autoptr(GHashTable) changed =
            anew ? g_hash_table_ref(position->seen) : changed_texts(stored->seen, position->seen);
        json *seen = NULL;
        TRY(segment_map_update(d->base, map, changed, NULL, d->commit_files, &seen));
        json_add(record, "seen", seen);
    }
    if (options->taken_ids) {
        json *ids = NULL;
        TRY(id_set_update(d->base, json_get(table_writer(d->base, writer), "ids"),
                          options->taken_ids, clock_now_us(), d->commit_files, &ids));
        json_add(record, "ids", ids);
    }
    const json *binding = next_binding(d->base, options, position);
    if (binding)
        json_add(record, "binding", json_copy(binding));
    g_autofree char *key = writer_key_in(d->base, writer);
    json_set(json_get(d->state, "writers"), key, g_steal_pointer(&record));
    return NULL;
}

void writer_add_alias(draft *d, const producer *writer, const producer *alias) {
    if (!table_writer(d->base, writer) || table_writer(d->base, alias))
        return;
    g_autofree char *key = writer_key_in(d->base, writer), *name = producer_writer_key(alias);
    json *aliases = json_get(d->state, "writer_aliases")
                        ?: json_add(d->state, "writer_aliases", json_new_object());
    json_set(aliases, name, json_new_string(key));
}

void writers_restore(draft *d, const table *old) {
    const json *current = json_get(d->base->state, "writers");
    // Each entry after the base's state may be a commit whose state is damaged.
    int64_t unknown_commits = d->base->entry - json_int(json_get(d->base->state, "entry"), 0);
    json *restored = json_set(d->state, "writers", json_new_object());
    for (size_t i = 0; i < json_count(current); i++) {
        const char *key = json_key_at(current, i);
        // A source's log may not reach back that far, so its table is read completely again.
        bool drops_checkpoint = g_str_has_prefix(key, "source:");
        const json *then = drops_checkpoint ? NULL : json_get(json_get(old->state, "writers"), key);
        json *record = json_add(restored, key, then ? json_copy(then) : json_new_object());
        int64_t counter = json_int(json_get(json_at(current, i), "counter"), 0);
        json_set(record, "counter", json_new_int(counter + unknown_commits + 1));
    }
}

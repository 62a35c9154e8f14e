#include "run/erase/target.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/schema/history_columns.h"

static void write_cell(GString *key, const batch *b, int index, size_t row) {
    if (index >= 0 && batch_has(b, index, row)) {
        column_type type = b->schema->columns[index].type;
        value v = batch_get(b, index, row);
        if (type.kind == TYPE_DATE) // As a point has it.
            value_write_text(key, (column_type){.kind = TYPE_TIMESTAMP},
                             (value){.timestamp = v.date * DAY_US});
        else
            value_write_text(key, type, v);
    }
    g_string_append_c(key, '\xff');
}

static char *key_of(const batch *b, size_t row, const char *const *names) {
    GString *key = g_string_new(NULL);
    for (; *names; names++)
        write_cell(key, b, schema_find(b->schema, *names), row);
    return g_string_free(key, FALSE);
}

static const target *input_of(const target *t) {
    return t->inputs->len ? t->inputs->pdata[0] : NULL;
}

static bool points_are_about_person(const target *t) {
    return input_of(t) && input_of(t)->by_columns &&
           erased_reads(input_of(t)->by_columns, t->table->telemetry->id_column);
}

static bool reads_point(G_GNUC_UNUSED const void *self, const column *c) {
    return g_strv_contains(NAMES("id", "at"), c->name);
}

static bool flag_points(const void *self, const batch *b, bool *flags) {
    const target *t = self;
    int id = schema_find(b->schema, "id");
    bool is_about_person = points_are_about_person(t);
    for (size_t row = 0; row < b->count; row++) {
        value v = batch_get(b, id, row);
        g_autofree char *key =
            g_hash_table_size(t->keys) ? key_of(b, row, NAMES("id", "at")) : NULL;
        flags[row] = (is_about_person && person_has_id(t->person, v.bytes.data, v.bytes.size)) ||
                     (key && g_hash_table_contains(t->keys, key));
    }
    return memchr(flags, true, b->count) != NULL;
}

static bool reads_state(const void *self, const column *c) {
    const target *t = self;
    return erased_reads(t->by_columns, c->name) ||
           (t->row_key && g_strv_contains((const char *const *)t->row_key, c->name));
}

static bool names_nobody(const target *t, const batch *b, size_t row) {
    for (size_t i = 0; i < b->schema->column_count; i++)
        if (batch_has(b, i, row) && erased_reads(t->by_columns, b->schema->columns[i].name))
            return false;
    return true;
}

static bool flag_states(const void *self, const batch *b, bool *flags) {
    const target *t = self;
    erased_flag(t->by_columns, b, flags);
    for (size_t row = 0; t->row_key && row < b->count; row++) {
        g_autofree char *key =
            names_nobody(t, b, row) ? key_of(b, row, (const char *const *)t->row_key) : NULL;
        flags[row] |= key && g_hash_table_contains(t->keys, key);
    }
    return memchr(flags, true, b->count) != NULL;
}

// A search reads `keys` from several threads, so they wait until it has ended.
static void add_key(const target *t, char *key) {
    g_hash_table_add(t->new_keys, key);
}

static void see_rows(void *self, const batch *b, const bool *flags) {
    const target *t = self;
    person_learn(t->person, b, flags);
    for (size_t row = 0; t->row_key && row < b->count; row++)
        if (flags[row])
            add_key(t, key_of(b, row, (const char *const *)t->row_key));
    for (guint i = 0; i < t->readers->len; i++) {
        target *reader = t->readers->pdata[i];
        const projection_def *d = reader->table->telemetry;
        for (size_t row = 0; d && !points_are_about_person(reader) && row < b->count; row++)
            if (flags[row])
                add_key(reader, key_of(b, row, NAMES(d->id_column, d->at_column)));
    }
}

static bool is_their_reject(void *self, const json *reject) {
    const target *t = self;
    const char *row = json_text_at(reject, "row"), *cause = json_text_at(reject, "cause");
    if (!t->by_columns)
        return mentions_in(t->person->texts, row ?: "") ||
               mentions_in(t->person->texts, cause ?: "");
    return person_is_in_text(t->person, t->by_columns, row) ||
           (cause && t->person->is_distinctive && mentions_in(t->person->value, cause));
}

bool target_read_stale(const target *input, const step_def *step, const table *state) {
    producer writer = {.kind = "step", .id = step->def.id};
    const json *read = table_writer_inputs(state, &writer);
    const json *tables = json_get(table_writer_provenance(state, &writer), "tables");
    for (size_t i = 0; i < json_count(read); i++) {
        if (!text_same_name(json_key_at(read, i), input->table->id))
            continue;
        int64_t version = json_int(json_at(read, i), NO_VERSION);
        const char *identity = json_text_at(tables, json_key_at(read, i));
        return version != NO_VERSION && (version < input->found.clean_version ||
                                         (identity && g_strcmp0(identity, input->identity) != 0));
    }
    return !read || reach_find_input(step, input->table->id);
}

// A version from before a reshape may have the values in a column of another name.
static bool has_other_columns(const target *t, const schema *then) {
    if (!t->by_columns || !t->columns || erased_has_columns(t->by_columns, then))
        return false;
    for (size_t i = 0; i < then->column_count; i++)
        if (schema_find(t->columns, then->columns[i].name) < 0)
            return true;
    return false;
}

static bool may_hold(void *self, const table *state) {
    const target *t = self;
    if (table_version(state)->number == NO_VERSION)
        return false;
    if (t->table->needs_rebuild && !t->has_run)
        return true;
    for (guint i = 0; t->table->is_computed && i < t->inputs->len; i++)
        if (target_read_stale(t->inputs->pdata[i], t->table->steps->pdata[0], state))
            return true;
    return has_other_columns(t, table_schema(state));
}

static void target_free(target *t) {
    g_ptr_array_unref(t->inputs);
    g_ptr_array_unref(t->readers);
    erased_free(t->by_columns);
    g_hash_table_unref(t->keys);
    g_hash_table_unref(t->new_keys);
    g_strfreev(t->row_key);
    g_free(t->identity);
    schema_unref(t->columns);
    row_search_clear(&t->purge.rows);
    g_free(t);
}

static row_search search_of(const target *t) {
    if (t->table->telemetry)
        return (row_search){reads_point, flag_points, .test = t};
    if (!t->by_columns)
        return (row_search){0};
    return t->table->is_history ? (row_search){reads_state, flag_states, .test = t}
                                : row_search_of_erased(t->by_columns);
}

static target *target_new(const runner *r, const reached_table *reached, person *who) {
    target *t = g_new(target, 1);
    *t = (target){reached,
                  who,
                  g_ptr_array_new(),
                  g_ptr_array_new(),
                  .keys = text_set_new(),
                  .new_keys = text_set_new()};
    t->by_columns = reached->columns ? person_in_columns(who, reached->columns) : NULL;
    bool is_model = reached->is_computed || reached->needs_rebuild;
    t->purge =
        (purge){.table = upkeep_request_for(workspace_consumers(r->workspace), r->lake, reached->id,
                                            r->lock),
                .rows = search_of(t),
                .may_hold = may_hold,
                .is_theirs = is_their_reject,
                .context = t,
                .in_checkpoints = who->is_distinctive && !reached->is_history ? who->value : NULL,
                .ends_past = reached->telemetry || reached->needs_rebuild,
                .flushes = is_model};
    t->purge.rows.see = see_rows;
    t->purge.rows.observer = t;
    return t;
}

GPtrArray *targets_new(const runner *r, const GPtrArray *reached, person *who) {
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
    for (guint i = 0; i < reached->len; i++) {
        target *t = target_new(r, reached->pdata[i], who);
        for (guint k = 0; k < all->len; k++) {
            target *earlier = all->pdata[k];
            if (!g_ptr_array_find(t->table->inputs, earlier->table, NULL))
                continue;
            g_ptr_array_add(t->inputs, earlier);
            g_ptr_array_add(earlier->readers, t);
        }
        g_ptr_array_add(all, t);
    }
    return all;
}

static tarn_error *open_newest(const target *t, table **out) {
    return table_open(t->purge.table.lake, t->table->id, out);
}

// NULL if the history no longer has its dataset's key, or if that itself tells whose a row is.
static char **find_row_key(const target *t) {
    const schema *s = t->columns;
    if (!t->table->is_history || !s || !t->by_columns || erased_is_in_key(t->by_columns, s) ||
        schema_find(s, STATE_NUMBER_COLUMN) >= 0)
        return NULL;
    char **names = g_new0(char *, s->key_count + 1);
    for (size_t i = 0, count = 0; i < s->key_count; i++)
        if (!g_str_equal(s->columns[s->key[i]].name, VALID_FROM_COLUMN))
            names[count++] = g_strdup(s->columns[s->key[i]].name);
    return names;
}

// Returns whether any is new. What was searched without it then has to be searched again.
static bool take_new_keys(target *t) {
    guint before = g_hash_table_size(t->keys);
    GHashTableIter each;
    g_hash_table_iter_init(&each, t->new_keys);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL); g_hash_table_iter_steal(&each))
        g_hash_table_add(t->keys, key);
    if (g_hash_table_size(t->keys) == before)
        return false;
    row_search_clear(&t->purge.rows);
    return true;
}

// The first of the history's columns that its dataset no longer has, or NULL.
static const char *find_lost_column(const schema *history, const schema *dataset) {
    for (size_t i = 0; i < history->column_count; i++) {
        const char *name = history_original_name(history->columns[i].name);
        if (history_find_column(dataset, name) < 0 &&
            !g_strv_contains(NAMES(VALID_FROM_COLUMN, VALID_TO_COLUMN, STATE_NUMBER_COLUMN), name))
            return name;
    }
    return NULL;
}

// A renamed column is a new one in a history, and older states have its values under the old name.
static tarn_error *check_old_states(const target *t) {
    const schema *s = t->columns, *dataset = input_of(t) ? input_of(t)->columns : NULL;
    bool inherits = t->table->is_history && !t->table->is_listed && s && dataset;
    const char *lost = inherits ? find_lost_column(s, dataset) : NULL;
    for (size_t i = 0; lost && i < json_count(t->table->columns); i++) {
        const char *name = json_text(json_at(t->table->columns, i));
        int at = history_find_column(s, name);
        if (at >= 0 && at < history_find_column(s, VALID_FROM_COLUMN))
            continue;
        tarn_error *e = error_new(TARN_INVALID,
                                  "its oldest states have no %s, which may have been "
                                  "named %s then",
                                  name, lost);
        return error_hint(error_deny(e, DENIED_CONFLICT),
                          "list in the subject %s each column that has told whose a row is, as %s: "
                          "[%s, %s]",
                          t->person->subject_id, t->table->id, name, lost);
    }
    return NULL;
}

tarn_error *target_open(target *t) {
    g_autoptr(table) head = NULL;
    TRY(open_newest(t, &head));
    g_free(t->identity);
    t->identity = g_strdup(table_identity(head));
    schema_unref(t->columns);
    t->columns = table_schema(head) ? schema_ref(table_schema(head)) : NULL;
    g_strfreev(t->row_key);
    t->row_key = find_row_key(t);
    return check_old_states(t);
}

tarn_error *target_search(target *t) {
    TRY(target_open(t));
    take_new_keys(t);
    do
        TRY(purge_search(&t->purge, &t->found));
    while (take_new_keys(t));
    return NULL;
}

tarn_error *target_count(target *t) {
    g_autoptr(table) head = NULL;
    TRY(open_newest(t, &head));
    if (t->found.is_in_newest)
        TRY(row_search_count(&t->purge.rows, head, &t->removed.rows));
    return quarantine_sift(head, is_their_reject, t, NULL, &t->removed.rejects);
}

tarn_error *target_remove(target *t, const char *run_id) {
    purge_counts counts;
    TRY(purge_newest(&t->purge, run_id, t->found.is_found, &counts));
    t->removed.rows += counts.rows;
    t->removed.rejects += counts.rejects;
    return NULL;
}

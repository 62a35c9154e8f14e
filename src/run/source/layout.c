// From a table's columns and its overrides to what its connector reads and its dataset holds.
#include "auth/secret.h"
#include "base/text.h"
#include "run/source/survey.h"

enum {
    SHAPE_DIGITS = 32
};

static mirrored_column *find_column(const mirrored_table *t, const char *name) {
    mirrored_column *near = NULL;
    for (size_t i = 0; i < t->plan.table->column_count; i++) {
        mirrored_column *c = &t->columns[i];
        if (g_str_equal(c->name, name))
            return c;
        if (g_str_equal(c->source->name, name) || (!near && text_same_name(c->name, name)))
            near = c;
    }
    return near;
}

static tarn_error *need_column(const mirrored_table *t, const options *name,
                               mirrored_column **out) {
    *out = find_column(t, name->text);
    if (*out)
        return NULL;
    g_autofree const char **names = g_new0(const char *, t->plan.table->column_count + 1);
    for (size_t i = 0; i < t->plan.table->column_count; i++)
        names[i] = t->columns[i].name;
    return error_wrap(options_unknown(name, "column", names), "overrides");
}

static bool has_new_column(const mirrored_table *t) {
    for (size_t i = 0; i < t->plan.table->column_count; i++) {
        if (!t->columns[i].entry->type)
            return true;
    }
    return false;
}

// One that the source has dropped is no misspelling, and gives NULL. But a column that was to be
// hidden, and vanishes just as another appears, may only have been renamed.
static tarn_error *need_known_column(const mirrored_table *t, const options *name, bool hides,
                                     mirrored_column **out) {
    g_autoptr(tarn_error) unknown = need_column(t, name, out);
    for (guint i = 0; unknown && i < t->entry->columns->len; i++) {
        const record_entry *entry = t->entry->columns->pdata[i];
        if (text_same_name(entry->name, name->text) &&
            (entry->is_dropped || !hides || !has_new_column(t)))
            return NULL;
    }
    return g_steal_pointer(&unknown);
}

static tarn_error *choose_type(const mirrored_table *t, const options *entry) {
    options name = {
        .kind = OPTIONS_TEXT, .text = entry->key, .file = entry->file, .line = entry->line};
    mirrored_column *c = NULL;
    TRY(need_known_column(t, &name, false, &c));
    if (!c)
        return NULL;
    c->has_chosen_type = true;
    bool nullable = false;
    return type_parse(entry->text, &c->type, &nullable);
}

tarn_error *layout_apply_overrides(mirrored_table *t) {
    const table_override *o = t->override;
    if (!o)
        return NULL;
    for (size_t i = 0; o->types && i < o->types->count; i++)
        TRY(choose_type(t, o->types->items[i]));
    mirrored_column *c = NULL;
    for (guint i = 0; i < o->exclude->len; i++) {
        TRY(need_known_column(t, o->exclude->pdata[i], true, &c));
        if (c)
            c->is_excluded = true;
    }
    for (guint i = 0; i < o->hash->len; i++) {
        TRY(need_known_column(t, o->hash->pdata[i], true, &c));
        if (!c)
            continue;
        c->is_hashed = c->has_chosen_type = true;
        c->type = (column_type){.kind = TYPE_STRING};
    }
    return NULL;
}

static tarn_error *choose_key(mirrored_table *t, GPtrArray *key) {
    const source_table *from = t->plan.table;
    const GPtrArray *chosen = t->override ? t->override->primary_key : NULL;
    t->plan.has_own_key = !chosen || chosen->len == 0;
    for (size_t i = 0; i < (t->plan.has_own_key ? from->key_count : chosen->len); i++) {
        mirrored_column *c = NULL;
        if (chosen && chosen->len)
            TRY(need_column(t, chosen->pdata[i], &c));
        else
            c = &t->columns[from->key[i]];
        if (c->is_excluded)
            return error_hint(error_new(TARN_INVALID, "%s is excluded, but in the key", c->name),
                              "hash it instead, or name another primary_key");
        c->is_held = false; // The change of key waits in its place.
        if (c->type.kind == TYPE_FLOAT64 || c->type.kind == TYPE_JSON)
            c->type = (column_type){.kind = TYPE_STRING};
        g_ptr_array_add(key, c);
    }
    for (guint i = 0; i < key->len; i++) {
        const mirrored_column *c = key->pdata[i];
        column_type own = c->source->type;
        own.zoneless = c->type.zoneless;
        t->plan.has_own_key &= type_equal(c->type, own);
    }
    return NULL;
}

static void add_nullable(schema *s, const char *name, column_type type) {
    type.zoneless = false;
    schema_add_column(s, name, type, true);
}

static void add_to_key(schema *s, const char *name) {
    size_t index = (size_t)schema_find(s, name);
    s->columns[index].nullable = false;
    schema_add_key(s, index);
}

static schema *select_columns(const survey *s, mirrored_table *t, GPtrArray *key) {
    size_t count = t->plan.table->column_count, hashed_count = 0;
    const source_column **selected = arena_alloc(s->memory, count * sizeof(source_column *));
    size_t most_hashed = t->entry->columns->len; // Dropped ones too.
    t->hashed = arena_alloc(s->memory, (most_hashed + 1) * sizeof *t->hashed);
    schema *columns = schema_new();
    for (const mirrored_column *c = t->columns; c < t->columns + count; c++) {
        if (c->is_excluded || c->is_held)
            continue;
        selected[t->plan.column_count++] = c->source;
        add_nullable(columns, c->name, c->type);
        if (c->is_hashed)
            t->hashed[hashed_count++] = c->name;
    }
    t->plan.columns = selected;
    for (guint i = 0; i < key->len; i++)
        add_to_key(columns, ((const mirrored_column *)key->pdata[i])->name);
    return columns;
}

static bool names_column(const GPtrArray *names, const char *name) {
    for (guint i = 0; i < names->len; i++) {
        if (text_same_name(((const options *)names->pdata[i])->text, name))
            return true;
    }
    return false;
}

// Stored columns that are no longer read stay. Those that are excluded lose their values.
static void keep_stored_columns(const survey *s, mirrored_table *t) {
    const schema *stored = table_schema(t->stored);
    size_t count = stored ? stored->column_count : 0, retired_count = 0, emptied_count = 0;
    t->emptied = arena_alloc(s->memory, (count + 1) * sizeof *t->emptied);
    t->retired = arena_alloc(s->memory, (count + 1) * sizeof *t->retired);
    for (size_t i = 0; i < count; i++) {
        const column *kept = &stored->columns[i];
        if (g_strv_contains(OWN_COLUMNS, kept->name) || schema_find(t->schema, kept->name) >= 0)
            continue;
        add_nullable(t->schema, kept->name, kept->type);
        const mirrored_column *c = find_column(t, kept->name);
        const table_override *o = t->override;
        if (!c && o && names_column(o->hash, kept->name))
            t->hashed[g_strv_length((char **)t->hashed)] = kept->name;
        if (c ? c->is_excluded : o && names_column(o->exclude, kept->name))
            t->emptied[emptied_count++] = kept->name;
        else
            t->retired[retired_count++] = kept->name;
    }
}

bool layout_needs_rebuild(const mirrored_table *t) {
    const schema *stored = table_schema(t->stored);
    g_autoptr(schema) evolved = NULL;
    g_autoptr(tarn_error) unfit = stored ? schema_evolve(stored, t->schema, &evolved) : NULL;
    return unfit != NULL;
}

static tarn_error *shape_dataset(const survey *s, mirrored_table *t, const schema *selected) {
    const schema *stored = table_schema(t->stored);
    if (stored && schema_find(stored, DELETED_COLUMN) < 0)
        return error_hint(error_new(TARN_INVALID, "a dataset that no source wrote has this id"),
                          "give the source another prefix, or move that dataset away: `tarn rename "
                          "%s NEW`, then `tarn drop %s --yes` to free its id",
                          t->dataset_id, t->dataset_id);
    t->schema = schema_copy(selected);
    keep_stored_columns(s, t);
    if (selected->key_count == 0) {
        add_nullable(t->schema, ROW_KEY_COLUMN, (column_type){.kind = TYPE_STRING});
        add_to_key(t->schema, ROW_KEY_COLUMN);
    }
    schema_add_column(t->schema, DELETED_COLUMN, (column_type){.kind = TYPE_BOOLEAN}, false);
    add_nullable(t->schema, SYNCED_AT_COLUMN, (column_type){.kind = TYPE_TIMESTAMP});
    add_nullable(t->schema, RAW_COLUMN, (column_type){.kind = TYPE_JSON});
    TRY(schema_validate(t->schema));
    t->needs_rebuild = layout_needs_rebuild(t);
    return NULL;
}

static tarn_error *choose_method(const survey *s, mirrored_table *t, bool has_key) {
    table_plan *plan = &t->plan;
    const table_override *o = t->override;
    mirrored_column *cursor = plan->table->cursor ? find_column(t, plan->table->cursor) : NULL;
    if (o && o->cursor)
        TRY(need_column(t, o->cursor, &cursor));
    if (cursor && cursor->is_hashed)
        return error_hint(
            error_new(TARN_INVALID,
                      "the cursor %s is hashed, but its highest value would be stored as it is",
                      cursor->name),
            "name another cursor");
    plan->cursor = cursor && has_key ? cursor->source : NULL;
    plan->where = o ? o->where : NULL;
    plan->lookback_us = o && o->lookback_us != NOT_SET ? o->lookback_us : plan->table->lookback_us;
    plan->note = plan->table->note;
    if (!has_key && !plan->note)
        plan->note = "it has no key; a primary_key in its overrides would give it one";
    if (plan->table->has_log && !(o && o->cursor))
        plan->follows = READ_LOG;
    else
        plan->follows = plan->cursor ? READ_CURSOR : READ_COMPLETE;
    if (s->ops->review)
        s->ops->review(s->connector, plan);
    if (!has_key)
        plan->follows = READ_COMPLETE;
    return NULL;
}

static const char *digest_shape(const survey *s, const mirrored_table *t) {
    const table_plan *plan = &t->plan;
    g_autoptr(json) shape = json_new_array();
    json_push(shape, json_new_string(s->record->identity));
    json_push(shape, json_new_string(s->source->from->ops->type));
    json_push(shape, run_text_to_json(plan->table->id));
    json_push(shape, json_new_boolean(s->source->removes_deleted));
    json_push(shape, json_new_int(plan->follows));
    json_push(shape, run_text_to_json(plan->cursor ? plan->cursor->name : NULL));
    json_push(shape, json_new_string(plan->where));
    json_push(shape, schema_to_json(t->input));
    for (size_t i = 0; i < plan->column_count; i++)
        json_push(shape, run_text_to_json(plan->columns[i]->id));
    for (const char **name = t->hashed; *name; name++)
        json_push(shape, json_new_string(*name));
    if (plan->table->edition && plan->follows != READ_COMPLETE)
        json_push(shape, run_text_to_json(plan->table->edition));
    if (t->entry->generation)
        json_push(shape, json_new_int(t->entry->generation));
    g_autofree char *text = json_to_text(shape);
    const char *key = *t->hashed && s->secret_key ? s->secret_key : "";
    g_autofree char *digest =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key), text, -1);
    return arena_strndup(s->memory, digest, SHAPE_DIGITS);
}

tarn_error *layout_plan(survey *s, mirrored_table *t) {
    g_autoptr(GPtrArray) key = g_ptr_array_new();
    TRY(choose_key(t, key));
    g_autoptr(schema) input = select_columns(s, t, key);
    if (input->column_count == 0)
        return error_hint(error_new(TARN_INVALID, "it has no column to read"),
                          "list it in exclude_tables");
    TRY(shape_dataset(s, t, input));
    add_nullable(input, RAW_COLUMN, (column_type){.kind = TYPE_JSON});
    t->plan.schema = input;
    t->plan.hashed = t->hashed;
    TRY(choose_method(s, t, key->len > 0));
    if (*t->hashed && !s->secret_key && !workspace_observers(s->runner->workspace)->only_reads)
        TRY(secret_key_load(project_settings_of(workspace_project(s->runner->workspace)),
                            &s->secret_key));
    t->input = g_steal_pointer(&input);
    t->shape = digest_shape(s, t);
    return NULL;
}

bool layout_is_plain(const mirrored_table *t, const size_t *columns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (g_strv_contains(t->hashed, t->input->columns[columns[i]].name))
            return false;
    }
    return count > 0;
}

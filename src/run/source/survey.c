#include "run/source/survey.h"

#include "base/clock.h"
#include "base/text.h"
#include "run/core/account_reads.h"

static void mirrored_table_free(void *self) {
    mirrored_table *t = self;
    error_free(t->fault);
    json_free(t->idle_at);
    mirrored_table_forget_stored(t);
    schema_unref(t->input);
    schema_unref(t->schema);
}

void survey_disconnect(survey *s) {
    if (s->connector)
        s->source->from->ops->close(g_steal_pointer(&s->connector));
}

static void survey_clear(void *self) {
    survey *s = self;
    survey_disconnect(s);
    g_clear_pointer(&s->accounts, g_ptr_array_unref);
    g_ptr_array_unref(s->tables);
    g_ptr_array_unref(s->catalog.tables);
    source_record_free(s->record);
    arena_free(s->memory);
    g_free(s->secret_key);
    cut_free(s->cut);
}

survey *survey_ref(survey *s) {
    return g_rc_box_acquire(s);
}

void survey_unref(survey *s) {
    if (s)
        g_rc_box_release_full(s, survey_clear);
}

static bool selects(const void *source, const char *name) {
    return source_selects(source, name, false);
}

static void list_known_tables(survey *s) {
    const GPtrArray *entries = s->record->tables;
    known_table *known = arena_alloc(s->memory, (entries->len + 1) * sizeof *known);
    for (guint i = 0; i < entries->len; i++) {
        const table_entry *entry = entries->pdata[i];
        if (!entry->base.is_dropped)
            known[s->request.known_count++] =
                (known_table){.schema = entry->base.from.schema,
                              .name = entry->base.from.name,
                              .id = entry->base.from.id,
                              .is_mirrored = entry->key != NULL,
                              .has_key = g_strcmp0(entry->key, "()") != 0};
    }
    s->request.known = known;
}

static tarn_error *discover(void *context) {
    survey *s = context;
    const connector_def *from = s->source->from;
    survey_disconnect(s);
    g_ptr_array_set_size(s->catalog.tables, 0);
    connector_context host = s->runner->host;
    if (from->uses_oauth) {
        g_clear_pointer(&s->accounts, g_ptr_array_unref);
        TRY(accounts_find_sole(s->runner, from, &s->accounts));
        host.connection = s->accounts->pdata[0];
    }
    TRY(from->ops->open(&host, from->config, &s->connector));
    TRY(s->ops->discover(s->connector, &s->request, s->memory, &s->catalog));
    if (host.connection && !s->catalog.identity) {
        s->catalog.identity = arena_strdup(s->memory, host.connection->account_id);
        if (host.connection->connected_at)
            s->connected_at = arena_strdup(s->memory, host.connection->connected_at);
    }
    return NULL;
}

// Another server's ids and positions mean nothing here.
static void forget_server(source_record *record) {
    json_free(record->memory);
    record->memory = json_new_object();
    for (guint i = 0; i < record->tables->len; i++) {
        table_entry *entry = record->tables->pdata[i];
        entry->base.from.id = NULL;
        entry->generation++;
    }
}

static bool shares_no_trace(const char *const *known, const char *const *found) {
    for (size_t i = 0; known && found && found[i]; i++) {
        if (g_strv_contains(known, found[i]))
            return false;
    }
    return known && found;
}

static tarn_error *refuse_other_server(const survey *s, const char *bound, const char *found) {
    g_autofree char *which =
        g_strcmp0(bound, found) ? g_strdup_printf(": %s, not %s", found, bound) : g_strdup("");
    return error_hint(error_new(TARN_FAILED,
                                "the connector %s now reaches another database than the one that "
                                "was mirrored%s",
                                s->source->from->def.id, which),
                      "if that is meant, `tarn run %s --full` makes the datasets equal to it",
                      s->source->def.id);
}

// Whether the slot was connected again since the last run, and so may hold another account.
static bool note_connection(const survey *s, source_record *record) {
    if (!s->connected_at)
        return false;
    bool is_new = record->connected_at && !g_str_equal(record->connected_at, s->connected_at);
    if (is_new)
        job_warn(s->runner->lake->job,
                 "the slot was connected again, perhaps to another account, so "
                 "every table is read again; auth.account would tell accounts apart");
    record->connected_at = s->connected_at;
    return is_new;
}

static tarn_error *bind_identity(survey *s) {
    source_record *record = s->record;
    const char *bound = record->identity, *found = s->catalog.identity;
    s->is_rebound =
        bound && found &&
        (!g_str_equal(bound, found) || shares_no_trace(record->traces, s->catalog.traces));
    bool has_taken_over = false;
    if (s->is_rebound && s->ops->has_taken_over)
        TRY(s->ops->has_taken_over(s->connector, record->memory, &has_taken_over));
    s->is_rebound &= !has_taken_over;
    if (s->is_rebound && !s->runner->options.full)
        return refuse_other_server(s, bound, found);
    s->is_rebound |= note_connection(s, record);
    if (s->is_rebound)
        forget_server(record);
    if (found && !has_taken_over)
        record->identity = found;
    if (s->catalog.traces)
        record->traces = s->catalog.traces;
    return NULL;
}

// A misspelt name must not let a column through that was to be excluded or hashed.
static tarn_error *check_table_names(const survey *s) {
    const GPtrArray *tables = s->record->tables;
    g_autofree const char **names = g_new0(const char *, tables->len + 1);
    g_autoptr(GHashTable) known = text_set_new();
    for (guint i = 0; i < tables->len; i++) {
        names[i] = ((const record_entry *)tables->pdata[i])->name;
        g_hash_table_add(known, g_ascii_strdown(names[i], -1));
    }
    for (guint i = 0; i < s->source->tables->len; i++) {
        const options *wanted = s->source->tables->pdata[i];
        g_autofree char *lower = g_ascii_strdown(wanted->text, -1), *shown = options_shown(wanted);
        if (!strpbrk(lower, "*?") && !g_hash_table_contains(known, lower))
            job_warn(s->runner->lake->job, "tables names %s, which the source does not show",
                     shown);
    }
    tarn_error *faults = NULL;
    for (size_t i = 0; i < s->source->override_count; i++) {
        const options *at = s->source->overrides[i].written;
        g_autofree char *lower = g_ascii_strdown(at->key, -1);
        options name = {.kind = OPTIONS_TEXT, .text = at->key, .file = at->file, .line = at->line};
        if (!g_hash_table_contains(known, lower))
            error_add(&faults, options_unknown(&name, "table", names));
    }
    return faults;
}

// One that was never mirrored is only left out.
static void judge_unreadable(const survey *s, mirrored_table *t) {
    const char *why = t->plan.table->unreadable;
    t->is_selected = t->entry->columns->len > 0;
    if (t->is_selected)
        t->fault = error_new(TARN_FAILED, "it can no longer be read: %s", why);
    else
        job_warn(s->runner->lake->job, "%s is left out: %s", t->dataset_id, why);
}

static tarn_error *plan_table(survey *s, mirrored_table *t) {
    t->override = source_override(s->source, t->plan.name);
    t->fault = table_open(s->runner->lake, t->dataset_id, &t->stored);
    if (t->fault)
        return NULL;
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    names_match_columns(s, t, gone);
    t->fault = layout_apply_overrides(t);
    if (t->fault)
        return NULL;
    TRY(changes_of_columns(s, t, gone));
    const source_table *from = t->plan.table;
    source_record_set_origin(s->record, &t->entry->base, from->schema, from->name, from->id);
    error_add(&t->fault, layout_plan(s, t));
    return NULL;
}

static tarn_error *plan_tables(survey *s) {
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    names_match_tables(s, gone);
    TRY(check_table_names(s));
    g_array_set_size(s->record->waiting, 0);
    TRY(changes_of_tables(s, gone));
    for (guint i = 0; i < s->tables->len; i++) {
        mirrored_table *t = s->tables->pdata[i];
        TRY(job_check(s->runner->lake->job));
        if (t->is_selected && t->plan.table->unreadable)
            judge_unreadable(s, t);
        else if (t->is_selected)
            TRY(plan_table(s, t));
    }
    return NULL;
}

static tarn_error *take_survey(const runner *r, const source_def *source, bool changes_nothing,
                               commit_series *series, survey **out) {
    g_autoptr(survey) s = g_rc_box_new(survey);
    *s = (survey){.runner = r,
                  .source = source,
                  .changes_nothing = changes_nothing,
                  .series = series,
                  .request = {.source_id = source->def.id,
                              .definition = source->def.options,
                              .selects = selects,
                              .context = source,
                              .is_followed = series || (changes_nothing && source->follows &&
                                                        !r->options.dry_run)},
                  .ops = source->from->ops->source,
                  .memory = arena_new(),
                  .catalog = {.tables = g_ptr_array_new()},
                  .tables = g_ptr_array_new_with_free_func(mirrored_table_free)};
    TRY(source_record_load(r->lake, source->def.id, &s->record));
    list_known_tables(s);
    // A follower has retries of its own.
    TRY(load_retry(r->lake->job, changes_nothing || series ? 0 : source->policy.retries, discover,
                   s));
    TRY(bind_identity(s));
    TRY(plan_tables(s));
    if (!changes_nothing)
        TRY(source_record_save(s->record));
    *out = g_steal_pointer(&s);
    return NULL;
}

tarn_error *survey_open(const runner *r, const source_def *source, bool changes_nothing,
                        survey **out) {
    return take_survey(r, source, changes_nothing, NULL, out);
}

tarn_error *survey_open_followed(const runner *r, const source_def *source, commit_series *series,
                                 survey **out) {
    return take_survey(r, source, false, series, out);
}

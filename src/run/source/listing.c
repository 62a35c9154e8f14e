// `tarn tables` and `tarn check --connect`: they connect and plan, and change nothing.
#include "project/transform/export.h"
#include "run/source/source.h"
#include "run/source/survey.h"

static const char *const method_names[] = {
    [READ_COMPLETE] = "complete", [READ_CURSOR] = "cursor", [READ_LOG] = "log"};

static runner idle_runner(workspace *w) {
    lake *l = workspace_lake(w);
    return (runner){.workspace = w, .lake = l, .host = load_host(w, l)};
}

static json *key_to_json(const mirrored_table *t) {
    json *names = json_new_array();
    const source_table *from = t->plan.table;
    for (size_t i = 0; t->input && i < t->input->key_count; i++)
        json_push(names, json_new_string(t->input->columns[t->input->key[i]].name));
    for (size_t i = 0; !t->input && i < from->key_count; i++)
        json_push(names, run_text_to_json(from->columns[from->key[i]].name));
    return names;
}

static json *mirrored_columns(const mirrored_table *t) {
    json *list = json_new_array();
    for (size_t i = 0; t->input && i < t->plan.column_count; i++) {
        json *c = json_push(list, json_new_object());
        g_autofree char *type = type_to_text(t->input->columns[i].type);
        json_add(c, "name", json_new_string(t->input->columns[i].name));
        json_add(c, "type", json_new_string(type));
        json_add(c, "source_type", run_text_to_json(t->plan.columns[i]->source_type));
    }
    return list;
}

static const char *note_of(const mirrored_table *t) {
    const source_table *from = t->plan.table;
    if (t->fault)
        return t->fault->message;
    if (from->unreadable)
        return from->unreadable;
    if (t->is_selected)
        return t->plan.note;
    return from->is_view ? "a view is read only where tables names it exactly" : "not selected";
}

static json *table_to_json(const mirrored_table *t) {
    const table_plan *plan = &t->plan;
    const source_table *from = plan->table;
    json *object = json_new_object();
    json_add(object, "table", json_new_string(plan->name));
    json_add(object, "dataset", json_new_string(t->is_selected ? t->dataset_id : NULL));
    json_add(object, "source_schema", run_text_to_json(from->schema));
    json_add(object, "source_name", run_text_to_json(from->name));
    json_add(object, "view", json_new_boolean(from->is_view));
    json_add(object, "selected", json_new_boolean(t->is_selected));
    json_add(object, "estimated_rows",
             from->estimated_rows < 0 ? NULL : json_new_int(from->estimated_rows));
    json_add(object, "key", key_to_json(t));
    json_add(object, "read", json_new_string(t->input ? method_names[plan->follows] : NULL));
    json_add(object, "cursor",
             run_text_to_json(plan->follows == READ_CURSOR ? plan->cursor->name : NULL));
    json_add(object, "suggested_cursor",
             run_text_to_json(plan->follows == READ_COMPLETE ? from->suggested_cursor : NULL));
    json_add(object, "note", run_text_to_json(note_of(t)));
    json_add(object, "columns", mirrored_columns(t));
    return object;
}

tarn_error *source_list_tables(workspace *w, const source_def *source, json **out) {
    TRY(definition_check_usable(&source->def));
    runner r = idle_runner(w);
    g_autoptr(survey) s = NULL;
    TRY_AS(survey_open(&r, source, true, &s), "%s", source->def.id);
    *out = json_new_array();
    for (guint i = 0; i < s->tables->len; i++)
        json_push(*out, table_to_json(s->tables->pdata[i]));
    return NULL;
}

static bool selects_none(G_GNUC_UNUSED const void *context, G_GNUC_UNUSED const char *name) {
    return false;
}

static tarn_error *reach(const connector_ops *ops, void *opened, arena *memory) {
    if (!ops->source)
        return ops->reach ? ops->reach(opened) : NULL;
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    return ops->source->discover(opened, &(source_request){.selects = selects_none}, memory,
                                 &(source_catalog){.tables = tables});
}

// One under OAuth has no credential of its own to try.
static tarn_error *try_connector(const runner *r, const connector_def *connector, bool has_source) {
    TRY(definition_check_usable(&connector->def));
    g_autoptr(arena) memory = arena_new();
    void *opened = NULL;
    tarn_error *error = connector->ops->open(&r->host, connector->config, &opened);
    if (!error) {
        error = has_source || connector->uses_oauth ? NULL : reach(connector->ops, opened, memory);
        connector->ops->close(opened);
    }
    return error_wrap(error, "connector %s", connector->def.id);
}

// An export to the connector, if no sync or source reads from it. Its file need not be there yet.
static const export_def *find_only_use(const project *p, const connector_def *connector) {
    const export_def *found = NULL;
    for (definition_kind kind = DEFINITION_SYNC; kind < DEFINITION_KINDS; kind++) {
        const GPtrArray *all = project_definitions(p, kind);
        for (guint i = 0; i < all->len; i++) {
            if (!g_ptr_array_find(((const definition *)all->pdata[i])->uses, connector, NULL))
                continue;
            if (kind != DEFINITION_EXPORT)
                return NULL;
            found = all->pdata[i];
        }
    }
    return found;
}

static tarn_error *try_target(const runner *r, const export_def *e) {
    TRY(definition_check_usable(&e->def));
    void *opened = NULL;
    TRY_AS(e->to->ops->target->open(&r->host, e->to->config, e->write, &opened), "connector %s",
           e->to->def.id);
    e->to->ops->target->close(opened);
    return NULL;
}

static void assume_columns(binder *b, const mirrored_table *t) {
    g_autoptr(schema) columns = schema_copy(t->schema);
    g_free(columns->columns[--columns->column_count].name); // RAW_COLUMN comes on first need.
    binder_assume(b, t->dataset_id, columns);
}

static tarn_error *try_source(const runner *r, const source_def *source, binder *b) {
    TRY(definition_check_usable(&source->def));
    g_autoptr(survey) s = NULL;
    TRY_AS(survey_open(r, source, true, &s), "source %s", source->def.id);
    tarn_error *faults = s->ops->check_rights ? s->ops->check_rights(s->connector) : NULL;
    faults = error_wrap(faults, "source %s", source->def.id);
    for (guint i = 0; i < s->tables->len; i++) {
        const mirrored_table *t = s->tables->pdata[i];
        if (t->fault)
            error_add(&faults, error_wrap(error_copy(t->fault), "%s", t->dataset_id));
        else if (t->input && !table_schema(t->stored))
            assume_columns(b, t);
    }
    return faults;
}

tarn_error *connectors_try(workspace *w, binder *b) {
    runner r = idle_runner(w);
    const GPtrArray *connectors = project_definitions(workspace_project(w), DEFINITION_CONNECTOR);
    const GPtrArray *sources = project_definitions(workspace_project(w), DEFINITION_SOURCE);
    tarn_error *faults = NULL;
    for (guint i = 0; i < connectors->len; i++) {
        bool has_source = false;
        for (guint k = 0; k < sources->len; k++)
            has_source |= ((const source_def *)sources->pdata[k])->from == connectors->pdata[i];
        const export_def *only = find_only_use(workspace_project(w), connectors->pdata[i]);
        tarn_error *fault =
            only ? try_target(&r, only) : try_connector(&r, connectors->pdata[i], has_source);
        error_add(&faults, fault);
        for (guint k = 0; !fault && k < sources->len; k++) {
            const source_def *source = sources->pdata[k];
            if (source->from == connectors->pdata[i])
                error_add(&faults, try_source(&r, source, b));
        }
    }
    return faults;
}

#include "project/transform/order.h"

#include "project/ingest/history.h"
#include "project/transform/export.h"
#include "project/transform/projection.h"

typedef struct {
    GHashTable *within;     // If not NULL, all that is ordered. Histories between them count too.
    bool takes_loose_steps; // Those that no pipeline runs.
    bool ignores_checks;    // What only checks read does not count.
    GHashTable *previous;   // A definition to one more that it comes after. May be NULL.
    GHashTable *seen;
    GPtrArray *order;
} sorter;

static sorter sorter_new(void) {
    return (sorter){.seen = g_hash_table_new(NULL, NULL), .order = g_ptr_array_new()};
}

static GPtrArray *sorter_finish(sorter *s) {
    g_hash_table_unref(s->seen);
    return s->order;
}

static void add_input_writers(const step_def *step, bool with_checks, GPtrArray *writers) {
    if (with_checks)
        g_ptr_array_extend(writers, step->def.after, NULL, NULL);
    for (size_t i = 0; i < step->input_count; i++) {
        if (step->inputs[i].dataset)
            g_ptr_array_extend(writers, step->inputs[i].dataset->writers, NULL, NULL);
    }
}

// Whether the pipeline runs the history that writes `read` itself.
static bool keeps_current(const pipeline_def *pipeline, const dataset_def *read) {
    for (size_t i = 0; i < pipeline->step_count; i++)
        if (pipeline->steps[i]->output == read)
            return true;
    return false;
}

static GPtrArray *needs_of_pipeline(const pipeline_def *pipeline, bool with_checks) {
    g_autoptr(GPtrArray) writers = g_ptr_array_new();
    for (size_t i = 0; i < pipeline->step_count; i++)
        add_input_writers(pipeline->steps[i], with_checks, writers);
    GPtrArray *needs = g_ptr_array_new();
    for (guint i = 0; i < writers->len; i++) {
        definition *writer = writers->pdata[i];
        if (writer->kind == DEFINITION_HISTORY &&
            keeps_current(pipeline, ((step_def *)writer)->output))
            continue;
        if (writer->kind != DEFINITION_STEP)
            g_ptr_array_add(needs, writer);
        else if (!g_ptr_array_find(((step_def *)writer)->pipelines, pipeline, NULL))
            g_ptr_array_extend(needs, ((step_def *)writer)->pipelines, NULL, NULL);
    }
    return needs;
}

GPtrArray *order_runs_that_write(const dataset_def *read) {
    GPtrArray *needs = g_ptr_array_new();
    for (guint i = 0; read && i < read->writers->len; i++) {
        definition *writer = read->writers->pdata[i];
        if (writer->kind == DEFINITION_STEP && ((step_def *)writer)->pipelines->len > 0)
            g_ptr_array_extend(needs, ((step_def *)writer)->pipelines, NULL, NULL);
        else
            g_ptr_array_add(needs, writer);
    }
    return needs;
}

// `by_steps` asks for the steps that write its input, and not for their pipelines.
static GPtrArray *needs_of_history(const history_def *h, bool by_steps) {
    if (!h->source && !by_steps)
        return order_runs_that_write(h->step.inputs->dataset);
    GPtrArray *needs = g_ptr_array_new();
    if (h->source)
        g_ptr_array_add(needs, (source_def *)h->source);
    else
        g_ptr_array_extend(needs, h->step.inputs->dataset->writers, NULL, NULL);
    return needs;
}

static GPtrArray *needs_of_export(const export_def *e) {
    GPtrArray *needs = g_ptr_array_copy(e->finders, NULL, NULL);
    for (guint i = 0; i < e->reads->len; i++)
        g_ptr_array_extend_and_steal(needs, order_runs_that_write(e->reads->pdata[i]));
    return needs;
}

static GPtrArray *needs_of(const definition *d, bool with_checks, bool by_steps) {
    if (d->kind == DEFINITION_HISTORY)
        return needs_of_history((const history_def *)d, by_steps);
    if (d->kind == DEFINITION_EXPORT)
        return needs_of_export((const export_def *)d);
    if (d->kind == DEFINITION_PROJECTION)
        return order_runs_that_write(((const projection_def *)d)->dataset);
    if (d->kind == DEFINITION_PIPELINE)
        return needs_of_pipeline((const pipeline_def *)d, with_checks);
    GPtrArray *needs =
        order_runs_that_write(d->kind == DEFINITION_SYNC ? ((const sync_def *)d)->parent : NULL);
    if (d->kind == DEFINITION_STEP)
        add_input_writers((const step_def *)d, with_checks, needs);
    else if (with_checks)
        g_ptr_array_extend(needs, d->after, NULL, NULL);
    return needs;
}

static bool counts(const sorter *s, const definition *d) {
    if (s->within)
        return g_hash_table_contains(s->within, d) || d->kind == DEFINITION_HISTORY;
    if (d->kind == DEFINITION_WEBHOOK) // Only its sender starts it.
        return false;
    return d->kind != DEFINITION_STEP || s->takes_loose_steps ||
           ((const step_def *)d)->pipelines->len > 0;
}

typedef struct {
    const definition *definition;
    GPtrArray *needs;
    guint next;
} visit;

static void enter(sorter *s, GArray *path, const definition *d) {
    if (!g_hash_table_add(s->seen, (definition *)d))
        return;
    visit v = {d, needs_of(d, !s->ignores_checks, s->within || s->takes_loose_steps), 0};
    if (s->previous && g_hash_table_contains(s->previous, d))
        g_ptr_array_insert(v.needs, 0, g_hash_table_lookup(s->previous, d));
    g_array_append_val(path, v);
}

// Depth first, with a stack of its own, since a chain may be of any length.
static void sorter_add(sorter *s, const definition *start) {
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(visit));
    enter(s, path, start);
    while (path->len > 0) {
        visit *top = &g_array_index(path, visit, path->len - 1);
        if (top->next < top->needs->len) {
            const definition *needed = top->needs->pdata[top->next++];
            if (counts(s, needed))
                enter(s, path, needed);
            continue;
        }
        if (!s->within || g_hash_table_contains(s->within, top->definition))
            g_ptr_array_add(s->order, (definition *)top->definition);
        g_ptr_array_unref(top->needs);
        g_array_set_size(path, path->len - 1);
    }
}

static void sorter_add_all(sorter *s, const GPtrArray *definitions) {
    for (guint i = 0; i < definitions->len; i++)
        sorter_add(s, definitions->pdata[i]);
}

GPtrArray *order_steps_keeping(const GPtrArray *steps, const GPtrArray *in_turn) {
    g_autoptr(GHashTable) previous = g_hash_table_new(NULL, NULL);
    for (guint i = 1; in_turn && i < in_turn->len; i++)
        g_hash_table_insert(previous, in_turn->pdata[i], in_turn->pdata[i - 1]);
    g_autoptr(GHashTable) within = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < steps->len; i++)
        g_hash_table_add(within, steps->pdata[i]);
    sorter s = sorter_new();
    s.within = within;
    s.previous = previous;
    sorter_add_all(&s, steps);
    return sorter_finish(&s);
}

GPtrArray *order_steps(const GPtrArray *steps) {
    return order_steps_keeping(steps, NULL);
}

GPtrArray *step_input_writers(const step_def *step) {
    GPtrArray *writers = g_ptr_array_new();
    for (size_t i = 0; i < step->input_count; i++)
        for (const dataset_def *read = step->inputs[i].dataset; read; read = read->history_of)
            g_ptr_array_extend(writers, read->writers, NULL, NULL);
    while (g_ptr_array_remove(writers, (step_def *)step))
        continue;
    return writers;
}

const definition *step_find_dependency(const step_def *step, GHashTable *among) {
    g_autoptr(GPtrArray) writers = step_input_writers(step);
    for (guint i = 0; i < writers->len; i++)
        if (g_hash_table_contains(among, writers->pdata[i]))
            return writers->pdata[i];
    return NULL;
}

char *project_describe_loose_steps(const project *p) {
    enum {
        MOST_NAMED = 10
    };
    const GPtrArray *steps = project_definitions(p, DEFINITION_STEP);
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        if (step->pipelines->len == 0 && count++ < MOST_NAMED)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", step->def.id);
    }
    if (count > MOST_NAMED)
        g_string_append_printf(names, " and %u more", count - MOST_NAMED);
    return count ? g_strdup_printf("in no pipeline, and so run only when named: %s; a pipeline "
                                   "with steps: [\"*\"] takes every step",
                                   names->str)
                 : NULL;
}

GPtrArray *project_run_order(const project *p) {
    sorter s = sorter_new();
    sorter_add_all(&s, project_definitions(p, DEFINITION_SYNC));
    sorter_add_all(&s, project_definitions(p, DEFINITION_SOURCE));
    sorter_add_all(&s, project_definitions(p, DEFINITION_PIPELINE));
    sorter_add_all(&s, project_definitions(p, DEFINITION_PROJECTION));
    sorter_add_all(&s, project_definitions(p, DEFINITION_HISTORY));
    sorter_add_all(&s, project_definitions(p, DEFINITION_EXPORT));
    return sorter_finish(&s);
}

static GPtrArray *order_before(const definition *target, bool ignores_checks) {
    sorter s = sorter_new();
    s.ignores_checks = ignores_checks;
    s.takes_loose_steps = true;
    sorter_add(&s, target);
    g_ptr_array_remove_index(s.order, s.order->len - 1);
    return sorter_finish(&s);
}

GPtrArray *project_upstream(const definition *target) {
    return order_before(target, false);
}

GPtrArray *project_needed(const definition *target) {
    return order_before(target, true);
}

char *order_describe_cycle(const definition *reader, const definition *writer) {
    // Breadth first from the writer, so that the way back to the reader is a shortest one.
    g_autoptr(GHashTable) needed_by = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (definition *)writer);
    g_hash_table_insert(needed_by, (definition *)writer, NULL);
    for (guint i = 0; i < reached->len && !g_hash_table_contains(needed_by, reader); i++) {
        g_autoptr(GPtrArray) needs = needs_of(reached->pdata[i], true, true);
        for (guint k = 0; k < needs->len; k++) {
            if (g_hash_table_contains(needed_by, needs->pdata[k]))
                continue;
            g_hash_table_insert(needed_by, needs->pdata[k], reached->pdata[i]);
            g_ptr_array_add(reached, needs->pdata[k]);
        }
    }
    if (!g_hash_table_contains(needed_by, reader))
        return NULL;
    GString *path = g_string_new(reader->id);
    for (const definition *d = reader; (d = g_hash_table_lookup(needed_by, d));)
        g_string_append_printf(path, " -> %s", d->id);
    g_string_append_printf(path, " -> %s", reader->id);
    return g_string_free(path, FALSE);
}

#include "run/plan/choice.h"

#include "project/transform/order.h"
#include "run/step/provenance.h"

static bool is_named(const plan_request *request, const step_def *step) {
    return request->steps && g_ptr_array_find((GPtrArray *)request->steps, step, NULL);
}

// Whether an input is declared with other columns than it has stored.
static tarn_error *find_redeclared_input(lake *l, const step_def *step, bool *found) {
    for (size_t i = 0; i < step->input_count && !*found; i++) {
        const dataset_def *input = step->inputs[i].dataset;
        if (!input->schema || input == step->output)
            continue;
        g_autoptr(table) t = NULL;
        TRY(table_open(l, input->def.id, &t));
        g_autoptr(schema) seen = NULL;
        TRY(query_input_columns(
            &(query_input){.dataset_id = input->def.id, .table = t, .schema = input->schema},
            &seen));
        *found = table_schema(t) && !schema_same_columns(table_schema(t), seen);
    }
    return NULL;
}

// Opens `m->stored`, and gives the model a reason if it has one of its own.
static tarn_error *examine(const project *p, lake *l, const plan_request *request,
                           planned_model *m) {
    const step_def *step = m->step;
    TRY(table_open(l, step->output->def.id, &m->stored));
    rebuild_reason reason = provenance_compare_definition(l->engine, p, step, m->stored);
    if (reason == REBUILD_UNRECORDED)
        planned_model_note(m, "an older Tarn built it, so whether it was edited is not known");
    bool is_first =
        table_version(m->stored)->number == NO_VERSION || step->output->writers->len > 1;
    // The digest of a program's definition leaves out its code.
    bool may_be_edited = !step->sql && request->programs && is_named(request, step);
    bool has_other_columns = false;
    if (reason == REBUILD_NEW && is_first)
        m->reason = "new";
    else if (reason != REBUILD_NONE || may_be_edited)
        m->reason = "definition";
    else
        TRY(find_redeclared_input(l, step, &has_other_columns));
    if (has_other_columns)
        m->reason = "input";
    return NULL;
}

static bool is_read_by_any(const step_def *step, GHashTable *readers) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, readers);
    for (void *reader; g_hash_table_iter_next(&each, &reader, NULL);)
        if (step_reads_output_of(reader, step))
            return true;
    return false;
}

// The steps whose edits count: all, or those that are named and those that they read.
static GHashTable *find_in_scope(const GPtrArray *all, const plan_request *request) {
    GHashTable *scope = g_hash_table_new(NULL, NULL);
    for (guint i = all->len; i-- > 0;) {
        const step_def *step = ((const planned_model *)all->pdata[i])->step;
        if (!request->steps || is_named(request, step) || is_read_by_any(step, scope))
            g_hash_table_add(scope, (step_def *)step);
    }
    return scope;
}

static bool reads_any(const step_def *step, const GPtrArray *all, guint count, GHashTable *among) {
    for (guint i = 0; i < count; i++) {
        const step_def *writer = ((const planned_model *)all->pdata[i])->step;
        if (step_reads_output_of(step, writer) && g_hash_table_contains(among, writer))
            return true;
    }
    return false;
}

// What a variable that is not set would have filled in is not known.
static tarn_error *examine_if_usable(const project *p, lake *l, const plan_request *request,
                                     planned_model *m) {
    g_autoptr(tarn_error) unusable = definition_check_usable(&m->step->def);
    if (unusable)
        job_warn(l->job, "whether %s was edited is not known: %s", m->step->def.id,
                 unusable->message);
    else
        TRY_AS(examine(p, l, request, m), "%s", m->step->def.id);
    return NULL;
}

tarn_error *plan_choose(const project *p, lake *l, const plan_request *request, GPtrArray **out) {
    g_autoptr(GPtrArray) steps = order_steps(project_definitions(p, DEFINITION_STEP));
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)planned_model_free);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        if (step->def.kind == DEFINITION_STEP && step->output)
            g_ptr_array_add(all, planned_model_new(step));
    }
    g_autoptr(GHashTable) scope = find_in_scope(all, request);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++) {
        TRY(job_check(l->job));
        planned_model *m = all->pdata[i];
        bool follows = reads_any(m->step, all, i, chosen);
        if (follows || g_hash_table_contains(scope, m->step))
            TRY(examine_if_usable(p, l, request, m));
        m->is_edited = m->reason != NULL;
        m->reason = m->reason ?: follows ? "input" : NULL;
        if (m->reason)
            g_hash_table_add(chosen, (step_def *)m->step);
    }
    // An edited reader may need an edit, or a new model, that the named ones do not.
    g_autoptr(GHashTable) edited = g_hash_table_new(NULL, NULL);
    for (guint i = all->len; i-- > 0;) {
        planned_model *m = all->pdata[i];
        if (!m->reason && !g_hash_table_contains(scope, m->step) &&
            is_read_by_any(m->step, edited)) {
            TRY(m->stored ? NULL : examine_if_usable(p, l, request, m));
            m->is_edited = m->reason != NULL;
        }
        if (m->is_edited)
            g_hash_table_add(edited, (step_def *)m->step);
        if (!m->reason)
            g_ptr_array_remove_index(all, i);
    }
    *out = g_steal_pointer(&all);
    return NULL;
}

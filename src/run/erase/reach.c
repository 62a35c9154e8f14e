#include "run/erase/reach.h"

#include "base/text.h"
#include "model/schema/history_columns.h"
#include "project/ingest/history.h"
#include "run/consumers/history_position.h"
#include "run/consumers/projection_record.h"
#include "run/core/erasures.h"
#include "run/projection/telemetry.h"

typedef struct {
    const project *project;
    lake *lake;
    const subject_def *subject;
    bool may_rebuild;
    json *unreached;
    GPtrArray *ids;      // Of all tables, stored or declared.
    json *former_ids;    // For those that were renamed, the ids that they had.
    GHashTable *visited; // From one of those to its reached_table, or to NULL.
    GPtrArray *found;
    tarn_error *faults;
} reaching;

void unreached_add(json *unreached, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    if (!json_lists(unreached, valid))
        json_push(unreached, json_new_string(valid));
}

static void reached_table_free(reached_table *r) {
    g_free(r->id);
    json_free(r->columns);
    g_ptr_array_unref(r->inputs);
    g_ptr_array_unref(r->steps);
    g_free(r);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(reached_table, reached_table_free)

const step_input *reach_find_input(const step_def *step, const char *dataset_id) {
    const step_input *found = NULL;
    for (const step_input *in = step->inputs; in < step->inputs + step->input_count; in++)
        if (in->dataset && text_same_name(in->dataset->def.id, dataset_id) &&
            (!found || in->only_changes))
            found = in;
    return found;
}

static tarn_error *visit(reaching *all, const char *id, reached_table **out);

static tarn_error *add_input(reaching *all, reached_table *r, const char *input_id) {
    int index = text_find_name(all->ids, input_id);
    reached_table *input = NULL;
    if (index >= 0)
        TRY(visit(all, all->ids->pdata[index], &input));
    if (input && !input->is_exempt && !g_ptr_array_find(r->inputs, input, NULL))
        g_ptr_array_add(r->inputs, input);
    return NULL;
}

static tarn_error *add_declared_inputs(reaching *all, reached_table *r) {
    const GPtrArray *steps = project_definitions(all->project, DEFINITION_STEP);
    for (guint i = 0; i < steps->len; i++) {
        const step_def *step = steps->pdata[i];
        if (!step->output || !text_same_name(step->output->def.id, r->id))
            continue;
        g_ptr_array_add(r->steps, (void *)step);
        for (size_t k = 0; k < step->input_count; k++)
            if (step->inputs[k].dataset)
                TRY(add_input(all, r, step->inputs[k].dataset->def.id));
    }
    const GPtrArray *projections = project_definitions(all->project, DEFINITION_PROJECTION);
    for (guint i = 0; i < projections->len; i++) {
        const projection_def *d = projections->pdata[i];
        g_autofree char *id = d->about && d->dataset ? telemetry_dataset_id(d) : NULL;
        if (g_strcmp0(id, r->id) == 0) {
            r->telemetry = d;
            TRY(add_input(all, r, d->dataset->def.id));
        }
    }
    return NULL;
}

// Its rows may also be from definitions that have since changed, or are gone.
static tarn_error *add_stored_inputs(reaching *all, reached_table *r, const table *t) {
    g_autoptr(arena) memory = arena_new();
    history_position at = {0};
    if (g_str_has_prefix(r->id, HISTORY_PREFIX))
        TRY(history_position_read(t, memory, &at));
    r->is_history = at.input_identity || project_history(all->project, r->id);
    if (r->is_history)
        return add_input(all, r, r->id + strlen(HISTORY_PREFIX));
    g_autoptr(GPtrArray) ids = table_input_ids(t);
    for (guint i = 0; i < ids->len; i++) {
        TRY(add_input(all, r, ids->pdata[i]));
        for (size_t k = 0; k < json_count(all->former_ids); k++)
            if (json_lists(json_at(all->former_ids, k), ids->pdata[i]))
                TRY(add_input(all, r, json_key_at(all->former_ids, k)));
    }
    return NULL;
}

static bool is_computed(const reached_table *r, const schema *stored) {
    const step_def *step = r->steps->len == 1 ? r->steps->pdata[0] : NULL;
    if (!step || step->output->writers->len > 1 || (stored && stored->sequence >= 0) ||
        reach_find_input(step, r->id))
        return false;
    bool replaces = step->policy.mode == MODE_SNAPSHOT;
    for (guint i = 0; i < r->inputs->len; i++) {
        const step_input *in = reach_find_input(step, ((reached_table *)r->inputs->pdata[i])->id);
        bool has_old_rows = in && in->has_old_rows;
        if (replaces ? has_old_rows : !(has_old_rows && step->deleted_when))
            return false;
    }
    return true;
}

static void refuse(reaching *all, const reached_table *r, const char *listed_id, const char *cause,
                   const char *other_way) {
    const reached_table *input = r->inputs->pdata[0];
    tarn_error *e = error_new(TARN_INVALID, "%s is made from %s, and %s", r->id, input->id, cause);
    error_add(
        &all->faults,
        error_hint(e,
                   "in the subject %s write %s: COLUMN, for the column that tells whose a row "
                   "is, or %s: false if it holds nobody's data%s",
                   all->subject->def.id, listed_id, listed_id, other_way));
}

// For a table in which no column tells whose a row is.
static void find_way(reaching *all, reached_table *r, const schema *stored) {
    const reached_table *input = r->inputs->pdata[0];
    const step_def *step = r->steps->len ? r->steps->pdata[0] : NULL;
    if (r->is_history || r->telemetry)
        refuse(all, r, input->id, "nothing tells whose its rows are", "");
    else if (g_str_has_prefix(r->id, TELEMETRY_FOLDER))
        unreached_add(all->unreached, "the points in %s, whose projection is no longer defined",
                      r->id);
    else if (!step)
        refuse(all, r, r->id, "the step that made it is no longer defined", "; or drop it");
    else if (step->output->writers->len > 1 || stored->sequence >= 0)
        refuse(all, r, r->id, "no run of its step would remove the rows that it has", "");
    else if (!all->may_rebuild)
        refuse(all, r, r->id, "keeps rows that its inputs have lost",
               "; or add --rebuild, which builds it anew from the rows that its inputs have now");
    else
        r->needs_rebuild = true;
}

static void add_columns(reached_table *r, const json *more) {
    for (size_t i = 0; i < json_count(more); i++) {
        r->columns = r->columns ?: json_new_array();
        if (!json_lists(r->columns, json_text(json_at(more, i))))
            json_push(r->columns, json_copy(json_at(more, i)));
    }
}

// A history that is behind may lack a column of its dataset.
static tarn_error *check_columns(const reaching *all, const reached_table *r,
                                 const schema *stored) {
    const reached_table *dataset = r->is_history && r->inputs->len ? r->inputs->pdata[0] : NULL;
    g_autoptr(json) due = json_new_array();
    for (size_t i = 0; i < json_count(r->columns); i++)
        if (!dataset || !json_lists(dataset->columns, json_text(json_at(r->columns, i))))
            json_push(due, json_copy(json_at(r->columns, i)));
    g_autoptr(erased) nobody = erased_new(NULL);
    erased_add_subject(nobody, all->subject->def.id, due);
    return erased_check_columns(nobody, r->id, stored);
}

static void classify(reaching *all, reached_table *r, const table *t) {
    const schema *stored = table_schema(t);
    const reached_table *input = r->inputs->len ? r->inputs->pdata[0] : NULL;
    if (r->columns && stored)
        error_add(&all->faults, check_columns(all, r, stored));
    for (size_t i = 0; stored && i < json_count(r->columns); i++) {
        int at = history_find_column(stored, json_text(json_at(r->columns, i)));
        type_kind kind = at < 0 ? TYPE_STRING : stored->columns[at].type.kind;
        bool is_number = kind == TYPE_INT64 || kind == TYPE_DECIMAL || kind == TYPE_FLOAT64;
        // A mirror keeps what is no number in RAW_COLUMN.
        *(is_number && schema_find(stored, RAW_COLUMN) < 0 ? &r->has_numbers : &r->has_texts) =
            true;
    }
    if (r->is_history && input)
        add_columns(r, input->columns);
    r->is_computed = input && is_computed(r, stored);
    bool has_way = r->columns || r->is_computed || (r->telemetry && input && input->columns);
    if (input && stored && !has_way)
        find_way(all, r, stored);
}

static tarn_error *visit(reaching *all, const char *id, reached_table **out) {
    if (g_hash_table_lookup_extended(all->visited, id, NULL, (void **)out))
        return NULL;
    g_hash_table_insert(all->visited, (char *)id, NULL);
    g_autoptr(reached_table) r = g_new(reached_table, 1);
    *r = (reached_table){g_strdup(id), .inputs = g_ptr_array_new(), .steps = g_ptr_array_new()};
    TRY(add_declared_inputs(all, r));
    const subject_entry *entry = subject_find(all->subject, id);
    g_autoptr(table) t = NULL;
    g_autoptr(tarn_error) e = table_open(all->lake, id, &t);
    bool is_unrelated = !entry && r->inputs->len == 0 && !g_str_has_prefix(id, HISTORY_PREFIX);
    if (e && is_unrelated && (e->kind == TARN_FAILED || error_is(e, CAUSE_DAMAGE))) {
        unreached_add(all->unreached, "%s, which the subject does not list, cannot be opened", id);
        return NULL;
    }
    TRY(g_steal_pointer(&e));
    TRY(add_stored_inputs(all, r, t));
    r->is_stored = table_identity(t) != NULL;
    r->columns = erasures_columns(all->project, all->subject->def.id, t);
    r->is_listed = entry != NULL;
    r->is_exempt = entry && !r->columns;
    if (!r->columns && r->inputs->len == 0)
        return NULL;
    if (!r->is_exempt)
        classify(all, r, t);
    *out = r;
    g_hash_table_insert(all->visited, (char *)id, r);
    g_ptr_array_add(all->found, g_steal_pointer(&r));
    return NULL;
}

static void add_id(GPtrArray *ids, const char *id) {
    if (text_find_name(ids, id) < 0)
        g_ptr_array_add(ids, g_strdup(id));
}

// Histories and telemetry that are not stored yet would be made from the old versions.
static tarn_error *list_ids(const reaching *all, GPtrArray **out) {
    TRY(lake_list_folders(all->lake, out));
    TRY(telemetry_add_stored_ids(all->lake, *out));
    g_autofree const char **declared = project_dataset_ids(all->project);
    for (const char **id = declared; *id; id++)
        add_id(*out, *id);
    for (size_t i = 0; i < all->subject->entry_count; i++)
        add_id(*out, all->subject->entries[i].dataset->def.id);
    for (guint i = 0, count = (*out)->len; i < count; i++) {
        g_autofree char *id = g_strconcat(HISTORY_PREFIX, (char *)(*out)->pdata[i], NULL);
        if (project_keeps_history(all->project, (*out)->pdata[i]))
            add_id(*out, id);
    }
    const GPtrArray *projections = project_definitions(all->project, DEFINITION_PROJECTION);
    for (guint i = 0; i < projections->len; i++) {
        const projection_def *d = projections->pdata[i];
        g_autofree char *id = d->about ? telemetry_dataset_id(d) : NULL;
        if (id)
            add_id(*out, id);
    }
    return NULL;
}

// visit() tells of a table that cannot be opened.
static tarn_error *find_former_ids(lake *l, const GPtrArray *ids, json *out) {
    for (guint i = 0; i < ids->len; i++) {
        g_autoptr(table) t = NULL;
        g_autoptr(tarn_error) e = table_open(l, ids->pdata[i], &t);
        if (e && e->kind != TARN_FAILED && !error_is(e, CAUSE_DAMAGE))
            return g_steal_pointer(&e);
        if (t && table_former_ids(t))
            json_add(out, ids->pdata[i], json_copy(table_former_ids(t)));
    }
    return NULL;
}

tarn_error *reach_find(workspace *w, const subject_def *subject, bool may_rebuild, json *unreached,
                       GPtrArray **out) {
    g_autoptr(GHashTable) visited = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)reached_table_free);
    reaching all = {workspace_project(w), workspace_lake(w), subject, may_rebuild, unreached,
                    .visited = visited,   .found = found};
    g_autoptr(GPtrArray) ids = NULL;
    TRY(list_ids(&all, &ids));
    all.ids = ids;
    g_autoptr(json) former_ids = json_new_object();
    TRY(find_former_ids(all.lake, ids, former_ids));
    all.former_ids = former_ids;
    for (guint i = 0; i < ids->len; i++) {
        reached_table *r = NULL;
        tarn_error *e = visit(&all, ids->pdata[i], &r);
        if (e) {
            error_free(all.faults);
            return e;
        }
        for (guint k = 0; r && r->is_stored && k < r->steps->len; k++)
            error_add(&all.faults, definition_check_usable(r->steps->pdata[k]));
    }
    TRY(all.faults);
    *out = g_steal_pointer(&found);
    return NULL;
}

#include "run/step/binder.h"

#include "base/text.h"
#include "engine/sql/parser.h"
#include "lake/history/changed_input.h"
#include "model/schema/history_columns.h"
#include "project/dataset/outline.h"
#include "run/consumers/step_position.h"
#include "run/core/open_dataset.h"
#include "run/step/marked_deletes.h"
#include "run/step/trino_step.h"

typedef struct {
    schema *output; // NULL while it is being bound, and if that cannot be done.
    schema *result; // Its query's columns. Set if `output` is.
    tarn_error *faults;
} bound_step;

struct binder {
    lake *lake;
    const char *project_id;
    GHashTable *steps;    // Definition to bound_step.
    GHashTable *stored;   // Id in lower case to schema, or to NULL.
    GPtrArray *histories; // The schemas that it has lent for those.
    bool calls_engines;
    GHashTable *expected; // NULL for every step.
    bool expects_full;
};

static void bound_step_free(void *step) {
    schema_unref(((bound_step *)step)->output);
    schema_unref(((bound_step *)step)->result);
    error_free(((bound_step *)step)->faults);
    g_free(step);
}

binder *binder_new(lake *l, const char *project_id) {
    binder *b = g_new(binder, 1);
    *b = (binder){
        l,
        project_id,
        g_hash_table_new_full(NULL, NULL, NULL, bound_step_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)schema_unref),
        g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref),
        .calls_engines = false};
    return b;
}

void binder_free(binder *b) {
    if (!b)
        return;
    g_hash_table_unref(b->steps);
    g_hash_table_unref(b->stored);
    g_ptr_array_unref(b->histories);
    g_free(b);
}

void binder_assume(binder *b, const char *dataset_id, const schema *columns) {
    g_hash_table_insert(b->stored, g_ascii_strdown(dataset_id, -1),
                        columns ? schema_ref(columns) : NULL);
}

void binder_expect_only(binder *b, GHashTable *steps, bool full) {
    b->expected = steps;
    b->expects_full = full;
}

void binder_call_engines(binder *b) {
    b->calls_engines = true;
}

tarn_error *step_place_faults(const step_def *step, tarn_error *faults) {
    if (!faults || faults->kind != TARN_INVALID)
        return faults;
    return sql_place_faults(faults, step->sql_file, step->sql_line, step->def.id);
}

static const column *find_stored(const schema *stored, const char *name) {
    for (size_t i = 0; stored && i < stored->column_count; i++)
        if (text_same_name(stored->columns[i].name, name))
            return &stored->columns[i];
    return NULL;
}

// Where no SQL type holds both, the query's is taken, for schema_evolve() to refuse.
static const sql_type *sql_type_over(const column *stored, const column *given) {
    if (sql_type_holds(stored->sql_type, given->sql_type))
        return stored->sql_type;
    // Values that are converted to another stored type are no longer those of their SQL type.
    return type_equal(stored->type, given->type) ? given->sql_type : NULL;
}

static tarn_error *add_result_column(const lake *l, schema *columns, column given,
                                     const schema *stored) {
    given.type.zoneless = false;
    given.sql_type = l->keeps_sql_types ? given.sql_type : NULL;
    if (given.sql_type && given.sql_type->obstacle)
        return error_hint(error_new(TARN_INVALID,
                                    "column %s holds %s, which sql_types: keep cannot keep",
                                    given.name, given.sql_type->obstacle),
                          "cast it in the query, such as to JSON or VARCHAR");
    const column *old = find_stored(stored, given.name);
    const sql_type *in_sql = old ? sql_type_over(old, &given) : given.sql_type;
    schema_copy_column(columns, old ? old : &given, true);
    schema_set_sql_type(columns, columns->column_count - 1, in_sql);
    return NULL;
}

tarn_error *step_output_schema(const lake *l, const step_def *step, const schema *result,
                               const schema *stored, schema **out) {
    if (step->output->schema) {
        *out = schema_ref(step->output->schema);
        return NULL;
    }
    g_autoptr(schema) columns = schema_new();
    for (size_t i = 0; i < result->column_count; i++)
        TRY(add_result_column(l, columns, result->columns[i], stored));
    TRY(outline_fill(step->output, columns, out));
    g_autoptr(schema) evolved = NULL;
    tarn_error *misfit = stored ? schema_evolve(stored, *out, &evolved) : NULL;
    for (tarn_error *e = misfit; e; e = e->next)
        e = error_hint(e,
                       "to rebuild it in its new shape: tarn run %s --full; or to keep its rows: "
                       "tarn reshape %s",
                       step->def.id, step->output->def.id);
    return misfit;
}

static tarn_error *stored_schema(binder *b, const dataset_def *dataset, const schema **out) {
    g_autofree char *lower = g_ascii_strdown(dataset->def.id, -1);
    if (!g_hash_table_contains(b->stored, lower)) {
        g_autoptr(table) t = NULL;
        TRY(dataset_open(b->lake, NULL, dataset, &t));
        binder_assume(b, lower, table_schema(t));
    }
    *out = g_hash_table_lookup(b->stored, lower);
    return NULL;
}

static tarn_error *find_result(const binder *b, const step_def *step, const query_input *inputs,
                               schema **out) {
    if (step->engine)
        return trino_step_bind(b->lake->job, step, inputs, out);
    g_autoptr(sql_query) q = NULL;
    TRY(query_open_step(b->lake, b->project_id, step->sql, inputs, step->input_count, &q));
    *out = schema_ref(sql_result_schema(q));
    return NULL;
}

// The next run of such a step builds its output again, if the query no longer fits that.
static tarn_error *has_reshaped_input(const binder *b, const step_def *step, bool *out) {
    g_autoptr(table) output = NULL;
    TRY(table_open(b->lake, step->output->def.id, &output));
    for (size_t i = 0; !*out && step->output->writers->len == 1 && i < step->input_count; i++) {
        const dataset_def *dataset = step->inputs[i].dataset;
        g_autoptr(table) input = NULL;
        TRY(table_open(b->lake, dataset->def.id, &input));
        *out = dataset != step->output &&
               step_position_precedes_reshape(
                   input, step_position_find(step, output, dataset->def.id, input));
    }
    return NULL;
}

static tarn_error *find_output(const binder *b, const step_def *step, const schema *stored,
                               bound_step *bound) {
    g_autoptr(tarn_error) misfit =
        step_output_schema(b->lake, step, bound->result, stored, &bound->output);
    bool is_rebuilt = false;
    if (misfit && stored)
        TRY(has_reshaped_input(b, step, &is_rebuilt));
    if (!is_rebuilt)
        return g_steal_pointer(&misfit);
    g_clear_pointer(&bound->output, schema_unref);
    return step_output_schema(b->lake, step, bound->result, NULL, &bound->output);
}

static tarn_error *bind_query(binder *b, const step_def *step, const query_input *inputs,
                              bound_step *bound) {
    const schema *stored = NULL;
    if (!step->output->schema && step->policy.mode != MODE_SNAPSHOT && !b->expects_full)
        TRY(stored_schema(b, step->output, &stored));
    TRY(find_result(b, step, inputs, &bound->result));
    const schema *result = bound->result;
    TRY(find_output(b, step, stored, bound));
    batch_sink *sink = &(batch_sink){.schema = bound->output, .mode = step->policy.mode};
    g_autoptr(marked_deletes) deletes = NULL;
    TRY(marked_deletes_open(b->lake->job, step->deleted_when, result, &sink, &deletes));
    return sql_check_columns(result, sink->schema);
}

static tarn_error *bind_step(binder *b, const step_def *step, bound_step *bound) {
    g_autofree query_input *inputs = g_new0(query_input, step->input_count);
    g_autoptr(GPtrArray) extended = g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref);
    for (size_t i = 0; i < step->input_count; i++) {
        const dataset_def *dataset = step->inputs[i].dataset;
        inputs[i] = (query_input){.name = step->inputs[i].name, .dataset_id = dataset->def.id};
        TRY(binder_schema(b, dataset, &inputs[i].schema));
        // An input of unknown columns passes, unless it is the step's own output, which will be no
        // better known when the step runs.
        if (!inputs[i].schema && (dataset != step->output || b->expected))
            return NULL;
        if (!inputs[i].schema || !step->inputs[i].has_old_rows)
            continue;
        schema *columns = NULL;
        TRY(step_place_faults(step, error_wrap(changed_input_columns(inputs[i].schema, &columns),
                                               "input %s", inputs[i].name)));
        g_ptr_array_add(extended, columns);
        inputs[i].schema = columns;
    }
    return step_place_faults(step, bind_query(b, step, inputs, bound));
}

static const bound_step *bind_once(binder *b, const step_def *step) {
    bound_step *bound = g_hash_table_lookup(b->steps, step);
    if (bound)
        return bound;
    bound = g_new0(bound_step, 1);
    g_hash_table_insert(b->steps, (step_def *)step, bound);
    g_autoptr(tarn_error) unusable = definition_check_usable(&step->def);
    bool can_bind = !unusable && (!step->engine || b->calls_engines);
    bound->faults = can_bind ? bind_step(b, step, bound) : NULL;
    return bound;
}

// As its next run would leave it. A fault of the input's columns is for the history to report.
static tarn_error *history_schema(binder *b, const dataset_def *history, const schema **out) {
    *out = NULL;
    const schema *input = NULL;
    TRY(binder_schema(b, history->history_of, &input));
    if (input || !b->expected)
        TRY(stored_schema(b, history, out));
    schema *columns = NULL;
    if (input)
        error_free(history_columns(*out, input, NULL, &columns));
    if (columns) {
        g_ptr_array_add(b->histories, columns);
        *out = columns;
    }
    return NULL;
}

// Where a step is going to write columns that are not known, the stored ones are no guide.
static tarn_error *expected_schema(binder *b, const dataset_def *dataset, const schema **out) {
    for (guint i = 0; i < dataset->writers->len; i++) {
        if (!g_hash_table_contains(b->expected, dataset->writers->pdata[i]))
            continue;
        *out = dataset->writers->len == 1 ? binder_output(b, dataset->writers->pdata[0]) : NULL;
        return NULL;
    }
    return stored_schema(b, dataset, out);
}

tarn_error *binder_schema(binder *b, const dataset_def *dataset, const schema **out) {
    if (dataset->history_of)
        return history_schema(b, dataset, out);
    *out = dataset->schema;
    const definition *writer = dataset->writers->len ? dataset->writers->pdata[0] : NULL;
    if (!*out && b->expected)
        return expected_schema(b, dataset, out);
    if (!*out && writer && writer->kind == DEFINITION_STEP) {
        const bound_step *bound = bind_once(b, (const step_def *)writer);
        *out = bound->output;
        if (bound->faults)
            return NULL;
    }
    return *out ? NULL : stored_schema(b, dataset, out);
}

tarn_error *binder_check_step(binder *b, const step_def *step) {
    return error_copy(bind_once(b, step)->faults);
}

const schema *binder_result(binder *b, const step_def *step) {
    const bound_step *bound = bind_once(b, step);
    return bound->faults ? NULL : bound->result;
}

const schema *binder_output(binder *b, const step_def *step) {
    return bind_once(b, step)->output;
}

tarn_error *binder_output_afresh(binder *b, const step_def *step, schema **out) {
    TRY(definition_check_usable(&step->def));
    const bound_step *bound = bind_once(b, step);
    return bound->result ? step_output_schema(b->lake, step, bound->result, NULL, out)
                         : error_copy(bound->faults);
}

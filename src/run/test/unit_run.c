#include "run/test/unit_run.h"

#include "lake/history/changed_input.h"
#include "run/test/fixture.h"
#include "run/test/row_sink.h"

test_difference test_difference_new(void) {
    return (test_difference){{.rows = json_new_array()}, {.rows = json_new_array()}};
}

void test_difference_clear(test_difference *d) {
    g_clear_pointer(&d->missing.rows, json_free);
    g_clear_pointer(&d->unexpected.rows, json_free);
}

// One test at work.
typedef struct {
    const test_bench *bench;
    const test_def *test;
    test_difference *difference; // NULL if it is only bound.
    query_input *inputs;
    GPtrArray *schemas, *files; // What those borrow.
    const dataset_def *guessed; // An input whose columns are not known, or NULL.

    schema *compared;    // The output's columns that are expected. Without any row, all.
    GPtrArray *expected; // Of json, as written.
    GHashTable *awaited; // A row's canonical text to how often it has yet to come.
} trial;

static void trial_clear(trial *t) {
    g_free(t->inputs);
    g_ptr_array_unref(t->schemas);
    g_ptr_array_unref(t->files);
    schema_unref(t->compared);
    g_ptr_array_unref(t->expected);
    g_hash_table_unref(t->awaited);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trial, trial_clear)

static schema *guess_columns(const dataset_def *dataset, const options *rows) {
    schema *s = fixture_infer_columns(rows);
    const definition *writer = dataset->writers->len ? dataset->writers->pdata[0] : NULL;
    if (s && writer && writer->kind == DEFINITION_SOURCE && schema_find(s, DELETED_COLUMN) < 0)
        schema_add_column(s, DELETED_COLUMN, (column_type){.kind = TYPE_BOOLEAN}, true);
    return s;
}

// `*out` stays NULL if they are neither known nor given.
static tarn_error *find_columns(trial *t, size_t index, schema **out) {
    const step_input *input = &t->test->step->inputs[index];
    const schema *known = NULL;
    TRY(binder_schema(t->bench->binder, input->dataset, &known));
    if (!known) {
        t->guessed = input->dataset;
        *out = guess_columns(input->dataset, t->test->given[index]);
        return NULL;
    }
    g_autoptr(schema) with_change = NULL;
    if (input->has_old_rows)
        TRY(changed_input_columns(known, &with_change));
    *out = fixture_loosen(with_change ? with_change : known);
    return NULL;
}

static tarn_error *drop_batch(G_GNUC_UNUSED void *context, batch *b) {
    batch_free(b);
    return NULL;
}

static tarn_error *prepare_input(trial *t, size_t index) {
    const step_input *input = &t->test->step->inputs[index];
    const options *rows = t->test->given[index];
    schema *columns = NULL;
    TRY(find_columns(t, index, &columns));
    g_ptr_array_add(t->schemas, columns);
    version_files *files = NULL;
    if (columns)
        TRY(t->difference ? fixture_write(t->bench->lake, rows, columns, &files)
                          : fixture_read(t->bench->lake, rows, columns, drop_batch, NULL));
    g_ptr_array_add(t->files, files);
    t->inputs[index] = (query_input){.name = input->name,
                                     .dataset_id = input->dataset->def.id,
                                     .schema = columns,
                                     .files = files};
    return NULL;
}

static tarn_error *open_query(const trial *t, sql_query **out) {
    const step_def *step = t->test->step;
    tarn_error *fault =
        step_place_faults(step, query_open_step(t->bench->lake, t->bench->project_id, step->sql,
                                                t->inputs, step->input_count, out));
    if (!fault || !t->guessed || fault->kind != TARN_INVALID)
        return fault;
    return error_hint(fault,
                      "the columns of %s are not known yet, so give it a row that has every "
                      "column which the SQL uses",
                      t->guessed->def.id);
}

// Rows are compared as they would be stored. Those that mark deletes never are, and keep their
// mark.
static tarn_error *find_output(const trial *t, const schema *result, schema **out) {
    const step_def *step = t->test->step;
    if (!step->deleted_when)
        return step_place_faults(step, step_output_schema(t->bench->lake, step, result, NULL, out));
    *out = fixture_loosen(result);
    for (size_t i = 0; i < result->column_count; i++) {
        column *c = &(*out)->columns[i];
        c->type.zoneless = false;
        if (c->sql_type && (c->sql_type->obstacle || !t->bench->lake->keeps_sql_types))
            schema_set_sql_type(*out, i, NULL);
    }
    return NULL;
}

static tarn_error *parse_row(const batch *b, size_t row, json **out) {
    g_autoptr(GString) text = g_string_new(NULL);
    batch_write_json(text, b, row);
    return json_parse_trusted(text->str, text->len, out);
}

static char *canonical_text(const json *row) {
    GString *text = g_string_new(NULL);
    json_write_canonical(text, row);
    return g_string_free(text, FALSE);
}

// Adds `change` to how often the row is awaited, and returns how often it was before.
static int await_row(const trial *t, const json *row, int change) {
    g_autofree char *key = canonical_text(row);
    int before = GPOINTER_TO_INT(g_hash_table_lookup(t->awaited, key));
    if (before + change >= 0)
        g_hash_table_insert(t->awaited, g_steal_pointer(&key), GINT_TO_POINTER(before + change));
    return before;
}

static tarn_error *take_expected(void *context, batch *taken) {
    const trial *t = context;
    g_autoptr(batch) b = taken;
    for (size_t i = 0; i < b->count; i++) {
        json *row = NULL;
        TRY(parse_row(b, i, &row));
        g_ptr_array_add(t->expected, row);
        await_row(t, row, 1);
    }
    return NULL;
}

static void add_unmatched(unmatched_rows *side, const json *row) {
    if (side->count++ < REPORTED_FAULTS)
        json_push(side->rows, json_copy(row));
}

static tarn_error *take_made(void *context, batch *taken) {
    const trial *t = context;
    g_autoptr(batch) whole = taken;
    g_autoptr(batch) b = batch_copy_as(whole, t->compared, NULL);
    for (size_t i = 0; i < b->count; i++) {
        g_autoptr(json) row = NULL;
        TRY(parse_row(b, i, &row));
        if (await_row(t, row, -1) == 0)
            add_unmatched(&t->difference->unexpected, row);
    }
    return NULL;
}

static tarn_error *read_expected(trial *t, const schema *output) {
    const options *rows = t->test->expect;
    if (rows->count == 0)
        t->compared = fixture_loosen(output);
    else
        TRY(fixture_pick_columns(rows, output, &t->compared));
    return fixture_read(t->bench->lake, rows, t->compared, take_expected, t);
}

static tarn_error *compare(trial *t, sql_query *q, const schema *output) {
    g_autoptr(row_sink) sink = row_sink_new(output, take_made, t);
    TRY(step_place_faults(t->test->step, sql_load(q, "result", row_sink_input(sink))));
    for (guint i = 0; i < t->expected->len; i++)
        if (await_row(t, t->expected->pdata[i], -1) > 0)
            add_unmatched(&t->difference->missing, t->expected->pdata[i]);
    return NULL;
}

static tarn_error *try_test(const test_bench *bench, const test_def *test,
                            test_difference *difference) {
    TRY(definition_check_usable(&test->def));
    g_auto(trial) t = {.bench = bench,
                       .test = test,
                       .difference = difference,
                       .inputs = g_new0(query_input, test->step->input_count),
                       .schemas = g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref),
                       .files = g_ptr_array_new_with_free_func((GDestroyNotify)version_files_unref),
                       .expected = g_ptr_array_new_with_free_func((GDestroyNotify)json_free),
                       .awaited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t i = 0; i < test->step->input_count; i++)
        TRY(prepare_input(&t, i));
    g_autoptr(sql_query) q = NULL;
    g_autoptr(tarn_error) fault = open_query(&t, &q);
    // A step that does not bind is reported as the step's own fault, or cannot be judged yet.
    if (fault)
        return difference ? g_steal_pointer(&fault) : NULL;
    g_autoptr(schema) output = NULL;
    fault = find_output(&t, sql_result_schema(q), &output);
    if (fault)
        return difference ? g_steal_pointer(&fault) : NULL;
    TRY(read_expected(&t, output));
    return difference ? compare(&t, q, output) : NULL;
}

tarn_error *unit_test_run(const test_bench *bench, const test_def *test, test_difference *out) {
    return try_test(bench, test, out);
}

tarn_error *unit_test_bind(const test_bench *bench, const test_def *test) {
    return try_test(bench, test, NULL);
}

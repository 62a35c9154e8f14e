#include "run/step/provenance.h"

#include "engine/sql/parser.h"
#include "project/dataset/outline.h"

const char *rebuild_reason_text(rebuild_reason reason) {
    static const char *const texts[] = {
        [REBUILD_NEW] = "it has not been built",
        [REBUILD_UNRECORDED] = "an older Tarn built it",
        [REBUILD_DEFINITION] = "its definition has changed",
        [REBUILD_INPUT_DROPPED] = "an input was dropped",
        [REBUILD_INPUT_COLUMNS] = "an input has other columns",
        [REBUILD_OUTPUT] = "a write, a restore or another engine has changed its output",
        [REBUILD_TARN_VERSION] = "another version of Tarn built it",
        [REBUILD_UNSTABLE] = "it may give another result each time",
        [REBUILD_DESCRIPTIONS] = "its descriptions have changed",
    };
    return texts[reason];
}

static json *digest_of(const json *j) {
    g_autofree char *text = json_to_text(j);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return json_new_string(digest);
}

// Every key counts unless it is known to leave the rows alone, so that a new key is safe.
static json *written_without(const definition *d, const char *const *ignored) {
    json *written = options_to_json(d->options);
    for (; *ignored && json_kind_of(written) == JSON_OBJECT; ignored++)
        json_remove(written, *ignored);
    return written;
}

// Adds the variables and macros that the SQL uses to `parts`. Returns whether it gives the same
// answer each time. SQL with a fault does not, so that a run reports the fault.
static bool add_globals(engine *e, const char *sql, bool is_condition, json *parts) {
    g_auto(sql_facts) facts = {0};
    g_autoptr(tarn_error) fault =
        is_condition ? sql_find_condition_facts(e, sql, &facts) : sql_find_facts(e, sql, &facts);
    json_push(parts, json_new_string(facts.globals));
    return !fault && !facts.unstable;
}

static bool reads_own_output(const step_def *step) {
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i].dataset == step->output)
            return true;
    return false;
}

// SQL that replaces or merges, or that reads only changes, adds no row twice if it is run again.
static bool is_repeatable(const step_def *step) {
    bool reads_only_changes = step->input_count > 0;
    for (size_t i = 0; i < step->input_count; i++)
        reads_only_changes &= step->inputs[i].only_changes;
    return step->sql && !reads_own_output(step) &&
           (step->policy.mode != MODE_APPEND || reads_only_changes);
}

static json *digest_descriptions(const schema *s) {
    g_autoptr(json) texts = json_new_array();
    json_push(texts, json_new_string(s->description));
    json_push(texts, json_copy(s->column_descriptions));
    return digest_of(texts);
}

static void describe_definition(engine *e, const project *p, const step_def *step, json *made) {
    g_autoptr(json) parts = json_new_array();
    json_push(parts, written_without(&step->def, NAMES("sql", "sql_file", "retries", "timeout")));
    json_push(parts, json_new_string(step->sql));
    json_push(parts,
              written_without(&step->output->def, NAMES("tail", "flush_after", "history",
                                                        "description", "column_descriptions")));
    json_push(parts, json_new_boolean(project_settings_of(p)->keeps_sql_types));
    bool is_stable = step->sql && !step->engine && add_globals(e, step->sql, false, parts) &&
                     !reads_own_output(step);
    // Conditions are tested as the rows are written, and decide which are quarantined.
    const schema *checked = step->output->schema ?: step->output->outline->notes;
    for (size_t i = 0; i < checked->check_count; i++)
        if (!checked->checks[i].is_query)
            is_stable &= add_globals(e, checked->checks[i].sql, true, parts);
    json_add(made, "definition", digest_of(parts));
    json_add(made, "descriptions", digest_descriptions(checked));
    json_add(made, "stable", json_new_boolean(is_stable));
    json_add(made, "repeatable", json_new_boolean(is_repeatable(step)));
}

static int64_t version_of(const query_input *input) {
    return input->table ? table_version(input->table)->number : NO_VERSION;
}

// An input's declaration can gain a column before any version has it.
static json *digest_columns(const query_input *input) {
    g_autoptr(schema) columns = NULL;
    g_autoptr(tarn_error) unknown = query_input_columns(input, &columns);
    if (unknown)
        return NULL;
    g_autoptr(json) whole = schema_to_json(columns);
    return digest_of(json_get(whole, "columns"));
}

json *provenance_describe(engine *e, const project *p, const step_def *step,
                          const query_input *inputs) {
    json *made = json_new_object();
    describe_definition(e, p, step, made);
    json_add(made, "tarn", json_new_string(TARN_VERSION));
    json *tables = json_add(made, "tables", json_new_object());
    json *columns = json_add(made, "columns", json_new_object());
    for (size_t i = 0; i < step->input_count; i++) {
        const query_input *input = &inputs[i];
        if (version_of(input) != NO_VERSION)
            json_set(tables, input->dataset_id, json_new_string(table_identity(input->table)));
        // A step's own output gets its columns from the step, and changes have others than a table.
        if (!step->inputs[i].only_changes && step->inputs[i].dataset != step->output)
            json_set(columns, input->dataset_id, digest_columns(input));
    }
    return made;
}

bool provenance_is_stable(const json *provenance) {
    return json_is_true(json_get(provenance, "stable"));
}

static producer writer_of(const step_def *step) {
    return (producer){.kind = "step", .id = step->def.id};
}

static bool has_lost_table(const json *then, const json *now) {
    for (size_t i = 0; i < json_count(then); i++)
        if (!json_says(now, json_key_at(then, i), json_text(json_at(then, i))))
            return true;
    return false;
}

static bool differ_in(const json *then, const json *now, const char *key) {
    return !json_get(then, key) || !json_equal(json_get(then, key), json_get(now, key));
}

static rebuild_reason compare_definition(const json *now, const step_def *step,
                                         const table *output) {
    producer writer = writer_of(step);
    const json *then = table_writer_provenance(output, &writer);
    if (!then)
        return table_writer_inputs(output, &writer) ? REBUILD_UNRECORDED : REBUILD_NEW;
    return differ_in(then, now, "definition") ? REBUILD_DEFINITION : REBUILD_NONE;
}

rebuild_reason provenance_compare_definition(engine *e, const project *p, const step_def *step,
                                             const table *output) {
    g_autoptr(json) now = json_new_object();
    describe_definition(e, p, step, now);
    return compare_definition(now, step, output);
}

rebuild_reason provenance_compare(const json *now, const step_def *step, const table *output) {
    rebuild_reason own = compare_definition(now, step, output);
    if (own != REBUILD_NONE)
        return own;
    producer writer = writer_of(step);
    const json *then = table_writer_provenance(output, &writer);
    if (has_lost_table(json_get(then, "tables"), json_get(now, "tables")))
        return REBUILD_INPUT_DROPPED;
    if (differ_in(then, now, "columns"))
        return REBUILD_INPUT_COLUMNS;
    if (!table_is_as_writer_left(output, &writer))
        return REBUILD_OUTPUT;
    if (differ_in(then, now, "tarn"))
        return REBUILD_TARN_VERSION;
    if (!provenance_is_stable(now))
        return REBUILD_UNSTABLE;
    return differ_in(then, now, "descriptions") ? REBUILD_DESCRIPTIONS : REBUILD_NONE;
}

const char *provenance_find_moved_input(const step_def *step, const query_input *inputs,
                                        const table *output) {
    producer writer = writer_of(step);
    const json *read = table_writer_inputs(output, &writer);
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i].dataset != step->output &&
            json_int(json_get(read, inputs[i].dataset_id), NO_VERSION) != version_of(&inputs[i]))
            return inputs[i].dataset_id;
    return NULL;
}

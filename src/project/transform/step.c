// A step's definition: its inputs, its output, and the SQL or the program between them.
#include <string.h>

#include "base/text.h"
#include "codec/mapping/mapping.h"
#include "project/dataset/dataset.h"
#include "project/dataset/writer.h"
#include "project/transform/globals.h"
#include "project/transform/short_step.h"

static const char *const keys[] = {"inputs",       "output", "sql",         "sql_file",  "run",
                                   "deleted_when", "engine", "incremental", WRITER_KEYS, NULL};

// SQL does not tell tables apart by case.
static void check_input_name(const options *entry, GHashTable *names, tarn_error **faults) {
    if (*entry->key && g_hash_table_add(names, g_utf8_casefold(entry->key, -1)))
        return;
    g_autofree char *shown = text_excerpt(entry->key, strlen(entry->key));
    error_add(faults,
              error_hint(options_fault(entry, "the input %s needs a name of its own", shown),
                         "rename it; names must differ in more than case"));
}

static const options *input_dataset_name(const options *entry, tarn_error **faults) {
    if (entry->kind != OPTIONS_MAP)
        return entry;
    options_allow(entry, NAMES("dataset", "changes"), faults);
    return options_need(entry, "dataset", faults);
}

static void read_changes(const step_def *step, const options *entry, step_input *input,
                         tarn_error **faults) {
    const options *node = entry->kind == OPTIONS_MAP ? options_get(entry, "changes") : NULL;
    input->has_old_rows = node && g_strcmp0(node->text, "all") == 0;
    tarn_error *wrong = NULL;
    input->only_changes =
        input->has_old_rows || (node && options_boolean(entry, "changes", false, &wrong));
    error_add(faults, wrong ? error_hint(wrong, "write true, false or all") : NULL);
    if (!input->only_changes || step->policy.mode != MODE_SNAPSHOT)
        return;
    tarn_error *fault = options_fault(
        node, "a snapshot step cannot read only changes: it would drop all other rows");
    error_add(faults,
              error_hint(fault, options_get(step->def.options, "incremental")
                                    ? "remove changes: an incremental model finds them itself"
                                    : "give the step mode: merge or mode: append"));
}

static void read_inputs(project *p, step_def *step, bool has_unknown_keys, tarn_error **faults) {
    const options *written = options_get(step->def.options, "inputs");
    // The parser that finds the inputs knows only DuckDB's dialect.
    bool needs_inputs = step->run || options_get(step->def.options, "engine");
    if (!written && !has_unknown_keys && !needs_inputs && step->sql &&
        step->sql[strspn(step->sql, " \t\r\n")])
        short_step_find_inputs(p, step, faults);
    if (!written && (has_unknown_keys || !needs_inputs))
        return;
    if (!written || written->kind != OPTIONS_MAP || (written->count == 0 && needs_inputs)) {
        tarn_error *fault = options_fault(written ? written : step->def.options,
                                          "the step %s has no input with a name", step->def.id);
        error_add(faults, error_hint(fault, "write inputs: {name: dataset}"));
        return;
    }
    g_autoptr(GHashTable) names = text_set_new();
    step_input *inputs = arena_alloc(p->memory, written->count * sizeof *inputs);
    for (size_t i = 0; i < written->count; i++) {
        const options *entry = written->items[i];
        faults = options_faults_end(faults);
        check_input_name(entry, names, faults);
        inputs[i].name = entry->key;
        inputs[i].dataset =
            project_refer_input(p, &step->def, input_dataset_name(entry, faults), faults);
        read_changes(step, entry, &inputs[i], faults);
    }
    step->inputs = inputs;
    step->input_count = written->count;
}

static void read_sql(step_def *step, const options *node, tarn_error **faults) {
    if (!options_expect(node, OPTIONS_TEXT, faults))
        return;
    step->sql = node->text;
    step->sql_file = node->file;
    step->sql_line = node->text_line;
}

static void read_sql_file(project *p, step_def *step, const options *node, tarn_error **faults) {
    if (!options_expect(node, OPTIONS_TEXT, faults) || node->unset_variable)
        return;
    g_autofree char *text = NULL;
    g_autofree char *path = g_canonicalize_filename(node->text, p->settings.folder);
    const char *name = node->written ? node->written : node->text;
    error_add(faults, options_place(node, project_files_read(p->files, path, name, &text)));
    step->sql = arena_strdup(p->memory, text);
    step->sql_file = name;
    step->sql_line = 1;
}

static void check_sql(const step_def *step, const options *node, tarn_error **faults) {
    if (step->sql && !step->sql[strspn(step->sql, " \t\r\n")])
        error_add(faults, error_hint(options_fault(node, "the step's SQL is empty"),
                                     "write one query over its inputs"));
    const dataset_draft *output = (const dataset_draft *)step->output;
    if (output && output->sequenced)
        error_add(faults, error_hint(options_fault(node,
                                                   "a SQL step cannot write to %s, which has "
                                                   "sequence_by",
                                                   step->output->def.id),
                                     "write to a dataset without sequence_by, or use a run step"));
}

static void read_run(project *p, step_def *step, const options *node, tarn_error **faults) {
    tarn_error *wrong = NULL;
    g_autoptr(GPtrArray) words = options_text_nodes(step->def.options, "run", &wrong);
    const char **run = arena_alloc(p->memory, (words->len + 1) * sizeof *run);
    for (guint i = 0; i < words->len; i++)
        run[i] = ((const options *)words->pdata[i])->text;
    step->run = run;
    bool wants_shell = node->kind == OPTIONS_TEXT && strchr(node->text, ' ');
    if (!wrong && (!run[0] || !*run[0] || wants_shell))
        wrong = error_hint(options_fault(node, "run must list a program and its arguments"),
                           "no shell splits it, so write it as [python3, enrich.py]");
    error_add(faults, wrong);
}

static void read_transform(project *p, step_def *step, bool has_unknown_keys, tarn_error **faults) {
    const options *sql = options_get(step->def.options, "sql");
    const options *sql_file = options_get(step->def.options, "sql_file");
    const options *run = options_get(step->def.options, "run");
    int count = (sql != NULL) + (sql_file != NULL) + (run != NULL);
    if (count == 0 && has_unknown_keys)
        return;
    if (count != 1) {
        tarn_error *fault = options_fault(step->def.options, "the step %s has %s transform",
                                          step->def.id, count ? "more than one" : "no");
        error_add(faults, error_hint(fault, "give it exactly one of sql, sql_file and run"));
    } else if (run) {
        read_run(p, step, run, faults);
    } else {
        read_sql(step, sql, faults);
        read_sql_file(p, step, sql_file, faults);
        check_sql(step, sql ? sql : sql_file, faults);
    }
}

static void read_deleted_when(step_def *step, tarn_error **faults) {
    const options *rule = options_get(step->def.options, "deleted_when");
    step->deleted_when = rule;
    if (rule)
        mapping_free(mapping_new_of_deletes(rule, dataset_sound_schema(step->output),
                                            step->policy.mode, faults));
}

static void read_engine(project *p, step_def *step, tarn_error **faults) {
    const options *name = options_get(step->def.options, "engine");
    step->engine =
        (const engine_def *)project_refer(p, &step->def, DEFINITION_ENGINE, name, faults);
    if (name && step->sql)
        globals_check_remote_step(p, step, faults);
    if (name && step->run)
        error_add(faults, error_hint(options_fault(name, "only SQL runs on an engine"),
                                     "leave engine out of a step that has run"));
}

static const char *find_bar_to_incremental(const step_def *step, const char **hint) {
    const dataset_draft *output = (const dataset_draft *)step->output;
    *hint = "remove it: Tarn works out what to merge";
    if (step->policy.mode != MODE_SNAPSHOT)
        return "takes no mode";
    *hint = "remove incremental, or give an input `changes: all`";
    if (step->run || options_get(step->def.options, "engine"))
        return "is SQL that runs on DuckDB";
    *hint = "write the query that gives all its rows, as for a full run";
    for (size_t i = 0; output && i < step->input_count; i++)
        if (step->inputs[i].dataset == step->output)
            return "cannot read its own output";
    *hint = "give its dataset one, under datasets";
    return output && !output->keyed && !output->has_unknown_keys ? "needs a primary_key" : NULL;
}

static void read_incremental(step_def *step, tarn_error **faults) {
    step->is_incremental = options_boolean(step->def.options, "incremental", false, faults);
    const char *hint = NULL;
    const char *bar = step->is_incremental ? find_bar_to_incremental(step, &hint) : NULL;
    if (bar)
        error_add(faults,
                  error_hint(options_fault(options_get(step->def.options, "incremental"),
                                           "%s is incremental, so it %s", step->def.id, bar),
                             "%s", hint));
}

static void build(project *p, definition *d, tarn_error **faults) {
    step_def *step = (step_def *)d;
    step->pipelines = project_new_array(p);
    options_allow(d->options, keys, faults);
    bool has_unknown_keys = *faults != NULL;
    step->output = writer_read(p, d, "output", &step->policy, faults);
    read_transform(p, step, has_unknown_keys, faults);
    read_inputs(p, step, has_unknown_keys, faults);
    read_deleted_when(step, faults);
    read_engine(p, step, faults);
    read_incremental(step, faults);
}

const section step_section = {
    .heading = "steps",
    .size = sizeof(step_def),
    .keys = keys,
    .sql_paths = NAMES("sql"),
    .build = build,
};

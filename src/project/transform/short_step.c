#include "project/transform/short_step.h"

#include "base/text.h"
#include "engine/sql/parser.h"
#include "project/transform/sql_names.h"

static options *new_node(project *p, options node) {
    return memcpy(arena_alloc(p->memory, sizeof node), &node, sizeof node);
}

static const options *empty_map(project *p, const char *key, const char *file, int line) {
    return new_node(p, (options){.kind = OPTIONS_MAP, .key = key, .file = file, .line = line});
}

// A copy, since YAML's aliases share nodes.
static const options *with_text(project *p, const options *map, const char *key, const char *text) {
    options *wider = new_node(p, *map);
    wider->items = arena_alloc(p->memory, ++wider->count * sizeof(options *));
    for (size_t i = 0; i < map->count; i++)
        wider->items[i] = map->items[i];
    wider->items[map->count] =
        new_node(p, (options){OPTIONS_TEXT, key, text, .file = map->file, .line = map->line});
    return wider;
}

static bool has_sql(const definition *step) {
    return options_get(step->options, "sql") || options_get(step->options, "sql_file");
}

static GHashTable *claimed_files(const project *p) {
    GHashTable *paths = text_set_new();
    const GPtrArray *steps = p->definitions[DEFINITION_STEP];
    for (guint i = 0; i < steps->len; i++) {
        const options *file = options_get(((definition *)steps->pdata[i])->options, "sql_file");
        if (file && file->text)
            g_hash_table_add(paths, g_canonicalize_filename(file->text, p->settings.folder));
    }
    return paths;
}

void short_steps_declare_files(project *p, const GPtrArray *names) {
    g_autoptr(GHashTable) claimed = claimed_files(p);
    for (guint i = 0; i < names->len; i++) {
        const char *name = arena_strdup(p->memory, names->pdata[i]);
        g_autofree char *path = g_canonicalize_filename(name, p->settings.folder);
        if (g_hash_table_contains(claimed, path))
            continue;
        g_autofree char *base = g_path_get_basename(name);
        const char *id = arena_strndup(p->memory, base, strlen(base) - strlen(".sql"));
        definition *step = g_hash_table_lookup(p->by_id[DEFINITION_STEP], id);
        if (step && step->options->kind == OPTIONS_MAP && !has_sql(step) &&
            !options_get(step->options, "run"))
            step->options = with_text(p, step->options, "sql_file", name);
        else
            project_declare(p, DEFINITION_STEP,
                            with_text(p, empty_map(p, id, name, 1), "sql_file", name));
    }
}

void short_steps_declare_outputs(project *p) {
    const GPtrArray *steps = p->definitions[DEFINITION_STEP];
    for (guint i = 0; i < steps->len; i++) {
        definition *step = steps->pdata[i];
        if (!has_sql(step))
            continue;
        if (!options_get(step->options, "output"))
            step->options = with_text(p, step->options, "output", step->id);
        const options *output = options_get(step->options, "output");
        if (output->kind == OPTIONS_TEXT && !output->unset_variable &&
            !project_get(p, DEFINITION_DATASET, output->text))
            project_declare(p, DEFINITION_DATASET,
                            empty_map(p, output->text, output->file, output->line));
    }
}

static const dataset_def *find_input(project *p, step_def *step, const sql_name *name,
                                     tarn_error **faults) {
    options place = {.file = step->sql_file, .line = step->sql_line + name->line - 1};
    return sql_names_refer(p, &step->def, name, &place, faults);
}

void short_step_find_inputs(project *p, step_def *step, tarn_error **faults) {
    g_autoptr(GArray) names = NULL;
    tarn_error *fault = sql_names_find(p, step->sql, &names);
    if (fault) {
        error_add(faults, sql_place_faults(fault, step->sql_file, step->sql_line, step->def.id));
        return;
    }
    step_input *inputs = arena_alloc(p->memory, names->len * sizeof *inputs);
    step->inputs = inputs;
    for (guint i = 0; i < names->len; i++) {
        const dataset_def *dataset =
            find_input(p, step, &g_array_index(names, sql_name, i), faults);
        if (dataset)
            inputs[step->input_count++] = (step_input){.name = dataset->def.id, .dataset = dataset};
    }
}

#include "project/short_step.h"

#include "base/text.h"
#include "engine/parser.h"
#include "project/order.h"
#include "project/outline.h"
#include "query/names.h"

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
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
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

static const char **dataset_ids(const project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    const char **ids = g_new0(const char *, datasets->len + 1);
    for (guint i = 0; i < datasets->len; i++)
        ids[i] = ((const definition *)datasets->pdata[i])->id;
    return ids;
}

static const dataset_def *find_input(project *p, step_def *step, const sql_name *name,
                                     tarn_error **faults) {
    g_autofree const char **ids = dataset_ids(p);
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    const char *declared = name_find(name, p->settings.id, ids);
    options *node = new_node(p, (options){.kind = OPTIONS_TEXT,
                                          .file = step->sql_file,
                                          .line = step->sql_line + name->line - 1});
    // What is not declared may be one of a source's tables, with or without the project's id.
    const char *spellings[] = {declared ? declared : dotted,
                               name_without_project(p->settings.id, dotted)};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        node->text = arena_strdup(p->memory, spellings[i]);
        g_autoptr(tarn_error) unknown = NULL;
        const dataset_def *found = project_refer_input(p, &step->def, node, &unknown);
        if (!unknown)
            return found;
    }
    error_add(faults, fault_place(node, name_unknown(name, p->settings.id, ids, "dataset",
                                                     "define it, or correct the name")));
    return NULL;
}

static tarn_error *find_tables(project *p, const char *sql, GArray **names) {
    if (!p->parser)
        p->parser = sql_parser_new();
    return sql_parser_tables(p->parser, sql, names);
}

void short_step_find_inputs(project *p, step_def *step, tarn_error **faults) {
    g_autoptr(GArray) names = NULL;
    tarn_error *fault = find_tables(p, step->sql, &names);
    if (fault) {
        error_add(faults, sql_place_faults(fault, step->sql_file, step->sql_line, step->def.id));
        return;
    }
    if (names->len == 0)
        error_add(faults, error_hint(options_fault(step->def.options, "the step %s has no input",
                                                   step->def.id),
                                     "name a dataset in its SQL, or under inputs"));
    step_input *inputs = arena_alloc(p->memory, names->len * sizeof *inputs);
    step->inputs = inputs;
    for (guint i = 0; i < names->len; i++) {
        const dataset_def *dataset =
            find_input(p, step, &g_array_index(names, sql_name, i), faults);
        if (dataset)
            inputs[step->input_count++] = (step_input){.name = dataset->def.id, .dataset = dataset};
    }
}

// What is wrong with the check is for its binding to say.
static void follow_check(project *p, step_def *step, const char *sql) {
    g_autoptr(GArray) names = NULL;
    g_autoptr(tarn_error) fault = find_tables(p, sql, &names);
    g_autofree const char **ids = dataset_ids(p);
    for (guint i = 0; !fault && i < names->len; i++) {
        const char *id = name_find(&g_array_index(names, sql_name, i), p->settings.id, ids);
        const dataset_def *other =
            id ? (const dataset_def *)project_get(p, DEFINITION_DATASET, id) : NULL;
        for (guint k = 0; other && other != step->output && k < other->writers->len; k++) {
            definition *writer = other->writers->pdata[k];
            g_autofree char *cycle = writer->kind == DEFINITION_STEP
                                         ? order_describe_cycle(step, (step_def *)writer)
                                         : NULL;
            if (writer->kind == DEFINITION_STEP && !cycle)
                g_ptr_array_add(step->after, writer);
        }
    }
}

void short_steps_follow_checks(project *p) {
    const GPtrArray *steps = p->definitions[DEFINITION_STEP];
    for (guint i = 0; i < steps->len; i++) {
        step_def *step = steps->pdata[i];
        const schema *s =
            step->output && step->output->outline ? step->output->outline->notes : NULL;
        for (size_t k = 0; s && k < s->check_count; k++) {
            if (s->checks[k].is_query)
                follow_check(p, step, s->checks[k].sql);
        }
    }
}

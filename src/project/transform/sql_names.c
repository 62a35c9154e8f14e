#include "project/transform/sql_names.h"

#include "query/names.h"

tarn_error *sql_names_find(project *p, const char *sql, GArray **out) {
    return sql_globals_find_tables(p->globals, sql, out);
}

const dataset_def *sql_names_refer(project *p, definition *user, const sql_name *name,
                                   const options *place, tarn_error **faults) {
    g_autofree const char **ids = project_dataset_ids(p);
    g_autofree char *dotted = g_strjoinv(".", name->parts);
    const char *declared = name_find(name, p->settings.id, ids);
    options *node = arena_alloc(p->memory, sizeof *node);
    *node = (options){.kind = OPTIONS_TEXT, .file = place->file, .line = place->line};
    // What is not declared may be one of a source's tables, with or without the project's id.
    const char *spellings[] = {declared ? declared : dotted,
                               name_without_project(p->settings.id, dotted)};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        node->text = arena_strdup(p->memory, spellings[i]);
        g_autoptr(tarn_error) unknown = NULL;
        const dataset_def *found = project_refer_input(p, user, node, &unknown);
        if (!unknown)
            return found;
    }
    error_add(faults, options_place(node, name_unknown(name, p->settings.id, ids, "dataset",
                                                       "define it, or correct the name")));
    return NULL;
}

#include "project/transform/globals.h"

static const options *mapping_of(project *p, const options *root, const char *heading) {
    tarn_error *fault = NULL;
    const options *mapping = options_get(root, heading);
    bool is_mapping = options_expect(mapping, OPTIONS_MAP, &fault);
    fault_list_add(p->faults, fault);
    return is_mapping ? mapping : NULL;
}

static bool is_given_later(const GPtrArray *roots, guint index, const char *name) {
    for (guint i = index + 1; i < roots->len; i++)
        if (options_get(options_get(roots->pdata[i], "vars"), name))
            return true;
    return false;
}

static void read_variable(project *p, variables *v, const options *written) {
    tarn_error *faults = NULL, *unset = NULL;
    const options *entry = variables_fill(v, written, NULL, &faults);
    variables_need(entry, &unset);
    error_add(&faults, sql_globals_add_variable(p->globals, entry, unset));
    fault_list_add(p->faults, faults);
}

static void read_macros(project *p, variables *v, const options *written) {
    tarn_error *faults = NULL;
    const options *macros = variables_fill(v, written, NAMES("*"), &faults);
    fault_list_add(p->faults, faults);
    for (size_t i = 0; i < macros->count; i++)
        fault_list_add(p->faults, sql_globals_add_macro(p->globals, macros->items[i]));
}

void globals_read(project *p, variables *v, const GPtrArray *roots) {
    for (guint i = 0; i < roots->len; i++) {
        const options *defaults = mapping_of(p, roots->pdata[i], "vars");
        for (size_t k = 0; defaults && k < defaults->count; k++)
            if (!is_given_later(roots, i, defaults->items[k]->key))
                read_variable(p, v, defaults->items[k]);
        const options *macros = mapping_of(p, roots->pdata[i], "macros");
        if (macros)
            read_macros(p, v, macros);
    }
    fault_list_add(p->faults, sql_globals_link(p->globals));
}

// This only gives a better message than the engine's own syntax error.
void globals_check_remote_step(const project *p, const step_def *step, tarn_error **faults) {
    g_autoptr(GRegex) tokens =
        g_regex_new("'[^']*'|\"[^\"]*\"|--[^\\n]*|/\\*.*?\\*/|\\$(\\w+)", G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(tokens, step->sql, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (!name || !sql_globals_has_variable(p->globals, name))
            continue;
        tarn_error *fault = options_fault(
            step->def.options, "the step %s runs on an engine, so it cannot use the variable $%s",
            step->def.id, name);
        error_add(faults, error_hint(fault, "write the value itself, or select it into a dataset "
                                            "with a step that has no engine, and join that"));
        return;
    }
}

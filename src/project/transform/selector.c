#include "project/transform/selector.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "project/transform/order.h"

bool selector_is_plain_id(const char *text) {
    return !strpbrk(text, "*?[") && *text != '+' && !g_str_has_suffix(text, "+");
}

// A set that keeps its order.
typedef struct {
    GPtrArray *list;
    GHashTable *members;
} chosen;

static chosen chosen_new(void) {
    return (chosen){g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
}

static void chosen_clear(chosen *c) {
    g_ptr_array_unref(c->list);
    g_hash_table_unref(c->members);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(chosen, chosen_clear)

static void choose(void *d, void *set) {
    if (g_hash_table_add(((chosen *)set)->members, d))
        g_ptr_array_add(((chosen *)set)->list, d);
}

static tarn_error *choose_matches(const project *p, const char *glob, chosen *out) {
    const GPtrArray *steps = project_definitions(p, DEFINITION_STEP);
    for (guint i = 0; i < steps->len; i++)
        if (fnmatch(glob, ((const definition *)steps->pdata[i])->id, 0) == 0)
            choose(steps->pdata[i], out);
    if (out->list->len)
        return NULL;
    g_autofree char *shown = text_excerpt(glob, strlen(glob));
    return error_hint(error_new(TARN_INVALID, "%s matches no step", shown),
                      "a glob is matched against the ids of steps, with their case");
}

static tarn_error *choose_named(const project *p, const char *id, bool with_read, bool with_readers,
                                chosen *out) {
    const definition *d = NULL;
    TRY(project_find_runnable(p, id, &d));
    bool loads = d->kind == DEFINITION_SYNC || d->kind == DEFINITION_SOURCE;
    if (with_read || (with_readers && !loads))
        d = project_get(p, DEFINITION_STEP, id);
    if (!d)
        return error_hint(error_new(TARN_INVALID, "%s is no step, so it takes no + %s it", id,
                                    with_read ? "before" : "after"),
                          "use %s", with_read ? "--upstream" : "--downstream");
    choose((definition *)d, out);
    return NULL;
}

// The writers of what the output's checks read, but not those that a check waits for.
static void add_compared_writers(const step_def *step, GPtrArray *writers) {
    const GPtrArray *compared = step->output ? step->output->compared : NULL;
    for (guint i = 0; compared && i < compared->len; i++) {
        const GPtrArray *of_other = ((const dataset_def *)compared->pdata[i])->writers;
        for (guint k = 0; k < of_other->len; k++)
            if (g_ptr_array_find(step->def.after, of_other->pdata[k], NULL))
                g_ptr_array_add(writers, of_other->pdata[k]);
    }
}

static void add_steps_read(chosen *c) {
    for (guint i = 0; i < c->list->len; i++) {
        g_autoptr(GPtrArray) writers = step_input_writers(c->list->pdata[i]);
        add_compared_writers(c->list->pdata[i], writers);
        for (guint k = 0; k < writers->len; k++)
            if (((const definition *)writers->pdata[k])->kind == DEFINITION_STEP)
                choose(writers->pdata[k], c);
    }
}

static void add_readers(const project *p, chosen *c) {
    g_autoptr(GPtrArray) steps = order_steps(project_definitions(p, DEFINITION_STEP));
    for (guint i = 0; i < steps->len; i++)
        if (step_find_dependency(steps->pdata[i], c->members))
            choose(steps->pdata[i], c);
}

static tarn_error *add_selected(const project *p, const char *selector, chosen *all) {
    bool with_read = *selector == '+';
    g_autofree char *core = g_strdup(selector + with_read);
    bool with_readers = g_str_has_suffix(core, "+");
    core[strlen(core) - with_readers] = '\0';
    g_auto(chosen) named = chosen_new();
    TRY(strpbrk(core, "*?[") ? choose_matches(p, core, &named)
                             : choose_named(p, core, with_read, with_readers, &named));
    // Each way starts from the named steps alone: `+a+` leaves out the other readers of a's inputs.
    g_auto(chosen) read = chosen_new();
    if (with_read)
        g_ptr_array_foreach(named.list, choose, &read);
    add_steps_read(&read);
    if (with_readers)
        add_readers(p, &named);
    g_ptr_array_foreach(read.list, choose, all);
    g_ptr_array_foreach(named.list, choose, all);
    return NULL;
}

static void add_histories_between(chosen *c) {
    for (guint i = 0; i < c->list->len; i++) {
        const step_def *step = c->list->pdata[i];
        for (size_t k = 0; step->def.kind == DEFINITION_STEP && k < step->input_count; k++) {
            const dataset_def *read = step->inputs[k].dataset;
            const GPtrArray *writers = read && read->history_of ? read->history_of->writers : NULL;
            for (guint n = 0; writers && n < writers->len; n++)
                if (g_hash_table_contains(c->members, writers->pdata[n]))
                    choose(read->writers->pdata[0], c);
        }
    }
}

tarn_error *selectors_expand(const project *p, const GPtrArray *selectors, GPtrArray **out) {
    g_auto(chosen) all = chosen_new();
    tarn_error *faults = NULL;
    for (guint i = 0; i < selectors->len; i++)
        error_add(&faults, add_selected(p, selectors->pdata[i], &all));
    TRY(faults);
    add_histories_between(&all);
    *out = order_steps(all.list);
    return NULL;
}

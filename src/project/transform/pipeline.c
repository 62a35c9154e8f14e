// A pipeline's definition: its steps, named by id or glob or written in place, in a workable order.
#include <fnmatch.h>
#include <string.h>

#include "project/builder.h"
#include "project/ingest/history.h"
#include "project/transform/order.h"

static const char *const keys[] = {"steps", "on_failure", TRIGGER_KEYS, NULL};

// The entries of `steps`, which may be one text. The caller frees the array.
static GPtrArray *entries_of(const definition *d) {
    GPtrArray *entries = g_ptr_array_new();
    const options *steps = options_get(d->options, "steps");
    if (steps && steps->kind == OPTIONS_TEXT)
        g_ptr_array_add(entries, (options *)steps);
    for (size_t i = 0; steps && steps->kind == OPTIONS_LIST && i < steps->count; i++)
        g_ptr_array_add(entries, steps->items[i]);
    return entries;
}

// The step as it would stand in its own section: under its id, and without that key.
static const options *as_section_entry(project *p, const options *entry, const options *id) {
    options *moved = arena_alloc(p->memory, sizeof *moved);
    *moved = *entry;
    moved->key = id->text;
    moved->items = arena_alloc(p->memory, entry->count * sizeof(options *));
    moved->count = 0;
    for (size_t i = 0; i < entry->count; i++) {
        if (entry->items[i] != id)
            moved->items[moved->count++] = entry->items[i];
    }
    return moved;
}

static void declare_steps(project *p, const definition *d, tarn_error **faults) {
    g_autoptr(GPtrArray) entries = entries_of(d);
    for (guint i = 0; i < entries->len; i++) {
        const options *entry = entries->pdata[i];
        faults = options_faults_end(faults);
        const options *id = entry->kind == OPTIONS_MAP ? options_need(entry, "id", faults) : NULL;
        if (options_expect(id, OPTIONS_TEXT, faults) && !id->unset_variable)
            project_declare(p, DEFINITION_STEP, as_section_entry(p, entry, id));
    }
}

// The steps of one pipeline while they are gathered.
typedef struct {
    project *project;
    definition *pipeline;
    GHashTable *entry_of; // Step to the entry that brings it in.
    GPtrArray *steps;
} gathering;

static bool is_glob(const options *entry) {
    return entry->kind == OPTIONS_TEXT && !entry->unset_variable && strpbrk(entry->text, "*?[");
}

static definition *named_step(gathering *g, const options *entry, tarn_error **faults) {
    const history_def *history =
        entry->kind == OPTIONS_TEXT ? project_history(g->project, entry->text) : NULL;
    if (history)
        return (definition *)history;
    if (entry->kind != OPTIONS_MAP)
        return project_refer(g->project, g->pipeline, DEFINITION_STEP, entry, faults);
    // Whatever is wrong with its id was reported when it was declared.
    g_autoptr(tarn_error) reported = NULL;
    definition *step = project_refer(g->project, g->pipeline, DEFINITION_STEP,
                                     options_get(entry, "id"), &reported);
    return step && step->file == entry->file && step->line == entry->line ? step : NULL;
}

// NULL if the entry names no step that is new to the pipeline.
static definition *claim_step(gathering *g, const options *entry, tarn_error **faults) {
    definition *step = named_step(g, entry, faults);
    if (!step || g_hash_table_insert(g->entry_of, step, (options *)entry))
        return step;
    error_add(faults, error_hint(options_fault(entry, "the step %s is listed twice", step->id),
                                 "remove one of the two"));
    return NULL;
}

static void add_matches(gathering *g, const options *glob, tarn_error **faults) {
    const GPtrArray *all = g->project->definitions[DEFINITION_STEP];
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    bool matched = false;
    for (guint i = 0; i < all->len; i++) {
        definition *step = all->pdata[i];
        if (fnmatch(glob->text, step->id, 0) != 0)
            continue;
        matched = true;
        if (g_hash_table_contains(g->entry_of, step))
            continue;
        g_hash_table_insert(g->entry_of, step, (options *)glob);
        g_ptr_array_add(matches, step);
        g_ptr_array_add(g->pipeline->uses, step);
    }
    g_ptr_array_extend_and_steal(g->steps, order_steps(matches));
    if (matched || g->project->incomplete[DEFINITION_STEP])
        return;
    g_autofree char *shown = options_shown(glob);
    error_add(faults, error_hint(options_fault(glob, "%s matches no step", shown),
                                 "a glob is matched against the ids of steps, with their case"));
}

// A step that is named keeps its own place, even if a glob before it matches it too.
static void gather(gathering *g, const GPtrArray *entries, tarn_error **faults) {
    g_autofree definition **named = g_new0(definition *, entries->len);
    for (guint i = 0; i < entries->len; i++) {
        faults = options_faults_end(faults);
        if (!is_glob(entries->pdata[i]))
            named[i] = claim_step(g, entries->pdata[i], faults);
    }
    for (guint i = 0; i < entries->len; i++) {
        faults = options_faults_end(faults);
        if (named[i])
            g_ptr_array_add(g->steps, named[i]);
        else if (is_glob(entries->pdata[i]))
            add_matches(g, entries->pdata[i], faults);
    }
}

static void check_input_is_ready(const gathering *g, const step_def *step, const dataset_def *input,
                                 tarn_error **faults) {
    for (guint i = 0; i < input->writers->len; i++) {
        const definition *writer = input->writers->pdata[i];
        const options *writer_entry = g_hash_table_lookup(g->entry_of, writer);
        if (!writer_entry)
            continue;
        const options *entry = g_hash_table_lookup(g->entry_of, step);
        g_autofree char *cycle = order_describe_cycle(&step->def, writer);
        if (cycle && (is_glob(writer_entry) || is_glob(entry)))
            error_add(faults, error_hint(options_fault(entry, "the steps form a cycle: %s", cycle),
                                         "each is read by the next; remove one of those inputs"));
        else
            error_add(
                faults,
                error_hint(options_fault(
                               entry, "the step %s is listed before %s, which writes its input %s",
                               step->def.id, writer->id, input->def.id),
                           "list %s first", writer->id));
        return;
    }
}

static void check_order(const gathering *g, tarn_error **faults) {
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < g->steps->len; i++) {
        const step_def *step = g->steps->pdata[i];
        g_hash_table_add(written, (dataset_def *)step->output); // A step may read its own output.
        for (size_t k = 0; k < step->input_count; k++) {
            const dataset_def *input = step->inputs[k].dataset;
            if (input && !g_hash_table_contains(written, input))
                check_input_is_ready(g, step, input, faults);
        }
    }
}

static GPtrArray *steps_not_from_globs(const gathering *g) {
    GPtrArray *named = g_ptr_array_new();
    for (guint i = 0; i < g->steps->len; i++)
        if (!is_glob(g_hash_table_lookup(g->entry_of, g->steps->pdata[i])))
            g_ptr_array_add(named, g->steps->pdata[i]);
    return named;
}

// Steps stay as they are listed if that works. Else the globs' matches go wherever they must, and
// only the steps that are named keep their order.
static void settle_order(gathering *g, tarn_error **faults) {
    g_autoptr(tarn_error) as_listed = NULL;
    check_order(g, &as_listed);
    if (!as_listed)
        return;
    g_autoptr(GPtrArray) named = steps_not_from_globs(g);
    GPtrArray *sorted = order_steps_keeping(g->steps, named);
    g_ptr_array_set_size(g->steps, 0);
    g_ptr_array_extend_and_steal(g->steps, sorted);
    g_autoptr(GPtrArray) named_now = steps_not_from_globs(g);
    for (guint i = 0; i < named->len; i++) {
        if (named->pdata[i] != named_now->pdata[i]) {
            error_add(faults, g_steal_pointer(&as_listed));
            return;
        }
    }
    check_order(g, faults);
}

// The place after the last of the steps that write `dataset`. 0 if none does.
static guint place_after_writers(const GPtrArray *steps, const dataset_def *dataset) {
    guint place = steps->len;
    while (place > 0 && ((const step_def *)steps->pdata[place - 1])->output != dataset)
        place--;
    return place;
}

// Where one step writes a dataset and another reads its history, only the pipeline itself can bring
// that up to date between the two.
static void add_histories(const gathering *g) {
    g_autoptr(GPtrArray) readers = g_ptr_array_copy(g->steps, NULL, NULL);
    for (guint i = 0; i < readers->len; i++) {
        const step_def *step = readers->pdata[i];
        for (size_t k = 0; k < step->input_count; k++) {
            const dataset_def *read = step->inputs[k].dataset;
            guint place =
                read && read->history_of ? place_after_writers(g->steps, read->history_of) : 0;
            if (place > 0 && !g_ptr_array_find(g->steps, read->writers->pdata[0], NULL))
                g_ptr_array_insert(g->steps, (int)place, read->writers->pdata[0]);
        }
    }
}

static void check_has_steps(const definition *d, bool has_unknown_keys, tarn_error **faults) {
    const options *steps = options_get(d->options, "steps");
    if (steps ? !options_expect(steps, OPTIONS_LIST, faults) : has_unknown_keys)
        return;
    tarn_error *fault =
        options_fault(steps ? steps : d->options, "the pipeline %s has no step", d->id);
    error_add(faults, error_hint(fault, "write steps: [first, second]"));
}

static void build(project *p, definition *d, tarn_error **faults) {
    options_allow(d->options, keys, faults);
    g_autoptr(GPtrArray) entries = entries_of(d);
    if (entries->len == 0)
        check_has_steps(d, *faults != NULL, faults);
    g_autoptr(GHashTable) entry_of = g_hash_table_new(NULL, NULL);
    gathering g = {p, d, entry_of, project_new_array(p)};
    gather(&g, entries, faults);
    if (entries->len > 1)
        settle_order(&g, faults);
    else // The matches of one glob are sorted already.
        check_order(&g, faults);
    add_histories(&g);
    for (guint i = 0; i < g.steps->len; i++)
        g_ptr_array_add(((step_def *)g.steps->pdata[i])->pipelines, d);
    pipeline_def *pipeline = (pipeline_def *)d;
    pipeline->steps = (const step_def *const *)g.steps->pdata;
    pipeline->step_count = g.steps->len;
    pipeline->continues =
        options_choice(d->options, "on_failure", NAMES("stop", "continue"), 0, faults) == 1;
}

const section pipeline_section = {
    .heading = "pipelines",
    .size = sizeof(pipeline_def),
    .runnable = true,
    .triggered = true,
    .keys = keys,
    .sql_paths = NAMES("steps/*/sql"),
    .declare_inner = declare_steps,
    .build = build,
};

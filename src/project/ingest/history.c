#include "project/ingest/history.h"

#include "base/text.h"
#include "project/dataset/dataset.h"

enum {
    HISTORY_RETRIES = 3
};

// Where its variable is not set it counts as true, so that upkeep there loses no version.
static bool is_on(const options *node) {
    return node && node->text && (node->unset_variable || text_same_name(node->text, "true"));
}

// The `history` that decides for a dataset, or NULL.
static const options *find_setting(const project *p, const char *dataset_id) {
    g_autofree char *lower = g_ascii_strdown(dataset_id, -1);
    const definition *written = g_hash_table_lookup(p->by_lower_id[DEFINITION_DATASET], lower);
    const options *node = written ? options_get(written->options, "history") : NULL;
    const source_def *source = node ? NULL : project_source_of(p, dataset_id);
    if (!source)
        return node;
    const table_override *o = source_override(source, dataset_id + strlen(source->prefix) + 1);
    node = o ? options_get(o->written, "history") : NULL;
    return node ? node : options_get(source->def.options, "history");
}

bool project_keeps_history(const project *p, const char *dataset_id) {
    return p->definitions[DEFINITION_HISTORY]->len > 0 && is_on(find_setting(p, dataset_id));
}

const char *project_history_input(const project *p, const char *history_id) {
    size_t size = strlen(HISTORY_PREFIX);
    bool is_history = g_ascii_strncasecmp(history_id, HISTORY_PREFIX, size) == 0 &&
                      project_keeps_history(p, history_id + size);
    return is_history ? history_id + size : NULL;
}

// What stands for the definition's text: the `history` that makes it.
static const options *as_written(project *p, const char *input_id, const options *setting) {
    options *map = arena_alloc(p->memory, sizeof *map);
    *map = (options){.kind = OPTIONS_MAP,
                     .key = arena_printf(p->memory, HISTORY_PREFIX "%s", input_id),
                     .items = arena_alloc(p->memory, sizeof(options *)),
                     .count = 1,
                     .file = setting->file,
                     .line = setting->line};
    map->items[0] = (options *)setting;
    return map;
}

static dataset_def *new_dataset(project *p, const char *id, const definition *place,
                                const definition *writer) {
    dataset_draft *draft = arena_alloc(p->memory, sizeof *draft);
    draft->dataset = (dataset_def){.def = {DEFINITION_DATASET, id, place->file, place->line,
                                           place->options, project_new_array(p)},
                                   .writers = project_new_array(p)};
    g_ptr_array_add(draft->dataset.writers, (definition *)writer);
    return &draft->dataset;
}

// `listed` is the definition that `tarn run` and the scheduler run it by.
static void link_datasets(project *p, history_def *h, const dataset_def *input,
                          const definition *listed) {
    step_input *only = arena_alloc(p->memory, sizeof *only);
    *only = (step_input){.name = input->def.id, .dataset = input};
    dataset_def *output = new_dataset(p, h->step.def.id, &h->step.def, listed);
    output->history_of = input;
    h->step.inputs = only;
    h->step.input_count = 1;
    h->step.output = output;
}

static void set_defaults(project *p, history_def *h, const source_def *source) {
    h->source = source;
    h->step.pipelines = project_new_array(p);
    h->step.policy = (write_policy){.mode = MODE_MERGE, .retries = HISTORY_RETRIES};
}

static const history_def *find_listed(const project *p, const char *input_id) {
    g_autofree char *id = g_strconcat(HISTORY_PREFIX, input_id, NULL);
    g_autofree char *lower = g_ascii_strdown(id, -1);
    return g_hash_table_lookup(p->by_lower_id[DEFINITION_HISTORY], lower);
}

// This is all that changes in a loaded project, so one lock makes it safe for threads.
static const history_def *history_of_table(project *p, const source_def *source,
                                           const char *dataset_id) {
    static GMutex lock;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (guint i = 0; i < p->table_histories->len; i++) {
        const history_def *known = p->table_histories->pdata[i];
        if (text_same_name(known->step.inputs->name, dataset_id))
            return known;
    }
    const history_def *whole = find_listed(p, source->def.id);
    if (!whole)
        return NULL;
    const options *map = as_written(p, dataset_id, find_setting(p, dataset_id));
    history_def *h = arena_alloc(p->memory, sizeof *h);
    h->step.def = (definition){DEFINITION_HISTORY,  map->key,       map->file,
                               map->line,           .options = map, .uses = project_new_array(p),
                               project_new_array(p)};
    set_defaults(p, h, source);
    link_datasets(p, h,
                  new_dataset(p, map->key + strlen(HISTORY_PREFIX), &h->step.def, &source->def),
                  &whole->step.def);
    g_ptr_array_add(p->table_histories, h);
    return h;
}

const history_def *project_history(const project *p, const char *history_id) {
    const char *input_id = project_history_input(p, history_id);
    const source_def *source = input_id ? project_source_of(p, input_id) : NULL;
    if (source)
        return history_of_table((project *)p, source, input_id);
    return input_id ? find_listed(p, input_id) : NULL;
}

// NULL if that id is taken, which is a fault.
static history_def *declare(project *p, const char *input_id, const options *setting,
                            const source_def *source) {
    GPtrArray *all = p->definitions[DEFINITION_HISTORY];
    guint count = all->len;
    project_declare(p, DEFINITION_HISTORY, as_written(p, input_id, setting));
    history_def *h = all->len > count ? all->pdata[count] : NULL;
    if (h)
        set_defaults(p, h, source);
    return h;
}

// The `history` of `map`, if it is on.
static const options *read_setting(project *p, const options *map) {
    tarn_error *fault = NULL;
    options_boolean(map, "history", false, &fault);
    fault_list_add(p->faults, fault);
    const options *node = options_get(map, "history");
    return is_on(node) ? node : NULL;
}

static void declare_for_source(project *p, const source_def *source, const options *setting) {
    const history_def *known = find_listed(p, source->def.id);
    history_def *h = NULL;
    if (setting && !(known && known->source == source))
        h = declare(p, source->def.id, setting, source);
    if (h)
        h->step.def.discovers_under = arena_printf(p->memory, HISTORY_PREFIX "%s.", source->prefix);
}

static void declare_for_dataset(project *p, const dataset_draft *draft) {
    const definition *d = &draft->dataset.def;
    const options *setting = read_setting(p, d->options);
    const source_def *source = setting ? project_source_of(p, d->id) : NULL;
    if (source)
        declare_for_source(p, source, setting);
    if (source || !setting)
        return;
    if (!draft->keyed && !draft->has_unknown_keys && !setting->unset_variable)
        fault_list_add(
            p->faults,
            error_hint(
                options_fault(setting, "a history needs a key, by which it follows each row"),
                "add a primary_key, or remove history"));
    history_def *h = declare(p, d->id, setting, NULL);
    if (h)
        link_datasets(p, h, &draft->dataset, &h->step.def);
}

void histories_declare(project *p) {
    const GPtrArray *sources = p->definitions[DEFINITION_SOURCE];
    for (guint i = 0; i < sources->len; i++) {
        const source_def *source = sources->pdata[i];
        declare_for_source(p, source, read_setting(p, source->def.options));
        for (size_t k = 0; k < source->override_count; k++)
            declare_for_source(p, source, read_setting(p, source->overrides[k].written));
    }
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++)
        declare_for_dataset(p, datasets->pdata[i]);
}

static bool takes_id(const project *p, const history_def *h, const char *id) {
    const char *input_id = project_history_input(p, id);
    return h->source ? input_id && project_source_of(p, input_id) == h->source
                     : text_same_name(id, h->step.def.id);
}

// A source whose datasets may have the ids of those that `h` writes, or NULL.
static const source_def *find_rival_source(const project *p, const history_def *h) {
    g_autofree char *id = h->source ? g_strdup_printf(HISTORY_PREFIX "%s.*", h->source->prefix)
                                    : g_strdup(h->step.def.id);
    return project_source_of(p, id);
}

static void refuse_rival(const definition *history, const definition *rival, const char *way_out,
                         tarn_error **faults) {
    tarn_error *fault = options_fault(history->options, "%s needs an id that the %s %s has taken",
                                      history->id, definition_kind_name(rival->kind), rival->id);
    error_add(faults, error_hint(fault, "%s, or remove history", way_out));
}

static void build(project *p, definition *d, tarn_error **faults) {
    const history_def *h = (const history_def *)d;
    const source_def *source = find_rival_source(p, h);
    if (source)
        refuse_rival(d, &source->def, "give that source another prefix", faults);
    static const definition_kind kinds[] = {DEFINITION_STEP, DEFINITION_DATASET};
    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        const GPtrArray *all = p->definitions[kinds[k]];
        for (guint i = 0; !*faults && i < all->len; i++) {
            const definition *other = all->pdata[i];
            if (takes_id(p, h, other->id) ||
                (other->kind == DEFINITION_STEP && text_same_name(other->id, d->id)))
                refuse_rival(d, other, "rename that one", faults);
        }
    }
}

static const definition *find_unlisted(const project *p, const char *id) {
    return (const definition *)project_history(p, id);
}

const section history_section = {
    .size = sizeof(history_def),
    .runnable = true,
    .triggered = true,
    .build = build,
    .find_unlisted = find_unlisted,
};

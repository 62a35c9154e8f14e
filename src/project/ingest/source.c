#include "project/ingest/source.h"

#include "base/clock.h"
#include "base/text.h"
#include "connectors/registry.h"
#include "project/dataset/dataset.h"
#include "project/dataset/outline.h"
#include "project/dataset/tail_rule.h"
#include "project/dataset/writer.h"
#include "project/ingest/history.h"

enum {
    LONG_READ_ROWS = 50000000,
    LONGEST_PREFIX = 64,
};

static const char *const keys[] = {"from",      "prefix",         "tables",  "exclude_tables",
                                   "deletes",   "schema_changes", "sweep",   "long_read_rows",
                                   "overrides", "retries",        "timeout", TRIGGER_KEYS,
                                   TAIL_KEYS,   "follow",         "history", NULL};

static bool matches_any(const GPtrArray *patterns, const char *name, bool exactly) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (guint i = 0; i < patterns->len; i++) {
        g_autofree char *pattern = g_ascii_strdown(((options *)patterns->pdata[i])->text, -1);
        if (exactly ? g_str_equal(pattern, lower) : g_pattern_match_simple(pattern, lower))
            return true;
    }
    return false;
}

bool source_selects(const source_def *source, const char *name, bool is_view) {
    bool takes_all = !is_view && !options_get(source->def.options, "tables");
    return (takes_all || matches_any(source->tables, name, is_view)) &&
           !matches_any(source->exclude_tables, name, false);
}

const table_override *source_override(const source_def *source, const char *name) {
    for (size_t i = 0; i < source->override_count; i++) {
        if (text_same_name(source->overrides[i].written->key, name))
            return &source->overrides[i];
    }
    return NULL;
}

bool source_may_write(const source_def *source, const char *dataset_id) {
    size_t size = strlen(source->prefix);
    return g_ascii_strncasecmp(dataset_id, source->prefix, size) == 0 && dataset_id[size] == '.' &&
           source_selects(source, dataset_id + size + 1, false);
}

const source_def *project_source_of(const project *p, const char *dataset_id) {
    const GPtrArray *sources = project_definitions(p, DEFINITION_SOURCE);
    for (guint i = 0; i < sources->len; i++)
        if (source_may_write(sources->pdata[i], dataset_id))
            return sources->pdata[i];
    return NULL;
}

static const dataset_def *input_of(project *p, source_def *source, const options *name) {
    for (guint i = 0; i < source->inputs->len; i++) {
        const dataset_def *known = source->inputs->pdata[i];
        if (g_str_equal(known->def.id, name->text))
            return known;
    }
    dataset_draft *draft = arena_alloc(p->memory, sizeof *draft);
    draft->dataset = (dataset_def){
        .def = {DEFINITION_DATASET, name->text, name->file, name->line, name, project_new_array(p)},
        .writers = project_new_array(p)};
    g_ptr_array_add(draft->dataset.writers, source);
    g_ptr_array_add(source->inputs, draft);
    return &draft->dataset;
}

const dataset_def *project_refer_input(project *p, definition *user, const options *name,
                                       tarn_error **faults) {
    bool is_undeclared = name && name->kind == OPTIONS_TEXT && !name->unset_variable &&
                         !project_get(p, DEFINITION_DATASET, name->text);
    const history_def *history = is_undeclared ? project_history(p, name->text) : NULL;
    if (history)
        return history->step.output;
    const GPtrArray *sources = p->definitions[DEFINITION_SOURCE];
    for (guint i = 0; is_undeclared && i < sources->len; i++) {
        if (!source_may_write(sources->pdata[i], name->text))
            continue;
        error_add(faults, options_place(name, id_check(name->text)));
        return input_of(p, sources->pdata[i], name);
    }
    if (is_undeclared && p->incomplete[DEFINITION_SOURCE])
        return NULL;
    return (const dataset_def *)project_refer(p, user, DEFINITION_DATASET, name, faults);
}

static GPtrArray *read_names(project *p, const options *map, const char *key, tarn_error **faults) {
    GPtrArray *names = project_new_array(p);
    g_ptr_array_extend_and_steal(names, options_text_nodes(map, key, faults));
    return names;
}

static int64_t read_sweep(const options *map, int64_t fallback, tarn_error **faults) {
    const options *node = options_get(map, "sweep");
    if (node && g_strcmp0(node->text, "never") == 0)
        return SWEEP_NEVER;
    tarn_error *fault = NULL;
    int64_t sweep_us = options_duration_us(map, "sweep", fallback, &fault);
    if (fault)
        error_add(faults, error_hint(fault, "write a duration such as 24h, or never"));
    return sweep_us;
}

static void check_types(const options *types, tarn_error **faults) {
    for (size_t i = 0; options_expect(types, OPTIONS_MAP, faults) && i < types->count; i++) {
        const options *node = types->items[i];
        column_type type = {0};
        bool nullable = false;
        if (options_expect(node, OPTIONS_TEXT, faults) && !node->unset_variable)
            error_add(faults, options_place(node, type_parse(node->text, &type, &nullable)));
    }
}

static void refuse_untaken(const source_def *source, const options *node, tarn_error **faults) {
    if (node)
        error_add(faults, error_hint(options_fault(node, "a %s source takes no %s",
                                                   source->from->ops->type, node->key),
                                     "remove it"));
}

tail_rule project_tail_of(const project *p, const char *dataset_id) {
    const char *recorded = project_history_input(p, dataset_id);
    dataset_id = recorded ? recorded : dataset_id;
    const dataset_def *written = outline_find(p, dataset_id);
    if (!written)
        written = (const dataset_def *)project_get(p, DEFINITION_DATASET, dataset_id);
    if (written && written->def.options)
        return written->tail;
    const source_def *source = project_source_of(p, dataset_id);
    return source ? source->tail : (tail_rule){0};
}

static table_override read_override(project *p, const source_def *source, const options *written,
                                    tarn_error **faults) {
    options_allow(written,
                  NAMES("cursor", "lookback", "primary_key", "exclude", "hash", "types", "where",
                        "sweep", "history"),
                  faults);
    table_override o = {.written = written, .types = options_get(written, "types")};
    o.cursor =
        options_text(written, "cursor", NULL, faults) ? options_get(written, "cursor") : NULL;
    o.primary_key = read_names(p, written, "primary_key", faults);
    o.exclude = read_names(p, written, "exclude", faults);
    o.hash = read_names(p, written, "hash", faults);
    o.where = options_text(written, "where", NULL, faults);
    o.lookback_us = options_duration_us(written, "lookback", NOT_SET, faults);
    o.sweep_us = read_sweep(written, NOT_SET, faults);
    check_types(o.types, faults);
    const source_ops *ops = source->from && source->from->ops ? source->from->ops->source : NULL;
    if (ops && !ops->takes_cursor)
        refuse_untaken(source, o.cursor, faults);
    if (ops && !ops->takes_where)
        refuse_untaken(source, options_get(written, "where"), faults);
    return o;
}

static void read_overrides(project *p, source_def *source, tarn_error **faults) {
    const options *written = options_get(source->def.options, "overrides");
    if (!options_expect(written, OPTIONS_MAP, faults))
        return;
    table_override *overrides = arena_alloc(p->memory, written->count * sizeof *overrides);
    source->overrides = overrides;
    for (size_t i = 0; i < written->count; i++) {
        const options *entry = written->items[i];
        faults = options_faults_end(faults);
        if (source_override(source, entry->key))
            error_add(faults, error_hint(options_fault(entry, "this table has overrides already"),
                                         "join the two; the case of a name does not count"));
        overrides[i] = read_override(p, source, entry, faults);
        source->override_count++;
    }
}

static void read_prefix(project *p, source_def *source, tarn_error **faults) {
    const options *map = source->def.options, *written = options_get(map, "prefix");
    char *of_id = g_strdelimit(arena_strdup(p->memory, source->def.id), "-", '_');
    source->prefix = options_text(map, "prefix", of_id, faults);
    tarn_error *fault = written ? id_check(source->prefix) : NULL;
    if (!fault &&
        (strlen(source->prefix) > LONGEST_PREFIX || text_same_name(source->prefix, "_tarn")))
        fault = error_hint(error_new(TARN_INVALID, "this cannot be the prefix of datasets"),
                           "set prefix to a name of at most %d characters, other than _tarn",
                           LONGEST_PREFIX);
    error_add(faults, options_place(written ? written : map, fault));
}

static void read_connector(project *p, source_def *source, tarn_error **faults) {
    const options *map = source->def.options, *from = options_get(map, "from");
    source->from =
        (const connector_def *)project_refer(p, &source->def, DEFINITION_CONNECTOR, from, faults);
    const connector_ops *ops = source->from ? source->from->ops : NULL;
    if (ops && !ops->source)
        error_add(faults, error_hint(options_fault(from,
                                                   "a connector of type %s has no tables to "
                                                   "discover",
                                                   ops->type),
                                     "read it with a sync"));
    // Which keys a connector takes is not known while its type is not.
    g_autoptr(GStrvBuilder) allowed = g_strv_builder_new();
    g_strv_builder_addv(allowed, (const char **)keys);
    for (const char *const *type = connector_types(); *type; type++) {
        const connector_ops *other = connector_find(*type);
        if ((!ops || ops == other) && other->source && other->source->keys)
            g_strv_builder_addv(allowed, (const char **)other->source->keys);
    }
    const options *cdc = options_get(map, "cdc");
    if (cdc && g_strcmp0(cdc->text, "false") == 0) // Any source may say that it follows no log.
        g_strv_builder_add(allowed, "cdc");
    g_auto(GStrv) known = g_strv_builder_end(allowed);
    options_allow(map, (const char *const *)known, faults);
    options_need(map, "from", faults);
    if (ops && ops->source && ops->source->check)
        ops->source->check(map, faults);
}

static bool selects_any_of(const source_def *source, const source_def *other) {
    for (guint i = 0; i < other->tables->len; i++) {
        if (source_selects(source, ((options *)other->tables->pdata[i])->text, false))
            return true;
    }
    return other->tables->len == 0 && source->tables->len == 0;
}

static bool captures_changes(const source_def *source) {
    const options *cdc = options_get(source->def.options, "cdc");
    return cdc && g_strcmp0(cdc->text, "false") != 0;
}

tarn_error *source_check_followable(const source_def *source) {
    const connector_ops *ops = source->from ? source->from->ops : NULL;
    if (ops && ops->source && !ops->source->next_pass)
        return error_hint(error_new(TARN_INVALID, "a %s source cannot be followed", ops->type),
                          "run it often instead, as with when: {every: 1m}");
    if (!captures_changes(source))
        return error_hint(error_new(TARN_INVALID, "only a change log can be followed"),
                          "give the source cdc: true");
    return NULL;
}

static void read_following(source_def *source, tarn_error **faults) {
    const options *map = source->def.options;
    source->follows = options_boolean(map, "follow", false, faults);
    if (source->follows)
        error_add(faults,
                  options_place(options_get(map, "follow"), source_check_followable(source)));
}

// `map` is the source's definition, or that of one of its tables.
static tail_rule read_tail(const source_def *source, const options *map, const tail_rule *inherited,
                           tarn_error **faults) {
    tail_rule rule = tail_rule_read(map, inherited, faults);
    if (rule.is_on && !(inherited && inherited->is_on) && !captures_changes(source))
        tail_rule_refuse(map, "only reads of a change log go to the tail of a source's table",
                         "give the source cdc: true", faults);
    return rule;
}

static void check_other_writers(const project *p, const source_def *source, tarn_error **faults) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++) {
        dataset_draft *draft = datasets->pdata[i];
        const char *id = draft->dataset.def.id;
        if (!source_may_write(source, id))
            continue;
        draft->keyed = true;
        if (draft->dataset.outline) {
            g_ptr_array_add(draft->dataset.writers, (source_def *)source);
            draft->dataset.tail =
                read_tail(source, draft->dataset.def.options, &source->tail, faults);
            continue;
        }
        error_add(faults, error_hint(options_fault(source->def.options,
                                                   "the source %s would be a second writer of %s, "
                                                   "which is declared",
                                                   source->def.id, id),
                                     "give the source another prefix, or list %s in exclude_tables",
                                     id + strlen(source->prefix) + 1));
    }
    for (void **each = p->definitions[DEFINITION_SOURCE]->pdata; *each != source; each++) {
        const source_def *other = *each;
        if (text_same_name(source->prefix, other->prefix) &&
            (selects_any_of(source, other) || selects_any_of(other, source)))
            error_add(faults,
                      error_hint(options_fault(source->def.options,
                                               "a second writer of the datasets under %s; the "
                                               "first is the source %s",
                                               source->prefix, other->def.id),
                                 "give each source a prefix, or tables, of its own"));
    }
}

static void build(project *p, definition *d, tarn_error **faults) {
    source_def *source = (source_def *)d;
    const options *map = d->options;
    source->inputs = project_new_array(p);
    read_connector(p, source, faults);
    read_prefix(p, source, faults);
    d->discovers_under = arena_printf(p->memory, "%s.", source->prefix);
    source->policy.mode = MODE_MERGE;
    writer_read_limits(map, &source->policy, faults);
    source->tables = read_names(p, map, "tables", faults);
    source->exclude_tables = read_names(p, map, "exclude_tables", faults);
    source->holds_changes =
        options_choice(map, "schema_changes", NAMES("apply", "hold"), 0, faults);
    source->removes_deleted = options_choice(map, "deletes", NAMES("mark", "remove"), 0, faults);
    source->sweep_us = read_sweep(map, DAY_US, faults);
    source->long_read_rows =
        options_int(map, "long_read_rows", LONG_READ_ROWS, 1, INT64_MAX, faults);
    read_following(source, faults);
    tail_rule usual = tail_rule_read(NULL, NULL, faults);
    usual.is_on = source->follows;
    source->tail = read_tail(source, map, &usual, faults);
    read_overrides(p, source, faults);
    check_other_writers(p, source, faults);
}

const section source_section = {
    .heading = "sources",
    .size = sizeof(source_def),
    .runnable = true,
    .triggered = true,
    .usual_interval = "4h",
    .keys = keys,
    .sql_paths = NAMES("overrides/*/where"),
    .build = build,
};

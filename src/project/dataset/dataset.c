// A dataset's definition: columns of its own or derived, key, ordering and partitioning.
// Its checks are read later, by project/quality/checks.c.
#include "project/dataset/dataset.h"

#include <string.h>

#include "base/text.h"
#include "project/dataset/outline.h"
#include "project/dataset/tail_rule.h"
#include "project/files/variables.h"

static const char *const keys[] = {"description",
                                   "columns",
                                   "derive",
                                   "primary_key",
                                   "sequence_by",
                                   "on_tie",
                                   "microseconds",
                                   "partition_by",
                                   "checks",
                                   "history",
                                   "column_descriptions",
                                   TAIL_KEYS,
                                   NULL};

const schema *dataset_sound_schema(const dataset_def *d) {
    return d && ((const dataset_draft *)d)->sound ? d->schema : NULL;
}

// A dataset's id names its folder in the lake, and its table in SQL.
const char *dataset_id_flaw(const char *id) {
    g_autofree char *lower = g_ascii_strdown(id, -1);
    if (g_str_has_suffix(lower, "."))
        return "cannot end with a dot, which some file systems drop from a folder's name";
    if (g_str_equal(lower, "_delta_log"))
        return "cannot be _delta_log, the name of every table's log folder";
    if (g_str_equal(lower, "_tarn") || g_str_has_prefix(lower, "_tarn."))
        return "cannot lie under _tarn, which holds Tarn's own tables";
    return NULL;
}

static void check_id(const definition *d, tarn_error **faults) {
    const char *cause = dataset_id_flaw(d->id);
    if (cause && *d->id != '.')
        error_add(faults, error_hint(options_fault(d->options, "a dataset's id %s", cause),
                                     "choose another id"));
}

static void inherit_columns(dataset_draft *draft, const options *derive, tarn_error **faults) {
    column_list *columns = &draft->columns;
    g_autoptr(GPtrArray) picked = options_text_nodes(derive, "pick", faults);
    if (!draft->parent) {
        columns->incomplete = true;
        return;
    }
    if (draft->parent->dataset.outline && !draft->parent->has_unknown_keys)
        error_add(faults, error_hint(options_fault(derive, "%s declares no columns to derive from",
                                                   draft->parent->dataset.def.id),
                                     "give one of the two columns of its own"));
    const column_list *inherited = &draft->parent->columns;
    for (guint i = 0; i < picked->len; i++) {
        faults = options_faults_end(faults);
        int index = columns_find(inherited, picked->pdata[i], faults);
        if (index >= 0)
            columns_copy(columns, inherited, (size_t)index, picked->pdata[i]);
        columns->incomplete |= index < 0;
    }
    if (options_get(derive, "pick"))
        return;
    columns->incomplete = inherited->incomplete;
    for (size_t i = 0; i < inherited->schema->column_count; i++)
        columns_copy(columns, inherited, i, inherited->places->pdata[i]);
}

static void read_columns(dataset_draft *draft, const options *source, tarn_error **faults) {
    const options *derive = options_get(source, "derive");
    const options *own = options_get(source, "columns");
    if (derive && own) {
        error_add(faults,
                  error_hint(options_fault(own, "a dataset takes columns or derive, not both"),
                             "move these columns under derive's add"));
        draft->columns.incomplete = true;
    } else if (derive) {
        inherit_columns(draft, derive, faults);
        columns_read(&draft->columns, options_get(derive, "add"), faults);
    } else {
        columns_read(&draft->columns, own, faults);
    }
    columns_check(&draft->columns, derive ? derive : own, faults);
}

// schema_validate() knows no lines, so it is called after each part is added, and faults that are
// not yet in `known` are placed at that part. With no `part`, they are only added to `known`.
static void validate_part(const schema *s, const options *part, GHashTable *known,
                          tarn_error **faults) {
    for (tarn_error *rest = schema_validate(s); rest;) {
        g_autoptr(tarn_error) fault = rest;
        rest = g_steal_pointer(&fault->next);
        if (g_hash_table_add(known, g_strdup(fault->message)) && part)
            error_add(faults, options_place(part, g_steal_pointer(&fault)));
    }
}

static int find_typed(const column_list *columns, const options *name, tarn_error **faults) {
    int index = columns_find(columns, name, faults);
    return index >= 0 && columns_typed(columns, (size_t)index) ? index : -1;
}

static void read_column_names(dataset_draft *draft, const char *key,
                              void (*add)(schema *s, size_t column_index), GHashTable *known,
                              tarn_error **faults) {
    const options *source = draft->dataset.def.options;
    g_autoptr(GPtrArray) names = options_text_nodes(source, key, faults);
    for (guint i = 0; i < names->len; i++) {
        faults = options_faults_end(faults);
        int index = find_typed(&draft->columns, names->pdata[i], faults);
        if (index >= 0)
            add(draft->columns.schema, (size_t)index);
    }
    if (names->len > 0)
        validate_part(draft->columns.schema, options_get(source, key), known, faults);
}

static void refuse_without_sequence(const options *source, const char *key, tarn_error **faults) {
    const options *node = options_get(source, key);
    if (node)
        error_add(faults,
                  error_hint(options_fault(node, "%s means nothing without sequence_by", key),
                             "add sequence_by, or remove %s", key));
}

static void read_sequence(dataset_draft *draft, GHashTable *known, tarn_error **faults) {
    const options *source = draft->dataset.def.options;
    const options *name = options_get(source, "sequence_by");
    schema *s = draft->columns.schema;
    tie_rule on_tie = options_choice(source, "on_tie", tie_rule_names, TIE_FAIL, faults);
    bool microseconds = options_boolean(source, "microseconds", false, faults);
    if (!name && !draft->has_unknown_keys) {
        refuse_without_sequence(source, "on_tie", faults);
        refuse_without_sequence(source, "microseconds", faults);
    }
    if (!options_expect(name, OPTIONS_TEXT, faults))
        return;
    int index = find_typed(&draft->columns, name, faults);
    bool key_is_lost = s->key_count == 0 && (draft->keyed || draft->has_unknown_keys);
    if (index < 0 || key_is_lost)
        return;
    s->sequence = index;
    s->on_tie = on_tie;
    s->microseconds = microseconds;
    validate_part(s, name, known, faults);
}

static void read_schema(dataset_draft *draft, tarn_error **faults) {
    const options *source = draft->dataset.def.options;
    schema *s = draft->columns.schema;
    read_columns(draft, source, faults);

    g_autoptr(GHashTable) known = text_set_new();
    validate_part(s, NULL, known, faults);
    read_column_names(draft, "primary_key", schema_add_key, known, faults);
    read_sequence(draft, known, faults);
    read_column_names(draft, "partition_by", schema_add_partition, known, faults);
}

// Reads a dataset without columns. Its other keys cannot be checked yet, so they are only kept.
static void read_outline(project *p, dataset_draft *draft, tarn_error **faults) {
    const options *source = draft->dataset.def.options;
    struct dataset_outline *outline = arena_alloc(p->memory, sizeof *outline);
    *outline =
        (struct dataset_outline){draft->columns.schema, project_new_array(p), project_new_array(p)};
    g_ptr_array_extend_and_steal(outline->key, options_text_nodes(source, "primary_key", faults));
    g_ptr_array_extend_and_steal(outline->partition,
                                 options_text_nodes(source, "partition_by", faults));
    draft->dataset.outline = outline;
    draft->dataset.schema = NULL;
    draft->columns.incomplete = true;
    for (const char *const *key = NAMES("sequence_by", "on_tie", "microseconds"); *key; key++) {
        if (options_get(source, *key) && !draft->has_unknown_keys)
            error_add(faults, error_hint(options_fault(options_get(source, *key),
                                                       "%s needs declared columns", *key),
                                         "add columns, or remove %s", *key));
    }
}

static void read_column_descriptions(schema *s, const options *texts, tarn_error **faults) {
    if (!options_expect(texts, OPTIONS_MAP, faults) || texts->count == 0)
        return;
    s->column_descriptions = json_new_object();
    for (size_t i = 0; i < texts->count; i++) {
        faults = options_faults_end(faults);
        const options *text = texts->items[i];
        if (options_expect(text, OPTIONS_TEXT, faults))
            json_set(s->column_descriptions, text->key, json_new_string(text->text));
    }
}

static void read_notes(schema *s, const options *source, tarn_error **faults) {
    s->description = g_strdup(options_text(source, "description", NULL, faults));
    read_column_descriptions(s, options_get(source, "column_descriptions"), faults);
}

void dataset_read_tail(dataset_draft *draft, tarn_error **faults) {
    const options *source = draft->dataset.def.options;
    draft->dataset.tail = tail_rule_read(source, NULL, faults);
    if (!draft->dataset.tail.is_on || draft->has_unknown_keys)
        return;
    if (draft->sequenced)
        tail_rule_refuse(source,
                         "a dataset with sequence_by takes no tail: each change has to be compared "
                         "with the stored row",
                         "remove sequence_by if changes arrive in order", faults);
    else if (!draft->keyed)
        tail_rule_refuse(source, "a tail needs a key, by which its changes find their rows",
                         "add a primary_key", faults);
}

static void build_draft(project *p, dataset_draft *draft) {
    const options *source = draft->dataset.def.options;
    const options *key = options_get(source, "primary_key");
    tarn_error *faults = NULL;
    options_allow(source, keys, &faults);
    draft->has_unknown_keys = faults != NULL;
    draft->keyed = key && (key->kind != OPTIONS_LIST || key->count > 0);
    draft->sequenced = options_get(source, "sequence_by") != NULL;
    draft->columns = columns_new(p);
    draft->dataset.schema = draft->columns.schema;
    draft->dataset.writers = project_new_array(p);
    check_id(&draft->dataset.def, &faults);
    if (options_get(source, "columns") || options_get(source, "derive"))
        read_schema(draft, &faults);
    else
        read_outline(p, draft, &faults);
    read_notes(draft->columns.schema, source, &faults);
    if (!draft->dataset.outline)
        dataset_read_tail(draft, &faults);

    g_autoptr(tarn_error) unset = NULL;
    variables_need(source, &unset);
    draft->sound =
        !faults && !unset && !draft->columns.incomplete && draft->columns.untyped->len == 0;
    draft->progress = DRAFT_BUILT;
    fault_list_add(p->faults, faults);
}

static tarn_error *derive_cycle(const dataset_draft *last, const options *from) {
    g_autoptr(GString) cycle = g_string_new(last->dataset.def.id);
    const dataset_draft *next = last;
    do {
        next = next->parent;
        g_string_append_printf(cycle, " -> %s", next->dataset.def.id);
    } while (next != last);
    return error_hint(options_fault(from, "derive makes a cycle: %s", cycle->str),
                      "give one of them columns of its own");
}

static void link_parent(project *p, dataset_draft *draft, tarn_error **faults) {
    definition *d = &draft->dataset.def;
    const options *derive = options_get(d->options, "derive");
    if (!derive)
        return;
    options_allow(derive, NAMES("from", "pick", "add"), faults);
    const options *from = options_need(derive, "from", faults);
    draft->parent = (dataset_draft *)project_refer(p, d, DEFINITION_DATASET, from, faults);
    if (draft->parent && draft->parent->progress == DRAFT_WAITING) {
        error_add(faults, derive_cycle(draft, from));
        draft->parent = NULL;
    }
}

// Parents are built first. A loop finds them, since a chain may be longer than the stack is deep.
static void build(project *p, definition *d, tarn_error **faults) {
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (dataset_draft *next = (dataset_draft *)d; next && next->progress == DRAFT_DECLARED;
         next = next->parent) {
        next->progress = DRAFT_WAITING;
        g_ptr_array_add(waiting, next);
        link_parent(p, next, faults);
    }
    for (guint i = waiting->len; i > 0; i--)
        build_draft(p, waiting->pdata[i - 1]);
}

const section dataset_section = {
    .heading = "datasets",
    .size = sizeof(dataset_draft),
    .keys = keys,
    .sql_paths = NAMES("checks/*", "checks/*/sql", "checks/*/where"),
    .build = build,
};

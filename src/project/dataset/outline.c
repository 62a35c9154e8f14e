#include "project/dataset/outline.h"

#include "base/text.h"
#include "project/dataset/dataset.h"

static tarn_error *find_column(const schema *s, const options *name, size_t *out) {
    g_autofree const char **names = g_new0(const char *, s->column_count + 1);
    for (*out = 0; *out < s->column_count; ++*out) {
        names[*out] = s->columns[*out].name;
        if (text_same_name(names[*out], name->text))
            return NULL;
    }
    return options_unknown(name, "column", names);
}

tarn_error *outline_fill(const dataset_def *dataset, const schema *columns, schema **out) {
    const struct dataset_outline *outline = dataset->outline;
    g_autoptr(schema) s = schema_copy(columns);
    size_t index = 0;
    for (guint i = 0; i < outline->key->len; i++) {
        TRY(find_column(s, outline->key->pdata[i], &index));
        s->columns[index].nullable = false;
        schema_add_key(s, index);
    }
    for (guint i = 0; i < outline->partition->len; i++) {
        TRY(find_column(s, outline->partition->pdata[i], &index));
        schema_add_partition(s, index);
    }
    schema_take_descriptions(s, outline->notes);
    while (s->check_count > 0) {
        g_free(s->checks[--s->check_count].name);
        g_free(s->checks[s->check_count].sql);
    }
    for (size_t i = 0; i < outline->notes->check_count; i++)
        schema_add_check(s, &outline->notes->checks[i]);
    TRY(schema_validate(s));
    *out = g_steal_pointer(&s);
    return NULL;
}

tarn_error *dataset_check_described(const dataset_def *dataset, const schema *s) {
    const options *descriptions = options_get(dataset->def.options, "column_descriptions");
    tarn_error *faults = NULL;
    for (size_t i = 0; descriptions && descriptions->kind == OPTIONS_MAP && i < descriptions->count;
         i++) {
        options name = *descriptions->items[i];
        name.text = name.key;
        name.secret = false;
        size_t index = 0;
        error_add(&faults, find_column(s, &name, &index));
    }
    return faults;
}

const dataset_def *outline_find(const project *p, const char *dataset_id) {
    g_autofree char *lower = g_ascii_strdown(dataset_id, -1);
    const dataset_def *found = g_hash_table_lookup(p->by_lower_id[DEFINITION_DATASET], lower);
    return found && found->outline ? found : NULL;
}

static bool gives_columns(const definition *writer) {
    return writer->kind == DEFINITION_SOURCE ||
           (writer->kind == DEFINITION_STEP && !options_get(writer->options, "run"));
}

static bool is_mirrored(const dataset_def *dataset) {
    const GPtrArray *writers = dataset->writers;
    return writers->len && ((definition *)writers->pdata[0])->kind == DEFINITION_SOURCE;
}

static tarn_error *check_outline(const project *p, const dataset_def *dataset) {
    const GPtrArray *writers = dataset->writers;
    bool lacks =
        writers->len == 0 && !p->incomplete[DEFINITION_STEP] && !p->incomplete[DEFINITION_SOURCE];
    for (guint i = 0; i < writers->len; i++)
        lacks |= !gives_columns(writers->pdata[i]);
    if (lacks)
        return error_hint(
            options_fault(dataset->def.options, "the dataset %s has no columns", dataset->def.id),
            "add columns; only the output of a SQL step, and a source's table, can "
            "do without");
    if (is_mirrored(dataset) && dataset->outline->key->len + dataset->outline->partition->len > 0)
        return error_hint(options_fault(dataset->def.options,
                                        "%s is a source's table, so it takes only descriptions, "
                                        "checks, a tail and a history",
                                        dataset->def.id),
                          "give it a key under the source's overrides");
    return NULL;
}

void outlines_check(project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    for (guint i = 0; i < datasets->len; i++) {
        dataset_draft *draft = datasets->pdata[i];
        if (!draft->dataset.outline || draft->has_unknown_keys)
            continue;
        tarn_error *faults = check_outline(p, &draft->dataset);
        if (!is_mirrored(&draft->dataset)) // Else its source has.
            dataset_read_tail(draft, &faults);
        fault_list_add(p->faults, faults);
    }
}

#include "project/ingest/subject.h"

#include "base/text.h"
#include "model/schema/history_columns.h"
#include "project/builder.h"

static void check_column(const dataset_def *dataset, const options *node, tarn_error **faults) {
    const schema *s = dataset ? dataset->schema : NULL;
    if (!s || history_find_column(s, node->text) >= 0)
        return;
    g_autofree const char **names = g_new0(const char *, s->column_count + 1);
    for (size_t i = 0; i < s->column_count; i++)
        names[i] = s->columns[i].name;
    error_add(faults, options_unknown(node, "column", names));
}

static subject_entry read_entry(project *p, definition *d, const options *written,
                                tarn_error **faults) {
    options *name = arena_alloc(p->memory, sizeof *name);
    *name = (options){
        .kind = OPTIONS_TEXT, .text = written->key, .file = written->file, .line = written->line};
    const dataset_def *dataset = project_refer_input(p, d, name, faults);
    g_autoptr(GPtrArray) nodes = options_text_nodes(d->options, written->key, faults);
    const char **columns = arena_alloc(p->memory, (nodes->len + 1) * sizeof *columns);
    bool holds_nobody = !written->quoted && g_strcmp0(written->text, "false") == 0;
    for (guint i = 0; i < nodes->len && !holds_nobody; i++) {
        columns[i] = ((const options *)nodes->pdata[i])->text;
        check_column(dataset, nodes->pdata[i], faults);
    }
    // A writer that lacked the variable could not tell which rows to leave out.
    if (written->written || (!*columns && !holds_nobody))
        error_add(faults, error_hint(options_fault(name, "%s needs a column", name->text),
                                     "name the one that tells whose a row is, without variables, "
                                     "or write false if it holds nobody's data"));
    return (subject_entry){dataset, columns};
}

static void build(project *p, definition *d, tarn_error **faults) {
    subject_def *subject = (subject_def *)d;
    if (d->options->kind != OPTIONS_MAP || d->options->count == 0) {
        error_add(faults, error_hint(options_fault(d->options, "%s names no dataset", d->id),
                                     "write it as {shop.customers: id, shop.orders: customer_id}"));
        return;
    }
    subject_entry *entries = arena_alloc(p->memory, d->options->count * sizeof *entries);
    subject->entries = entries;
    for (size_t i = 0; i < d->options->count; i++) {
        entries[subject->entry_count] = read_entry(p, d, d->options->items[i], faults);
        subject->entry_count += entries[subject->entry_count].dataset != NULL;
    }
}

const section subject_section = {
    .heading = "subjects",
    .size = sizeof(subject_def),
    .folder_is_optional = true,
    .build = build,
};

const subject_entry *subject_find(const subject_def *subject, const char *dataset_id) {
    for (size_t i = 0; i < subject->entry_count; i++)
        if (text_same_name(subject->entries[i].dataset->def.id, dataset_id))
            return &subject->entries[i];
    return NULL;
}

// A sync's definition: what it reads, from where, into which dataset, and what it remembers.
#include "project/ingest/sync.h"

#include "connectors/registry.h"
#include "project/dataset/dataset.h"
#include "project/dataset/writer.h"
#include "project/ingest/code.h"

static const char *const keys[] = {"from",      "read",       "into", "checkpoint",
                                   WRITER_KEYS, TRIGGER_KEYS, NULL};

static checkpoint_type read_checkpoint(project *p, const options *source, tarn_error **faults) {
    const options *declared = options_get(source, "checkpoint");
    if (declared && declared->kind == OPTIONS_MAP) {
        column_list fields = columns_new(p);
        columns_read(&fields, declared, faults);
        columns_check(&fields, declared, faults);
        return (checkpoint_type){.fields = fields.schema};
    }
    tarn_error *fault = NULL;
    bool any = options_boolean(source, "checkpoint", false, &fault);
    if (fault)
        error_add(faults, error_hint(fault, "give its fields types, as in {cursor: string}, or "
                                            "write true for any JSON value"));
    return (checkpoint_type){.any = any};
}

static const dataset_def *read_parent(project *p, sync_def *s, tarn_error **faults) {
    const options *each = options_get(s->read, "for_each");
    if (!options_expect(each, OPTIONS_MAP, faults))
        return NULL;
    options_allow(each, NAMES("dataset"), faults);
    return project_refer_input(p, &s->def, options_need(each, "dataset", faults), faults);
}

void syncs_link_parents(project *p) {
    const GPtrArray *syncs = p->definitions[DEFINITION_SYNC];
    for (guint i = 0; i < syncs->len; i++) {
        sync_def *s = syncs->pdata[i];
        const connector_ops *ops = s->from ? s->from->ops : NULL;
        tarn_error *faults = NULL;
        if (ops && ops->takes_parents && !code_of(s->def.options))
            s->parent = read_parent(p, s, &faults);
        fault_list_add(p->faults, faults);
    }
}

static void build(project *p, definition *d, tarn_error **faults) {
    sync_def *s = (sync_def *)d;
    options_allow(d->options, keys, faults);
    bool has_unknown_keys = *faults != NULL;
    s->into = writer_read(p, d, "into", &s->policy, faults);
    s->checkpoint = read_checkpoint(p, d->options, faults);
    s->read = options_get(d->options, "read");
    s->from = (const connector_def *)project_refer(
        p, d, DEFINITION_CONNECTOR, options_need(d->options, "from", faults), faults);
    const connector_ops *ops = s->from ? s->from->ops : NULL;
    if (!ops || code_of(d->options) || (!s->read && has_unknown_keys))
        return;
    ops->check_read(d->options, s->read, dataset_sound_schema(s->into), s->policy.mode, faults);
    if (!s->checkpoint.fields && ops->implies_checkpoint)
        s->checkpoint.any |= ops->implies_checkpoint(s->read, s->policy.mode);
}

// The `query` of a program or a handler may be in any language, so it is not treated as SQL.
static const char *const *sql_paths_of(const project *p, const options *source) {
    static const char *const of_database[] = {"read/query", NULL};
    const options *from = options_get(source, "from");
    const definition *c =
        from && from->text ? project_get(p, DEFINITION_CONNECTOR, from->text) : NULL;
    const options *type = c ? options_get(c->options, "type") : NULL;
    const connector_ops *ops = type ? connector_find(type->text) : NULL;
    return ops && ops->source ? of_database : NULL;
}

const section sync_section = {
    .heading = "syncs",
    .size = sizeof(sync_def),
    .runnable = true,
    .triggered = true,
    .keys = keys,
    .sql_paths_of = sql_paths_of,
    .build = build,
};

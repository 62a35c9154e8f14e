#include "project/transform/export.h"

#include "base/text.h"
#include "project/builder.h"
#include "project/dataset/writer.h"
#include "project/globs.h"

static const char *const keys[] = {"from", "to", "write", "retries", "timeout", TRIGGER_KEYS, NULL};

bool export_selects(const export_def *e, const char *dataset_id) {
    for (guint i = 0; i < e->reads->len; i++)
        if (text_same_name(((const definition *)e->reads->pdata[i])->id, dataset_id))
            return true;
    return subjects_match(e->subjects, dataset_id);
}

static void add_once(GPtrArray *list, const void *item) {
    if (item && !g_ptr_array_find(list, item, NULL))
        g_ptr_array_add(list, (void *)item);
}

static void add_matches(project *p, export_def *e, const options *glob, tarn_error **faults) {
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    bool may_match_more = p->incomplete[DEFINITION_DATASET] || p->incomplete[DEFINITION_SOURCE];
    for (definition_kind kind = DEFINITION_DATASET; kind <= DEFINITION_HISTORY; kind++) {
        for (guint i = 0; kind != DEFINITION_SYNC && i < p->definitions[kind]->len; i++) {
            const definition *d = p->definitions[kind]->pdata[i];
            const dataset_def *known = kind == DEFINITION_DATASET   ? (const dataset_def *)d
                                       : kind == DEFINITION_HISTORY ? ((const step_def *)d)->output
                                                                    : NULL;
            if (known)
                g_ptr_array_add(ids, (char *)known->def.id);
            if (known && subjects_match(e->subjects, known->def.id))
                add_once(e->reads, known);
            if (subject_may_be_discovered(d, glob->text)) {
                add_once(e->finders, d);
                may_match_more = true;
            }
        }
    }
    if (!may_match_more)
        subject_check(glob, "dataset", ids, faults);
}

static void read_subjects(project *p, export_def *e, tarn_error **faults) {
    const options *from = options_need(e->def.options, "from", faults);
    if (from && from->kind == OPTIONS_LIST && from->count == 0)
        error_add(faults, error_hint(options_fault(from, "from names nothing"),
                                     "write a dataset's id, a glob or a list of them"));
    g_autoptr(GPtrArray) nodes = options_text_nodes(e->def.options, "from", faults);
    for (guint i = 0; i < nodes->len; i++) {
        const options *node = nodes->pdata[i];
        if (node->unset_variable)
            continue;
        g_ptr_array_add(e->subjects, (char *)node->text);
        if (subject_is_glob(node->text))
            add_matches(p, e, node, faults);
        else
            add_once(e->reads, project_refer_input(p, &e->def, node, faults));
    }
}

// Some databases and disks tell no names apart by their case.
static tarn_error *claim_place(GHashTable *taken, const export_def *e, const char *dataset_id) {
    g_autofree char *place = e->to->ops->target->name_place(e->write, dataset_id);
    g_autofree char *key = g_utf8_casefold(place, -1);
    const char *other = g_hash_table_lookup(taken, key);
    if (other)
        return error_hint(options_fault(e->def.options, "%s would be filled from %s, and from %s",
                                        place, other, dataset_id),
                          "give each a schema or a path of its own; a path may have $(dataset)");
    g_hash_table_insert(taken, g_steal_pointer(&key), (char *)dataset_id);
    return NULL;
}

tarn_error *export_check_places(const project *p, const export_def *e,
                                const GPtrArray *dataset_ids) {
    g_autoptr(GHashTable) taken = text_set_new();
    const GPtrArray *all = project_definitions(p, DEFINITION_EXPORT);
    for (guint i = 0; i < all->len && all->pdata[i] != e; i++) {
        const export_def *earlier = all->pdata[i];
        for (guint k = 0; earlier->to == e->to && k < earlier->reads->len; k++)
            error_free(
                claim_place(taken, earlier, ((const definition *)earlier->reads->pdata[k])->id));
    }
    tarn_error *faults = NULL;
    for (guint i = 0; i < dataset_ids->len; i++)
        error_add(&faults, claim_place(taken, e, dataset_ids->pdata[i]));
    return faults;
}

// `to` stays NULL unless the places can be named.
static void read_target(project *p, export_def *e, tarn_error **faults) {
    const options *name = options_need(e->def.options, "to", faults);
    const connector_def *to =
        (const connector_def *)project_refer(p, &e->def, DEFINITION_CONNECTOR, name, faults);
    if (!to || !to->ops)
        return;
    tarn_error *own = NULL;
    if (to->ops->target)
        to->ops->target->check_write(e->def.options, e->write, &own);
    else
        own = error_hint(
            options_fault(name, "a connector of the type %s takes no export", to->ops->type),
            "name one of the type postgres, mysql, sqlite or file");
    e->to = own ? NULL : to;
    error_add(faults, own);
}

static void build(project *p, definition *d, tarn_error **faults) {
    export_def *e = (export_def *)d;
    e->subjects = project_new_array(p);
    e->reads = project_new_array(p);
    e->finders = project_new_array(p);
    options_allow(d->options, keys, faults);
    e->write = options_get(d->options, "write");
    writer_read_limits(d->options, &e->policy, faults);
    read_subjects(p, e, faults);
    read_target(p, e, faults);
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (guint i = 0; i < e->reads->len; i++)
        g_ptr_array_add(ids, (char *)((const definition *)e->reads->pdata[i])->id);
    if (e->to)
        error_add(faults, export_check_places(p, e, ids));
}

const section export_section = {
    .heading = "exports",
    .size = sizeof(export_def),
    .runnable = true,
    .triggered = true,
    .keys = keys,
    .folder_is_optional = true,
    .build = build,
};

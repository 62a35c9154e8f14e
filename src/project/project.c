#include "project/builder.h"

#include <string.h>

#include "base/text.h"
#include "project/files/variables.h"

enum {
    LONGEST_ID = 128,
    MOST_SUGGESTIONS = 200 // Each is a search through all ids.
};

static const char *const kind_names[DEFINITION_KINDS] = {
    [DEFINITION_CONNECTOR] = "connector",
    [DEFINITION_DATASET] = "dataset",
    [DEFINITION_SYNC] = "sync",
    [DEFINITION_SOURCE] = "source",
    [DEFINITION_HISTORY] = "history",
    [DEFINITION_ENGINE] = "engine",
    [DEFINITION_STEP] = "step",
    [DEFINITION_PIPELINE] = "pipeline",
    [DEFINITION_SCHEDULE] = "schedule",
    [DEFINITION_ALERT] = "alert",
    [DEFINITION_WEBHOOK] = "webhook",
    [DEFINITION_ROLE] = "role",
    [DEFINITION_PROJECTION] = "projection",
    [DEFINITION_TEST] = "test",
    [DEFINITION_SUBJECT] = "subject",
    [DEFINITION_EXPORT] = "export",
};

project *project_new(const char *folder, project_files *files, const section *const *sections) {
    project *p = g_atomic_rc_box_new0(project);
    p->files = project_files_ref(files);
    p->sections = sections;
    p->memory = arena_new();
    p->arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    p->schemas = g_ptr_array_new_with_free_func((GDestroyNotify)schema_unref);
    p->zones = g_ptr_array_new_with_free_func((GDestroyNotify)g_time_zone_unref);
    p->triggered = project_new_array(p);
    p->table_histories = project_new_array(p);
    p->faults = fault_list_new();
    p->globals = sql_globals_new();
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    p->settings.folder = arena_strdup(p->memory, absolute);
    for (int kind = 0; kind < DEFINITION_KINDS; kind++) {
        p->definitions[kind] = project_new_array(p);
        p->by_id[kind] = g_hash_table_new(g_str_hash, g_str_equal);
        p->by_lower_id[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    return p;
}

project *project_ref(const project *p) {
    return g_atomic_rc_box_acquire((project *)p);
}

static void clear_project(void *last_reference) {
    const project *p = last_reference;
    for (int kind = 0; kind < DEFINITION_KINDS; kind++) {
        g_hash_table_unref(p->by_id[kind]);
        g_hash_table_unref(p->by_lower_id[kind]);
    }
    sql_globals_free(p->globals);
    g_ptr_array_unref(p->faults);
    g_ptr_array_unref(p->schemas);
    g_ptr_array_unref(p->arrays);
    arena_free(p->memory);
    g_ptr_array_unref(p->zones);
    project_files_unref(p->files);
}

void project_free(project *p) {
    if (p)
        g_atomic_rc_box_release_full(p, clear_project);
}

GPtrArray *project_new_array(project *p) {
    GPtrArray *array = g_ptr_array_new();
    g_ptr_array_add(p->arrays, array);
    return array;
}

schema *project_new_schema(project *p) {
    schema *s = schema_new();
    g_ptr_array_add(p->schemas, s);
    return s;
}

tarn_error *id_check(const char *id) {
    size_t size = strlen(id);
    bool begins_well = g_ascii_isalnum(*id) || *id == '_';
    if (begins_well && size <= LONGEST_ID &&
        strspn(id, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-") == size)
        return NULL;
    g_autofree char *shown = text_excerpt(id, size);
    return error_hint(error_new(TARN_INVALID, "%s is not a valid id", shown),
                      "use at most %d of A-Z, a-z, 0-9, _, . and -, and begin with neither . nor -",
                      LONGEST_ID);
}

static const definition *find_namesake(const project *p, definition_kind kind, const char *lower) {
    for (definition_kind other = 0; other < DEFINITION_KINDS; other++) {
        bool shared =
            other == kind || (p->sections[kind]->runnable && p->sections[other]->runnable);
        const definition *d = shared ? g_hash_table_lookup(p->by_lower_id[other], lower) : NULL;
        if (d)
            return d;
    }
    return NULL;
}

static tarn_error *duplicate_id(const options *source, const definition *first) {
    g_autofree char *shown = text_excerpt(source->key, strlen(source->key));
    g_autofree char *place =
        first->line ? g_strdup_printf(" at %s:%d", first->file, first->line) : g_strdup("");
    tarn_error *fault = options_fault(source, "duplicate id %s: the %s%s already has it", shown,
                                      definition_kind_name(first->kind), place);
    return error_hint(fault, "rename one of the two; ids must differ in more than case");
}

// An id with a fault is still declared where it can be, so that its uses are not faults too.
void project_declare(project *p, definition_kind kind, const options *source) {
    g_autofree char *lower = g_ascii_strdown(source->key, -1);
    const definition *namesake = find_namesake(p, kind, lower);
    fault_list_add(p->faults, namesake ? duplicate_id(source, namesake)
                                       : options_place(source, id_check(source->key)));
    if (project_get(p, kind, source->key))
        return;
    definition *d = arena_alloc(p->memory, p->sections[kind]->size);
    *d = (definition){.kind = kind,
                      .id = source->key,
                      .file = source->file,
                      .line = source->line,
                      .options = source,
                      .uses = project_new_array(p),
                      .after = project_new_array(p)};
    g_ptr_array_add(p->definitions[kind], d);
    g_hash_table_insert(p->by_id[kind], (char *)d->id, d);
    g_hash_table_insert(p->by_lower_id[kind], g_steal_pointer(&lower), d);

    tarn_error *faults = NULL;
    if (p->sections[kind]->declare_inner)
        p->sections[kind]->declare_inner(p, d, &faults);
    fault_list_add(p->faults, faults);
}

project_files *project_files_of(const project *p) {
    return p->files;
}

sql_globals *project_sql_globals(const project *p) {
    return p->globals;
}

const project_settings *project_settings_of(const project *p) {
    return &p->settings;
}

const GPtrArray *project_definitions(const project *p, definition_kind kind) {
    return p->definitions[kind];
}

const char **project_dataset_ids(const project *p) {
    const GPtrArray *datasets = p->definitions[DEFINITION_DATASET];
    const char **ids = g_new0(const char *, datasets->len + 1);
    for (guint i = 0; i < datasets->len; i++)
        ids[i] = ((const definition *)datasets->pdata[i])->id;
    return ids;
}

const char *definition_kind_name(definition_kind kind) {
    return kind_names[kind];
}

const definition *project_get(const project *p, definition_kind kind, const char *id) {
    return g_hash_table_lookup(p->by_id[kind], id);
}

// `kinds` ends with DEFINITION_KINDS.
static tarn_error *unknown_id(const project *p, const definition_kind *kinds, const char *what,
                              const options *name) {
    const char *heading = p->sections[*kinds]->heading;
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (const definition_kind *kind = kinds; *kind != DEFINITION_KINDS; kind++) {
        for (guint i = 0; i < p->definitions[*kind]->len; i++)
            g_ptr_array_add(ids, (char *)((const definition *)p->definitions[*kind]->pdata[i])->id);
    }
    bool none = ids->len == 0;
    g_ptr_array_add(ids, NULL);
    tarn_error *fault = options_unknown(name, what, (const char *const *)ids->pdata);
    if (none && heading && p->sections[*kinds]->folder_is_optional)
        return error_hint(
            fault, "define it under \"%s:\" in " PROJECT_FILE ", or there write folders: [%s]",
            heading, heading);
    if (none && heading)
        return error_hint(fault, "define it under \"%s:\" in " PROJECT_FILE, heading);
    return fault;
}

#define KINDS(...) ((const definition_kind[]){__VA_ARGS__, DEFINITION_KINDS})

static tarn_error *find(const project *p, const definition_kind *kinds, const char *what,
                        const char *id, const definition **out) {
    for (const definition_kind *kind = kinds; *kind != DEFINITION_KINDS; kind++) {
        *out = project_get(p, *kind, id);
        if (!*out && p->sections[*kind]->find_unlisted)
            *out = p->sections[*kind]->find_unlisted(p, id);
        if (*out)
            return NULL;
    }
    return unknown_id(p, kinds, what, &(options){.kind = OPTIONS_TEXT, .text = id});
}

tarn_error *project_find_dataset(const project *p, const char *id, const dataset_def **out) {
    const definition *found = NULL;
    TRY(project_find(p, DEFINITION_DATASET, id, &found));
    *out = (const dataset_def *)found;
    return NULL;
}

tarn_error *project_find_sync(const project *p, const char *id, const sync_def **out) {
    const definition *found = NULL;
    TRY(project_find(p, DEFINITION_SYNC, id, &found));
    *out = (const sync_def *)found;
    return NULL;
}

tarn_error *project_find(const project *p, definition_kind kind, const char *id,
                         const definition **out) {
    return find(p, KINDS(kind), kind_names[kind], id, out);
}

tarn_error *project_find_runnable(const project *p, const char *id, const definition **out) {
    return find(p,
                KINDS(DEFINITION_SYNC, DEFINITION_SOURCE, DEFINITION_PIPELINE,
                      DEFINITION_PROJECTION, DEFINITION_HISTORY, DEFINITION_EXPORT,
                      DEFINITION_STEP),
                "sync, source, pipeline, projection or step", id, out);
}

definition *project_refer(project *p, definition *user, definition_kind kind, const options *name,
                          tarn_error **faults) {
    if (!options_expect(name, OPTIONS_TEXT, faults) || name->unset_variable)
        return NULL;
    definition *found = g_hash_table_lookup(p->by_id[kind], name->text);
    if (found)
        g_ptr_array_add(user->uses, found);
    if (found || p->incomplete[kind])
        return found;
    const char *noun = kind_names[kind];
    if (p->unknown_ids++ < MOST_SUGGESTIONS)
        error_add(faults, unknown_id(p, KINDS(kind), noun, name));
    else
        error_add(faults, error_hint(options_unknown(name, noun, (const char *const[]){NULL}),
                                     "define it, or correct the id"));
    return NULL;
}

tarn_error *definition_check_usable(const definition *d) {
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) faults = fault_list_new();
    g_ptr_array_add(waiting, (definition *)d);
    while (waiting->len > 0) {
        definition *next = g_ptr_array_steal_index(waiting, waiting->len - 1);
        if (!g_hash_table_add(seen, next))
            continue;
        g_ptr_array_extend(waiting, next->uses, NULL, NULL);
        tarn_error *unset = NULL;
        variables_need(next->options, &unset);
        fault_list_add(faults, unset);
    }
    return fault_list_sorted(faults);
}

// A project from its folder: PROJECT_FILE, and the YAML files under each section's own folder.
#include "project/load/load.h"

#include <string.h>

#include "base/text.h"
#include "connectors/file/place/place.h"
#include "project/builder.h"
#include "project/files/document.h"
#include "project/files/variables.h"
#include "project/load/sections.h"
#include "project/load/settings.h"
#include "project/transform/globals.h"
#include "project/transform/short_step.h"

typedef struct {
    project *project;
    variables *variables;
    GPtrArray *sql_files; // The names of those in the steps' folder.
    GPtrArray *roots;     // PROJECT_FILE's mapping, which may be NULL, then a program's.
    bool ignores_state;
} loader;

static bool holds_project(const char *folder) {
    g_autofree char *path = g_build_filename(folder, PROJECT_FILE, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static tarn_error *no_project(const char *folder, const char *reach) {
    return error_hint(
        error_new(TARN_INVALID, "there is no " PROJECT_FILE " in %s%s", folder, reach),
        "start a project with \"tarn init\", or name its folder with -C");
}

tarn_error *project_find_folder(const char *start, char **out) {
    g_autofree char *first = g_canonicalize_filename(start, NULL);
    g_autofree char *folder = g_strdup(first);
    while (!holds_project(folder)) {
        g_autofree char *below = folder;
        folder = g_path_get_dirname(below);
        if (g_str_equal(folder, below))
            return no_project(first, " or any folder above it");
    }
    *out = g_steal_pointer(&folder);
    return NULL;
}

// The mapping that the file holds, or a null if it is empty. NULL after a fault that hides it.
static const options *read_mapping(project *p, const char *name) {
    g_autofree char *text = NULL;
    g_autofree char *path = g_build_filename(p->settings.folder, name, NULL);
    tarn_error *faults = project_files_read(p->files, path, name, &text);
    const options *root =
        faults ? NULL : document_parse(text, arena_strdup(p->memory, name), p->memory, &faults);
    fault_list_add(p->faults, faults);
    if (!root || root->kind == OPTIONS_MAP || root->kind == OPTIONS_NULL)
        return root;
    fault_list_add(p->faults, error_hint(options_fault(root, "the file must hold a mapping"),
                                         "write it as key: value lines"));
    return NULL;
}

static void declare_all(loader *l, definition_kind kind, const options *mapping) {
    const section *s = sections[kind];
    for (size_t i = 0; i < mapping->count; i++) {
        const options *written = mapping->items[i];
        const char *const *sql =
            s->sql_paths_of ? s->sql_paths_of(l->project, written) : s->sql_paths;
        tarn_error *faults = NULL;
        const options *source = variables_fill(l->variables, written, sql, &faults);
        fault_list_add(l->project->faults, faults);
        project_declare(l->project, kind, source);
    }
}

// Tells the section's heading from a definition that has its name: under a heading are only
// mappings, with ids for keys.
static bool is_heading(const section *s, const options *entry) {
    if (!entry || entry->kind != OPTIONS_MAP)
        return false;
    for (size_t i = 0; i < entry->count; i++) {
        const options *item = entry->items[i];
        if (item->kind != OPTIONS_MAP || (s->keys && g_strv_contains(s->keys, item->key)))
            return false;
    }
    return true;
}

static void load_section_file(loader *l, definition_kind kind, const char *name) {
    const options *root = read_mapping(l->project, name);
    if (!root) {
        l->project->incomplete[kind] = true;
        return;
    }
    const options *heading = options_get(root, sections[kind]->heading);
    if (root->count == 1 && is_heading(sections[kind], heading)) {
        tarn_error *fault =
            options_fault(heading, "a file in the folder %s takes no heading", heading->key);
        fault_list_add(l->project->faults,
                       error_hint(fault, "remove this line, and begin with an id"));
        root = heading;
    }
    declare_all(l, kind, root);
}

// `visited` holds the folders' real paths, since links can make a loop.
static void load_section_path(loader *l, definition_kind kind, const char *name,
                              GHashTable *visited) {
    g_autofree char *path = g_build_filename(l->project->settings.folder, name, NULL);
    const char *real_path = project_files_folder(l->project->files, path);
    if (!real_path) {
        if (g_str_has_suffix(name, ".yaml") || g_str_has_suffix(name, ".yml"))
            load_section_file(l, kind, name);
        else if (kind == DEFINITION_STEP && g_str_has_suffix(name, ".sql"))
            g_ptr_array_add(l->sql_files, g_strdup(name));
        return;
    }
    if (!g_hash_table_add(visited, (char *)real_path))
        return;
    g_auto(GStrv) entries = NULL;
    tarn_error *fault = project_files_list(l->project->files, path, name, &entries);
    l->project->incomplete[kind] |= fault != NULL;
    fault_list_add(l->project->faults, fault);
    for (char **entry = entries; entry && *entry; entry++) {
        g_autofree char *inner = g_build_filename(name, *entry, NULL);
        load_section_path(l, kind, inner, visited);
    }
}

static bool heading_is_misspelt(const options *root, const char *heading) {
    for (size_t i = 0; i < root->count; i++) {
        const char *key = root->items[i]->key;
        if (!g_str_equal(key, heading) && text_nearest(key, NAMES(heading)))
            return true;
    }
    return false;
}

static void load_section(loader *l, definition_kind kind, const options *root) {
    const char *heading = sections[kind]->heading;
    const options *mapping = options_get(root, heading);
    tarn_error *fault = NULL;
    if (options_expect(mapping, OPTIONS_MAP, &fault))
        declare_all(l, kind, mapping);
    l->project->incomplete[kind] |= !root || fault || heading_is_misspelt(root, heading);
    fault_list_add(l->project->faults, fault);
}

static void load_section_folder(loader *l, definition_kind kind) {
    if (sections[kind]->folder_is_optional &&
        !g_strv_contains(l->project->settings.folders, sections[kind]->heading))
        return;
    g_autoptr(GHashTable) visited = g_hash_table_new(g_str_hash, g_str_equal);
    load_section_path(l, kind, sections[kind]->heading, visited);
}

static void check_headings(const options *root, tarn_error **faults) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (const char *const *key = project_setting_keys; *key; key++)
        g_ptr_array_add(keys, (char *)*key);
    for (int kind = 0; kind < DEFINITION_KINDS; kind++)
        if (sections[kind]->heading)
            g_ptr_array_add(keys, (char *)sections[kind]->heading);
    g_ptr_array_add(keys, "vars");
    g_ptr_array_add(keys, "macros");
    g_ptr_array_add(keys, NULL);
    options_allow(root, (const char *const *)keys->pdata, faults);
}

// Every command uses the settings, so their variables are needed at once. Few use the secret key.
static void load_settings(loader *l) {
    tarn_error *faults = NULL;
    for (guint i = 0; i < l->roots->len; i++)
        check_headings(l->roots->pdata[i], &faults);
    g_autoptr(GPtrArray) filled = g_ptr_array_new();
    for (const char *const *key = project_setting_keys; *key; key++) {
        const options *setting = NULL;
        for (guint i = l->roots->len; i > 0 && !setting; i--)
            setting = options_get(l->roots->pdata[i - 1], *key);
        if (setting && !(l->ignores_state && g_str_equal(*key, "state")))
            g_ptr_array_add(filled,
                            (options *)variables_fill(l->variables, setting, NULL, &faults));
    }
    options settings = {
        .kind = OPTIONS_MAP, .items = (options **)filled->pdata, .count = filled->len};
    for (size_t i = 0; i < settings.count; i++) {
        if (!g_str_equal(settings.items[i]->key, "secret_key"))
            variables_need(settings.items[i], &faults);
    }
    project_configure(l->project, &settings, &faults);
    fault_list_add(l->project->faults, faults);
}

static void load_aws_variables(const loader *l) {
    bool uses_bucket = g_str_has_prefix(l->project->settings.lake_location, "s3://");
    const GPtrArray *connectors = project_definitions(l->project, DEFINITION_CONNECTOR);
    for (guint i = 0; i < connectors->len; i++)
        uses_bucket |=
            place_kind_of(((definition *)connectors->pdata[i])->options) == &bucket_place;
    tarn_error *faults = NULL;
    if (uses_bucket)
        project_set_aws_variables(l->project, variables_saved(l->variables, "AWS_", &faults));
    fault_list_add(l->project->faults, faults);
}

typedef enum {
    LOAD_ALL,
    LOAD_WITHOUT_STATE,
    LOAD_WITHOUT_FILES,
} load_extent;

static tarn_error *load(project_files *files, const char *folder, load_extent extent,
                        const GPtrArray *documents, project **out) {
    g_autoptr(project) p = project_new(folder, files, sections);
    g_autoptr(variables) v = variables_new(p->settings.folder, files, p->memory);
    g_autoptr(GPtrArray) sql_files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    bool reads_files = extent != LOAD_WITHOUT_FILES;
    if (reads_files)
        g_ptr_array_add(roots, (options *)read_mapping(p, PROJECT_FILE));
    if (documents)
        g_ptr_array_extend(roots, (GPtrArray *)documents, NULL, NULL);
    loader l = {p, v, sql_files, roots, extent == LOAD_WITHOUT_STATE};
    load_settings(&l);
    globals_read(p, v, roots);
    for (definition_kind kind = 0; kind < DEFINITION_KINDS; kind++) {
        if (!sections[kind]->heading)
            continue;
        for (guint i = 0; i < roots->len; i++)
            load_section(&l, kind, roots->pdata[i]);
        if (reads_files)
            load_section_folder(&l, kind);
    }
    load_aws_variables(&l);
    short_steps_declare_files(p, sql_files);
    TRY(project_finish(p));
    *out = g_steal_pointer(&p);
    return NULL;
}

static tarn_error *load_folder(const char *folder, load_extent extent, project **out) {
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    if (!holds_project(absolute))
        return no_project(absolute, "");
    g_autoptr(project_files) files = project_files_new();
    return load(files, absolute, extent, NULL, out);
}

tarn_error *project_load(const char *folder, project **out) {
    return load_folder(folder, LOAD_ALL, out);
}

tarn_error *project_load_without_state(const char *folder, project **out) {
    return load_folder(folder, LOAD_WITHOUT_STATE, out);
}

tarn_error *project_load_from(project_files *files, const char *folder, project **out) {
    return load(files, folder, LOAD_ALL, NULL, out);
}

tarn_error *project_load_with(const char *folder, const GPtrArray *documents, project **out) {
    g_autoptr(project_files) files = project_files_new();
    return load(files, folder, holds_project(folder) ? LOAD_ALL : LOAD_WITHOUT_FILES, documents,
                out);
}
